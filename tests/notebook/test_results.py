"""What the functions return: tables with the numbers of the JSON, and HTML in which a user's text stays text."""

import json
from html.parser import HTMLParser

import pandas as pd
import pytest

import good_backbones
from good_backbones.cli import invoke
from support.own_graph import EXAMPLE

MARKUP = "<script>x</script> & $5 to $6"


class Page(HTMLParser):
    def __init__(self, shown):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(shown._repr_html_())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, text):
        self.texts.append(text)


def tables():
    return pd.read_csv(EXAMPLE / "nodes.csv"), pd.read_csv(EXAMPLE / "edges.csv")


def test_a_description_counts_what_pandas_counts(capsys):
    nodes, edges = tables()
    described = good_backbones.describe((nodes, edges), domain="year")
    frame = described.to_frame().set_index("split")
    assert frame.nodes.to_dict() == described.splits
    assert frame.filter(regex="^n_").sum().to_dict() == nodes.label.value_counts().add_prefix("n_").to_dict()
    assert invoke(["data", "describe", "--dataset", str(EXAMPLE), "--domain", "year", "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == {**described.to_dict(), "name": str(EXAMPLE)}


def test_a_result_and_its_diagnosis_as_frames():
    result = good_backbones.run(dataset=tables(), domain="year", runs=2, max_epoch=10)
    frame = result.to_frame()
    assert frame.seed.tolist() == [110, 207]
    assert frame.ood_test.agg(["mean", "std"]).tolist() == pytest.approx(
        [result.mean["ood_test"], result.std["ood_test"]]
    )
    assert {f"{100 * score:.2f}" for score in frame.ood_test} <= set(Page(result).texts)

    table = good_backbones.predict(frame.dir[0]).query("split == 'ood_test'")  # the run has kept the DataFrames
    assert (table.prediction == table.label).mean() == pytest.approx(frame.ood_test[0])
    diagnosis = good_backbones.diagnose(frame.dir[0])
    assert diagnosis.shifts and diagnosis.to_frame().equals(pd.DataFrame(diagnosis.to_dict()["shifts"]))


def test_a_users_text_stays_text():
    nodes, edges = tables()
    nodes = nodes.assign(label=MARKUP + nodes.label, year=MARKUP + nodes.year.astype(str), id=MARKUP + nodes.id)
    data = {"dataset": (nodes, MARKUP + edges), "domain": "year"}
    result = good_backbones.run(**data, max_epoch=2)
    model = good_backbones.load(result.runs[0].dir)
    for shown in (good_backbones.describe(**data), result, model, model.diagnose()):
        page = Page(shown)
        assert "script" not in page.tags and any(MARKUP in text for text in page.texts), type(shown)
