import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score

from good_backbones import UsageError, load, report, run
from good_backbones.cli import invoke
from support import ROOT

FLAGS = {"metric": "average_precision", "backbone": "MLP", "max_epoch": 10}


def table(names, shares=(0.1, 0.9), signal=1.0):
    rng = np.random.default_rng(0)
    y = rng.choice(len(names), 800, p=shares)
    nodes = pd.DataFrame({"id": range(800), "x": rng.standard_normal(800) + signal * (y == 0), "z": rng.random(800)})
    return nodes.assign(label=np.array(names)[y]), pd.DataFrame({"source": range(799), "target": range(1, 800)})


@pytest.mark.parametrize(
    ("names", "given", "positive"),
    [
        (("fraud", "normal"), None, "fraud"),
        (("scam", "normal"), None, "scam"),
        (("No", "YES"), None, "YES"),
        (("0", "1"), None, "1"),
        (("0", "1"), 0, "0"),
        (("fraud", "normal"), "Normal", "normal"),
        (("fraud", "normal", "odd"), "fraud", "fraud"),
    ],
)
def test_the_score_is_that_of_the_class_that_it_names(names, given, positive):
    data = table(names, (0.1, 0.9) if len(names) == 2 else (0.1, 0.6, 0.3))
    result = run(dataset=data, positive_class=given, **FLAGS)
    model = load(result.runs[0].dir)
    own, new = model.predict().query("split == 'id_test'"), model.predict((data[0][:400], data[1][:399]))
    for rows, score in ((own, result.mean["id_test"]), (new, new.attrs["scores"]["average_precision"])):
        assert score == pytest.approx(average_precision_score(rows["label"] == positive, rows[f"p_{positive}"]))
    assert result.dataset["positive_class"] == new.attrs["positive_class"] == positive
    assert f"Average precision of '{positive}' in %" in result.blocks()[1]


def test_chance_is_the_share_of_the_positive_class():
    result = run(dataset=table(("fraud", "normal"), signal=0), **FLAGS)
    share = (load(result.runs[0].dir).predict().query("split == 'id_test'")["label"] == "fraud").mean()
    assert any("not clearly above chance" in note and f"{share:.1%}" in note for note in result.notes)


def test_an_unknown_class_is_refused():
    with pytest.raises(UsageError, match=r"no class 'frauds'\. Did you mean 'fraud'"):
        run(dataset=table(("fraud", "normal")), positive_class="frauds")


def test_a_report_keeps_a_stored_run_apart_from_one_about_the_other_class(capsys):
    stored = ROOT / "tests" / "stored" / "dac7dc1"
    shutil.copytree(stored / "runs" / "rare-class", "runs")
    shutil.copytree(stored / "inputs" / "payments", "payments")
    folder = run(dataset="payments", **FLAGS).runs[0].dir
    titles = [table["metric_facts"]["title"] for table in report("runs").to_dict()["tables"]]
    assert sorted(titles) == ["Average precision of 'fraud'", "Average precision of 'legit'"]
    assert invoke(["predict", folder, "--dataset", str(stored / "inputs" / "payments-new"), "--to", "p.csv"]) == 0
    assert "average_precision of 'fraud'" in capsys.readouterr().out and Path("p.csv").exists()
