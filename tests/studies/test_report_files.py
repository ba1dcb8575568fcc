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
        ("--to fig.jpg", "cannot be written as .jpg"),
        ("--to fig.PNG --format html", "end --to in .html"),
        ("--to table.csv --part scores", "the format is csv"),
        ("--to table.tex --part heatmap", "Choose from summary, scores"),
        ("--to table.tex --part summary", "no table of the kind summary"),
        ("--to fig.pdf --part heatmap", "no figure of the kind heatmap"),
        ("--to table.xlsx --format csv", "cannot be written as .xlsx"),
        ("--to table.csv --format latex", "end --to in .tex"),
    ],
)
def test_nothing_is_written_under_a_misleading_ending_or_with_nothing_in_it(capsys, words, reason):
    assert reason in refusal(capsys, "report", "out", *words.split())
    assert not Path(words.split()[1]).exists()


@pytest.mark.parametrize("words", ["--to t.MD", "--to t.markdown", "--to t --format markdown"])
def test_the_ending_or_else_the_flag_chooses_the_format(capsys, words):
    assert invoke(["report", "out", "--format", "markdown"]) == 0
    printed = capsys.readouterr().out
    assert invoke(["report", "out", *words.split()]) == 0
    assert Path(words.split()[1]).read_text(encoding="utf-8") == printed


@pytest.mark.parametrize(("ending", "start"), [("pdf", b"%PDF"), ("svg", b"<?xml"), ("PNG", b"\x89PNG")])
def test_the_first_figure_has_the_given_name_and_the_others_lie_beside_it(capsys, ending, start):
    assert invoke(["report", "out", "--to", f"to/fig.{ending}", "--part", "scores", "--part", "energies"]) == 0
    files = {path.name: path.read_bytes() for path in Path("to").iterdir()}
    assert files.keys() == {f"fig.{ending}", f"fig-energies.{ending}"}
    assert all(content.startswith(start) and b"/Type3" not in content for content in files.values())
    assert "Energy per layer" in capsys.readouterr().out


def test_letters_that_the_font_lacks_are_reported(capsys):
    write_runs("out", "图网络", {1: 0.5, 2: 0.6})
    assert invoke(["report", "out", "--format", "png", "--part", "scores"]) == 0
    assert "lacks letters" in capsys.readouterr().err and Path("out/figures/figure.png").is_file()
