"""The README's commands run, links lead somewhere, and the results page shows the committed summaries."""

import re
import runpy
import shlex
import shutil

import pytest

from good_backbones.cli import invoke
from support import ROOT

README = (ROOT / "README.md").read_text(encoding="utf-8")
RENDER = runpy.run_path(str(ROOT / "results" / "render.py"))


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", README, re.DOTALL)


def commands(block):
    """`.ci/run` has the `make` and `pip` lines."""
    lines = [shlex.split(line, comments=True) for line in block.replace("\\\n", "").splitlines()]
    return [["run", *words[1:]] if words[0] == "goodb-run" else words[1:] for words in lines if "goodb" in words[0]]


@pytest.mark.parametrize("block", [*filter(commands, blocks("sh"))], ids=lambda block: " ".join(commands(block)[0][:3]))
def test_commands_of_the_readme(block):
    shutil.copytree(ROOT / "examples", "examples")
    for words in commands(block):
        assert invoke(words) == 0, words


def test_code_of_the_readme(capsys):
    (code,) = blocks("python")
    exec(code, {})
    assert 0.25 < float(capsys.readouterr().out) <= 1


@pytest.mark.parametrize(
    "page",
    [ROOT / "README.md", ROOT / "results" / "README.md", *sorted((ROOT / "docs").glob("*.md"))],
    ids=lambda page: page.name,
)
def test_links_lead_to_a_file_and_a_heading(page):
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("path", RENDER["PAGES"], ids=lambda path: path.name)
def test_the_pages_show_the_summaries(path):
    page = path.read_text(encoding="utf-8")
    emptied = re.sub(r"(-->\n)(\|.*\n)+", r"\1", page)
    assert emptied != page
    assert RENDER["with_tables"](emptied) == page
