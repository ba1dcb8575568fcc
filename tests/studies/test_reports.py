import base64
import csv
import io
import re
import shutil
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from scipy import stats

from good_backbones.cli import invoke
from support.studies import as_json, refusal, rows, write_runs

BASE = {1: 0.50, 2: 0.52, 3: 0.47, 4: 0.55}
HIGHER = {1: 0.60, 2: 0.63, 3: 0.56, 4: 0.66}
SLIGHTLY = {1: 0.51, 2: 0.55, 3: 0.49, 4: 0.59}
NOISY = {1: 0.40, 2: 0.62, 3: 0.52, 4: 0.51}
NAMES = ["a_b_ & c", "<script>x</script>", "=1+1", "_[x]|*y*", r"\end{table}$%#~^", "$β$ [red]"]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text.strip())


def printed(capsys, *words):
    assert invoke(["report", "out", *words]) == 0
    return capsys.readouterr().out


@pytest.fixture
def odd_names():
    for name in NAMES:
        for layers, scores in ((2, BASE), (8, HIGHER)):
            write_runs("out", name, scores, model={"model_layer": layers}, dataset="=a_b&<c>", notes=[name])


def test_ranks_and_the_folder_to_predict_with_follow_validation_and_not_test(capsys):
    write_runs("out", "A", HIGHER, id_val=0.8)
    best = write_runs("out", "B", BASE, id_val=0.9)
    report = as_json(capsys, "report", "out")
    assert list(rows(report)) == ["B + ERM", "A + ERM"]
    assert report["tables"][0]["predict_with"] == str(best.resolve() / "seed4")

    other = as_json(capsys, "report", "out", "--select", "ood_val")
    assert list(rows(other)) == ["A + ERM", "B + ERM"]
    assert rows(other)["B + ERM"]["mean"]["ood_test"] == pytest.approx(0.61)
    assert "--select ood_val" in printed(capsys, "--select", "ood_val")


def test_holm_decides_what_is_significant(capsys):
    for name, scores in {"A": BASE, "B": HIGHER, "C": SLIGHTLY, "D": NOISY, "E": BASE}.items():
        write_runs("out", name, scores)

    def verdicts(*words):
        return [row["verdict"] for row in rows(as_json(capsys, "report", "out", *words)).values()]

    p = stats.ttest_rel(list(SLIGHTLY.values()), list(BASE.values())).pvalue
    assert rows(as_json(capsys, "report", "out"))["C + ERM"]["test"]["adjusted_p"] == pytest.approx(3 * p)
    assert verdicts() == verdicts("--score", "gap") == [None, "better", "tie", "tie", "tie"]
    assert verdicts("--correction", "none") == verdicts("--alpha", 0.1) == [None, "better", "better", "tie", "tie"]
    assert verdicts("--baseline", "b")[:3] == ["worse", None, "worse"]


@pytest.mark.parametrize(
    ("baseline", "expected"), [("A", "A + IRM"), ("ERM", "B + ERM"), ("A+ERM", "A + ERM"), ("best", "B + ERM")]
)
def test_a_baseline_replaces_only_the_axes_that_it_names(capsys, baseline, expected):
    for backbone, algorithm in (("A", "ERM"), ("A", "IRM"), ("B", "ERM"), ("B", "IRM")):
        write_runs(
            "out", backbone, BASE, algorithm=algorithm, id_val=0.5 + 0.1 * ((backbone, algorithm) == ("B", "ERM"))
        )
    assert rows(as_json(capsys, "report", "out", "--baseline", baseline))["B + IRM"]["baseline"] == expected


def test_wins_ties_losses_and_mean_rank(capsys):
    for dataset, (first, second) in {"W": (BASE, HIGHER), "X": (BASE, HIGHER), "Y": (HIGHER, BASE)}.items():
        write_runs("out", "A", first, dataset=dataset)
        write_runs("out", "B", second, dataset=dataset)
    write_runs("out", "A", BASE, dataset="Z")  # without B, it cannot count for the ranks
    methods = as_json(capsys, "report", "out")["methods"]
    assert methods["B + ERM"] == {"wins": 2, "ties": 0, "losses": 1, "mean_rank": pytest.approx(4 / 3)}
    assert methods["A + ERM"]["mean_rank"] == pytest.approx(5 / 3)
    assert re.search(r"B +2 +0 +1 +1.33", printed(capsys))


def test_one_seed_shows_no_spread_and_an_incomplete_cell_is_not_recommended(capsys):
    write_runs("out", "Single", {1: 0.5}, id_val=0.7)
    unfinished = write_runs("out", "Partial", BASE) / "seed4"
    (unfinished / "result.json").rename(unfinished / "config.yaml")
    (unfinished / "versions.json").touch()
    lines = printed(capsys).splitlines()
    single, partial = (next(line for line in lines if name in line[:15]) for name in ("Single", "Partial"))
    assert single.endswith("one seed") and "±" not in single
    assert partial.endswith("1 missing")
    assert "among the complete cells: Single" in lines[-2]


def test_two_versions_of_a_data_set_or_of_the_code_are_never_averaged(capsys):
    for fingerprint in ("a" * 16, "b" * 16, "b" * 16):
        write_runs("out", "A", BASE, fingerprint=fingerprint)
    tables = as_json(capsys, "report", "out")["tables"]
    assert [[row["n"] for row in table["rows"]] for table in tables] == [[4], [4, 4]]


def test_names_stay_text_in_the_terminal_and_in_csv(capsys, odd_names):
    text = printed(capsys)
    assert all(f"{name}, model_layer=2" in text for name in NAMES)
    lines = list(csv.DictReader(io.StringIO(printed(capsys, "--format", "csv"))))
    assert {line["backbone"] for line in lines} == {f"'{name}" if name[0] == "=" else name for name in NAMES}
    assert not any(value.startswith("=") for line in lines for value in line.values())
    assert float(lines[0]["ood_test_mean"]) == pytest.approx(0.51)


def test_names_stay_text_in_markdown(capsys, odd_names):
    page = Page(MarkdownIt().enable("table").render(printed(capsys, "--format", "markdown")))
    assert {f"{name}, model_layer=2" for name in NAMES} <= set(page.texts)
    assert not {"script", "em", "a"} & {tag for tag, _ in page.tags}


def test_the_html_page_holds_its_four_figures_and_names_stay_text(capsys, odd_names):
    printed(capsys, "--format", "html")
    page = Page(Path("out/report.html").read_text(encoding="utf-8"))
    assert {f"{name}, model_layer=2" for name in NAMES} <= set(page.texts)
    assert not {"script", "link"} & {tag for tag, _ in page.tags}
    sources = [attributes["src"] for _, attributes in page.tags if "src" in attributes]
    assert len(sources) == 4
    for source in sources:
        svg = ElementTree.fromstring(base64.b64decode(source.removeprefix("data:image/svg+xml;base64,")))
        assert all(name in "".join(svg.itertext()) for name in NAMES[:5])


@pytest.mark.skipif(not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs pdflatex and pdftotext")
def test_the_latex_compiles_and_names_stay_text(capsys, odd_names):
    printed(capsys, "--to", "tables.tex")
    preamble = r"\documentclass{article}\usepackage{booktabs,graphicx}"
    Path("paper.tex").write_text(preamble + r"\begin{document}\input{tables}\end{document}")
    subprocess.run(["pdflatex", "-interaction=nonstopmode", "paper.tex"], check=True, capture_output=True)
    text = subprocess.run(["pdftotext", "-layout", "paper.pdf", "-"], check=True, capture_output=True, text=True).stdout
    assert all(part in text for part in ("<script>x</script>", "=1+1", "& c", "[x]|*y*", r"\end{table}$%#", "51.00"))


def test_a_report_needs_no_torch(odd_names):
    Path("torch.py").write_text("raise ModuleNotFoundError('torch')")  # found before the real one
    subprocess.run([sys.executable, "-m", "good_backbones", "report", "out", "--to", "page.html"], check=True)
    assert "<table>" in Path("page.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("nowhere", "not a folder"),
        ("empty", "no run"),
        ("out --baseline GCM", "Did you mean 'GCN'"),
        ("out --alpha 5", "between 0 and 1"),
        ("out --json --format csv", "--json"),
        ("out --to empty", "Cannot write"),
    ],
)
def test_bad_requests_are_refused(capsys, words, message):
    write_runs("out", "GCN", BASE)
    Path("empty").mkdir()
    assert message in refusal(capsys, "report", *words.split())
