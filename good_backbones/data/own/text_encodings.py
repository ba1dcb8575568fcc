"""Open a text file in the encoding that it was saved in."""

import codecs
import gzip
import io
import logging
import re
from pathlib import Path
from typing import IO, cast

from ...errors import UsageError

log = logging.getLogger(__name__)

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_NOT_TEXT = {b"PK\x03\x04": "a zip archive or an Excel workbook", b"\xd0\xcf\x11\xe0": "an Excel workbook"}
# Western text has accents among plain letters. Long runs of high bytes are another script.
_NOT_WINDOWS_1252 = re.compile(rb"[\x80-\xff]{4}|[\x81\x8d\x8f\x90\x9d]")
_REMEDY = "Save it as UTF-8, or name its encoding, as in --set dataset.text_encoding=cp1251."


def open_text(path: Path, encoding: str) -> IO[str]:
    return io.TextIOWrapper(_open_bytes(path), encoding, newline="")


def find_encoding(path: Path, otherwise: str | None) -> str:
    """Unicode where the file is that, else `otherwise`, else Windows-1252 if the bytes look like it."""
    try:
        codecs.lookup(otherwise or "utf-8")
    except LookupError:
        raise UsageError(f"dataset.text_encoding: there is no encoding '{otherwise}'.") from None
    with _open_bytes(path) as file:
        start = file.read(8)
    for mark, kind in _NOT_TEXT.items():
        if start.startswith(mark):
            raise UsageError(f"{path} is {kind}, not a text table. Save it as CSV.")
    for mark, encoding in _MARKS.items():
        if start.startswith(mark):
            return encoding
    for zeros, encoding in ((start[1::2], "utf-16-le"), (start[::2], "utf-16-be")):
        if zeros == bytes(4):
            return encoding
    if _is_utf8(path):
        return "utf-8-sig"
    if otherwise is None:
        _check_windows_1252(path)
        log.warning("%s is not UTF-8 and is read as Windows-1252. dataset.text_encoding names another.", path)
    return otherwise or "cp1252"


def _open_bytes(path: Path) -> IO[bytes]:
    with path.open("rb") as file:
        zipped = file.read(2) == b"\x1f\x8b"
    return cast(IO[bytes], gzip.open(path)) if zipped else path.open("rb")


def _is_utf8(path: Path) -> bool:
    decoder = codecs.getincrementaldecoder("utf-8")()
    try:
        with _open_bytes(path) as file:
            while block := file.read(1 << 20):
                decoder.decode(block)
        decoder.decode(b"", final=True)
    except UnicodeDecodeError:
        return False
    return True


def _check_windows_1252(path: Path) -> None:
    first_line: dict[bool, int] = {}
    with open_text(path, "latin-1") as file:
        for number, text in enumerate(file, 1):
            if text.isascii():
                continue
            line = text.encode("latin-1")
            is_utf8 = line.decode(errors="replace").encode() == line
            if not is_utf8 and _NOT_WINDOWS_1252.search(line):
                raise UsageError(f"{path}, line {number}: the text is neither UTF-8 nor Windows-1252. {_REMEDY}")
            first_line.setdefault(is_utf8, number)
    if len(first_line) == 2:
        raise UsageError(f"{path}: line {first_line[True]} is UTF-8 and line {first_line[False]} is not. {_REMEDY}")
