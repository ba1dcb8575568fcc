"""A table is answered alike in every form and in its own types, and another table is never taken for it."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import good_backbones
from good_backbones import UsageError
from good_backbones.config import resolve
from good_backbones.data.encodings import without_reading
from good_backbones.data.loading import load_dataset
from good_backbones.storage.records import read_result, write_result

QUICK = {"backbone": "GCN", "max_epoch": 5, "dim_hidden": 8, "threads": 1, "offline": True}
TAGS = np.array(["big", "old", "red"])


def tables(seed, count, first_id=0):
    rng = np.random.default_rng(seed)
    ids, label = first_id + np.arange(count), rng.integers(2, size=count)
    nodes = {
        "id": ids,
        "label": label + 1,
        "score": (rng.normal(size=count) + label).round(3),
        "visits": rng.integers(2, 90, count),
        "member": rng.random(count) < 0.5,
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(300, size=count), "D"),
        "wait": pd.to_timedelta(rng.integers(10**6, size=count), "s"),
        "shop": pd.Categorical(rng.choice([10, 20, 35], count)),
        "tags": [rng.permutation(TAGS)[: rng.integers(4)].tolist() for _ in ids],
    }
    return pd.DataFrame(nodes), pd.DataFrame({"source": ids, "target": np.roll(ids, 1)})


def saved(folder, nodes, edges, form="csv"):
    Path(folder).mkdir(exist_ok=True)
    for name, table in (("nodes", nodes), ("edges", edges)):
        getattr(table, f"to_{form}")(Path(folder, f"{name}.{form}"), index=False)
    return str(Path(folder).resolve())


def train(dataset, **flags):
    return good_backbones.run(dataset=dataset, **QUICK, **flags).runs[0].dir


def shares(table):
    return table.filter(regex="^p_").to_numpy()


NODES, EDGES = tables(0, 60)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return good_backbones.load(train((NODES, EDGES), out=str(tmp_path_factory.mktemp("runs"))), threads=1)


@settings(max_examples=6)
@given(seed=st.integers(1, 99), count=st.integers(2, 30), order=st.permutations(list(NODES)))
def test_every_form_of_a_table_gives_the_same_predictions(model, seed, count, order):
    nodes, edges = tables(seed, count, 1000)
    expected = model.predict((nodes, edges))
    features = model._data.other((nodes, edges)).graphs[0].x
    nodes = nodes[order].sample(frac=1, random_state=seed)
    with tempfile.TemporaryDirectory() as folder:
        for source in (*(saved(Path(folder, one), nodes, edges, one) for one in ("csv", "parquet")), (nodes, edges)):
            found = model.predict(source)
            np.testing.assert_array_equal(shares(found), shares(expected))
            assert found["id"].astype(str).tolist() == expected["id"].astype(str).tolist()
            # As a target it has the same features, so any weights give it the same predictions.
            section = model.record["config"]["dataset"]
            name, frames = (source, None) if isinstance(source, str) else (section["dataset_name"], source)
            data = load_dataset(resolve({"dataset": {**section, "target": name}}), (NODES, EDGES), frames)
            np.testing.assert_array_equal(data.graphs[-1].x, features)


def test_a_target_gets_the_predictions_of_predict():
    new = tables(1, 20, 1000)
    model = good_backbones.load(train((NODES, EDGES), target=saved("new", *new)))
    target, alone = model.predict().query("graph == 'target'"), model.predict(new)
    np.testing.assert_allclose(shares(target), shares(alone), atol=1e-6)
    assert target["id"].tolist() == alone["id"].tolist() == new[0]["id"].tolist()


@settings(max_examples=12)
@given(
    column=st.sampled_from(["score", "visits"]),
    change=st.tuples(st.sampled_from([1, 2, 0.5, 1000]), st.sampled_from([0, 0.25, -64, 100])).filter((1, 0).__ne__),
)
def test_a_rescaled_or_shifted_table_is_never_taken_for_the_original(model, column, change):
    nodes = NODES.assign(**{column: NODES[column] * change[0] + change[1]})
    found = model.predict((nodes, EDGES))
    assert "split" not in found
    assert not np.array_equal(shares(found), shares(model.predict()))


def test_other_ids_or_column_names_make_another_table(model):
    assert "split" in model.predict((NODES[::-1], EDGES))
    assert "split" not in model.predict((NODES.assign(id=NODES["id"] + 100), EDGES + 100))
    with pytest.raises(UsageError, match="no column 'visits'"):
        model.predict((NODES.rename(columns={"visits": "views"}), EDGES))


def test_a_training_file_in_other_units_has_changed():
    folder = train(saved("graph", NODES, EDGES))
    saved("graph", NODES.assign(visits=NODES["visits"] * 2), EDGES)
    with pytest.raises(UsageError, match="has changed since"):
        good_backbones.predict(folder)


def test_runs_on_tables_that_differ_in_ids_or_spelling_keep_their_own():
    first, second = train((NODES, EDGES)), train((NODES.assign(id=NODES["id"] + 100), EDGES + 100))
    assert [good_backbones.predict(folder)["id"][0] for folder in (first, second)] == [0, 100]
    spelt = [NODES.assign(day=NODES["day"].dt.strftime(form)) for form in ("%d/%m/%Y", "%m/%d/%Y")]
    folders = [train(saved("graph", nodes, EDGES)) for nodes in (*spelt, *spelt)]
    assert folders[0] == folders[2] != folders[1] == folders[3]


def test_a_run_that_kept_no_spelling_is_still_finished():
    graph = saved("graph", NODES.drop(columns=["wait", "tags"]), EDGES)
    path = Path(folder := train(graph), "result.json")
    record = read_result(path)
    write_result(path, {**record, "encoding": without_reading(record["encoding"])})
    text = path.read_text()
    assert (train(graph), path.read_text()) == (folder, text)


@pytest.mark.parametrize(
    "labels",
    [
        NODES["label"],
        NODES["label"] == 1,
        NODES["label"].where(NODES["id"] > 3),
        NODES["label"].astype("Int64").where(NODES["id"] > 3),
        NODES["label"].astype("category"),
        pd.Categorical.from_codes(NODES["label"].where(NODES["id"] > 3, -1), ["none", "low", "high"], ordered=True),
    ],
)
def test_predictions_have_the_types_of_the_table(labels):
    nodes = NODES.assign(label=labels)
    model = good_backbones.load(train((nodes, EDGES)))
    table = model.predict()
    pd.testing.assert_frame_equal(table[["id", "label"]], nodes[["id", "label"]])
    model.write_predictions("out.csv")
    texts = pd.read_csv("out.csv", dtype=str, keep_default_na=False)
    assert set(texts["label"]) <= {*model.classes, ""}
    right = (texts["prediction"] == texts["label"]).sum()
    assert 0 < right == (table["prediction"] == nodes["label"]).sum()
    new = model.predict((nodes.drop(columns="label").assign(id=nodes["id"].astype(str)), EDGES))
    pd.testing.assert_series_equal(new["prediction"], table["prediction"])
    assert new["id"].tolist() == texts["id"].tolist()


def test_labels_that_match_no_class_are_named(model, caplog):
    nodes, edges = tables(1, 20, 1000)
    assert "scores" not in model.predict((nodes.assign(label=nodes["label"] + 5), edges)).attrs
    assert "No label ('6', '7') matches a trained class ('1', '2')" in caplog.text
    found = model.predict((nodes.assign(label=nodes["label"].replace(2, 9)), edges))
    assert f"{(nodes['label'] == 2).sum()} of the 20 labelled nodes have a label ('9')" in caplog.text
    assert found.attrs["scores"]["accuracy"] == (found["prediction"] == found["label"]).mean()
