"""Run the examples of a page, in the working folder and in one process.

Each `sh` and `python` block runs, in order. A `text` block right after one holds what it prints. A comment on the
line before a block changes that:

    <!-- file: NAME -->       The block is saved under that name, for the examples after it.
    <!-- copy of: PATH -->    The block shows that file of the repository.
    <!-- not run: REASON -->  The tests only parse the block.
"""

import io
import re
import shlex
import shutil
import subprocess
from contextlib import redirect_stdout
from pathlib import Path

from good_backbones.cli import invoke

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")), ROOT / "results" / "README.md"]
BLOCK = re.compile(
    r"(?:<!-- (?P<mark>file|copy of|not run): (?P<argument>[^\n]+) -->\n)?"
    r"```(?P<language>\w+)\n(?P<code>.*?)```\n(?:\n```text\n(?P<output>.*?)```\n)?",
    re.DOTALL,
)


def commands(code: str) -> list[list[str]]:
    lines = (shlex.split(line, comments=True) for line in code.replace("\\\n", "").splitlines())
    return [["goodb", "run", *words[1:]] if words[0] == "goodb-run" else words for words in lines if words]


def with_real_output(page: str) -> str:
    shutil.copytree(ROOT / "examples", "examples")
    variables = {"__name__": "__main__"}

    def refreshed(block: re.Match[str]) -> str:
        if block["mark"] == "copy of":
            return _replaced(block, "code", (ROOT / block["argument"]).read_text(encoding="utf-8"))
        if block["mark"] == "file":
            Path(block["argument"]).parent.mkdir(exist_ok=True)
            Path(block["argument"]).write_text(block["code"], encoding="utf-8")
        if block["mark"] or block["language"] == "text":
            return block[0]
        printed = _run(block["language"], block["code"], variables).replace(f"{Path.cwd()}/", "")
        lines = "".join(f"{line.rstrip()}\n" for line in printed.strip("\n").splitlines())
        return block[0] if block["output"] is None else _replaced(block, "output", lines)

    return BLOCK.sub(refreshed, page)


def _run(language: str, code: str, variables: dict) -> str:
    if language not in ("sh", "python"):
        raise ValueError(f"A {language} block cannot run. Mark it as a file for the examples after it:\n{code}")
    with redirect_stdout(io.StringIO()) as printed:
        if language == "python":
            exec(code, variables)
        for words in commands(code) if language == "sh" else ():
            if words[0] != "goodb":
                print(subprocess.check_output(words, text=True), end="")
            elif status := invoke(words[1:]):
                raise RuntimeError(f"Exit status {status} from: {shlex.join(words)}")
    return printed.getvalue()


def _replaced(block: re.Match[str], group: str, text: str) -> str:
    return block.string[block.start() : block.start(group)] + text + block.string[block.end(group) : block.end()]
