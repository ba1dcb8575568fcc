from pathlib import Path

import pytest

from good_backbones.cli import invoke
from support.studies import refusal, write_runs


@pytest.fixture(autouse=True)
def _runs(_private_folders):
    write_runs("out", "GCN", {1: 0.5, 2: 0.6})


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ("--to fig.pdf", "cannot be written as .pdf"),
        ("--to fig.PNG --format html", "cannot be written as .PNG"),
        ("--to table.xlsx --format csv", "cannot be written as .xlsx"),
        ("--to table.csv --format latex", "end --to in .tex"),
    ],
)
def test_nothing_is_written_under_a_misleading_ending(capsys, words, reason):
    assert reason in refusal(capsys, "report", "out", *words.split())
    assert not Path(words.split()[1]).exists()


@pytest.mark.parametrize("words", ["--to t.MD", "--to t.markdown", "--to t --format markdown"])
def test_the_ending_or_else_the_flag_chooses_the_format(capsys, words):
    assert invoke(["report", "out", "--format", "markdown"]) == 0
    printed = capsys.readouterr().out
    assert invoke(["report", "out", *words.split()]) == 0
    assert Path(words.split()[1]).read_text(encoding="utf-8") == printed
