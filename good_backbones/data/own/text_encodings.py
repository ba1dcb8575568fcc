"""From the bytes of a text file to UTF-8."""

import gzip
import io
import logging
import re
import zlib
from pathlib import Path
from typing import IO

from charset_normalizer import from_bytes

from ...errors import UsageError

log = logging.getLogger(__name__)

# Western text has accents among plain letters. Long runs of high bytes are another script.
_NOT_WINDOWS_1252 = re.compile(rb"[\x80-\xff]{4}|[\x81\x8d\x8f\x90\x9d]")
_REMEDY = "Save it as UTF-8, or name its encoding, as in --set dataset.text_encoding=cp1251."


def read_utf8(path: Path, otherwise: str | None) -> bytes:
    try:
        content = _content(path)
        encoding = _encoding(path, content, otherwise)
        return (content if encoding == "utf_8" else content.decode(encoding).encode()).removeprefix(b"\xef\xbb\xbf")
    except LookupError:
        raise UsageError(f"dataset.text_encoding: there is no encoding '{otherwise}'.") from None
    except (OSError, EOFError, UnicodeError, zlib.error) as error:
        raise UsageError(f"Cannot read {path}: {error}.") from error


def _content(path: Path) -> bytes:
    content = path.read_bytes()
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise UsageError(f"{path} is a zip archive or an Excel workbook, not a text table. Save it as CSV or .xlsx.")
    return gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content


def _encoding(path: Path, content: bytes, otherwise: str | None) -> str:
    """Unicode where the file is that, else `otherwise`, else Windows-1252 unless that is in doubt."""
    b"-".decode(otherwise or "utf_8", "ignore")  # an unknown name is refused even where it is not needed
    unmarked = ["utf_16_le", "utf_16_be"] if b"\0" in content[:2] else ["utf_8"]
    content = content[:100] if content.isascii() else content  # the rest would tell nothing more
    found = from_bytes(content, cp_isolation=["utf_16", "utf_32", *unmarked], threshold=1e3).best()
    if found is not None or otherwise:
        return str(otherwise) if found is None else found.encoding
    first_line: dict[bool, int] = {}
    for number, line in enumerate(content.splitlines(), 1):
        if not line.isascii():
            first_line.setdefault(is_utf8 := line.decode(errors="replace").encode() == line, number)
            if not is_utf8 and _NOT_WINDOWS_1252.search(line):
                raise UsageError(f"{path}, line {number}: the text is neither UTF-8 nor Windows-1252. {_REMEDY}")
    if len(first_line) == 2:
        raise UsageError(f"{path}: line {first_line[True]} is UTF-8 and line {first_line[False]} is not. {_REMEDY}")
    log.warning("%s is not UTF-8 and is read as Windows-1252. dataset.text_encoding names another.", path)
    return "cp1252"


def find_encoding(path: Path, otherwise: str | None) -> str:
    """Kept for released programs, as is `open_text`."""
    return _encoding(path, _content(path), otherwise).replace("utf_8", "utf-8-sig")


def open_text(path: Path, encoding: str) -> IO[str]:
    return io.TextIOWrapper(io.BytesIO(_content(path)), encoding, newline="")
