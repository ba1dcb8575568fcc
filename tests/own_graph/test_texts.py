"""A column of free text, in training and in the graphs that come later."""

import os

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

import good_backbones
from good_backbones import UsageError
from good_backbones.data.own import read_own_graph
from good_backbones.errors import DataAbsent
from support.data_files import dense, load
from support.own_graph import save

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
TOPICS = (["dog", "cat", "horse", "rabbit", "sheep"], ["guitar", "piano", "violin", "drum", "flute"])
SENTENCES = (
    "We saw a {} today",
    "My {} is old",
    "She likes her {}",
    "There is a {} here",
    "Who has a {}?",
    "A fine {}",
)
TEXTS = [sentence.format(word) for sentence in SENTENCES for pair in zip(*TOPICS, strict=True) for word in pair]
NODES = pd.DataFrame({"id": range(60), "label": ["animal", "music"] * 30, "text": TEXTS})
NEW = pd.DataFrame({"id": [0, 1, 2], "text": ["A puppy and a kitten, and a goat", "Cello, trumpet and piano", ""]})
EDGES = pd.DataFrame({"source": [0], "target": [2]})


def folder(nodes, name="graph"):
    return save(nodes.to_csv(index=False), EDGES.to_csv(index=False), name)


@pytest.fixture(scope="module")
def model():
    library = pytest.importorskip("sentence_transformers")
    try:
        return library.SentenceTransformer(MODEL, device="cpu")
    except OSError:
        if os.environ.get("GOODB_REQUIRE_TEST_DATA"):
            raise
        pytest.skip(f"{MODEL} cannot be downloaded")


def test_tf_idf_is_fitted_on_the_training_nodes_and_carries_over():
    dataset = load(str(folder(NODES.assign(size=range(60)))), target=str(folder(NEW.assign(size=1), "new")))
    source, target = dataset.graphs
    fitted = TfidfVectorizer().fit(NODES["text"][source.masks["train"]])
    for graph, nodes in ((source, NODES), (target, NEW)):
        np.testing.assert_allclose(dense(graph.x)[:, 1:], fitted.transform(nodes["text"]).toarray(), atol=1e-6)
    assert any("1 nodes have no text" in note for note in dataset.notes)


def test_options():
    assert read_own_graph((NODES, EDGES), max_words=7).num_features == 7
    assert read_own_graph((NODES, EDGES), category_columns="text").num_features == 60
    tags = NODES.assign(text=["red green", "green blue", "red"] * 20)
    assert read_own_graph((tags, EDGES), text_columns="text").encoding["features"][0]["words"] == [
        "blue",
        "green",
        "red",
    ]
    with pytest.raises(UsageError, match="none was found"):
        read_own_graph((tags, EDGES), text_model=MODEL)


def test_a_run_on_words_predicts_and_is_diagnosed():
    (run,) = good_backbones.run(dataset=folder(NODES), backbone="GCN", max_epoch=40, lr=0.02, dim_hidden=16).runs
    model = good_backbones.load(run.dir)
    assert len(model.predict()) == 60
    assert model.predict((NEW.assign(text=["dog cat horse", "guitar piano violin", "sheep"]), EDGES))[
        "prediction"
    ].tolist() == ["animal", "music", "animal"]
    assert model.diagnose((NODES.assign(text="piano piano"), EDGES)).verdict != "holds"


def test_a_run_that_read_the_text_as_categories_still_opens(monkeypatch):
    with monkeypatch.context() as first_release:
        first_release.setattr("good_backbones.data.own.nodes.is_prose", lambda _: False)
        (run,) = good_backbones.run(dataset=folder(NODES), max_epoch=1, dim_hidden=8).runs
        expected = good_backbones.predict(run.dir)
    pd.testing.assert_frame_equal(good_backbones.predict(run.dir), expected)


def test_sentence_embeddings_carry_over(model):
    flags = {"set": {"dataset.text_model": MODEL}, "offline": True}
    source, target = load(str(folder(NODES)), target=str(folder(NEW, "new")), **flags).graphs
    np.testing.assert_allclose(source.x, model.encode(TEXTS), atol=1e-5)
    np.testing.assert_allclose(target.x, [*model.encode(NEW["text"][:2].tolist()), np.zeros(384)], atol=1e-5)
    (run,) = good_backbones.run(dataset="graph", backbone="GCN", max_epoch=40, lr=0.02, dim_hidden=16, **flags).runs
    assert len(good_backbones.predict(run.dir)) == 60
    unseen = NEW.assign(text=["My puppy is old", "My cello is old", "A fine goat"])
    assert good_backbones.predict(run.dir, (unseen, EDGES))["prediction"].tolist() == ["animal", "music", "animal"]


def test_another_model_of_the_same_name_and_an_absent_one(model):
    encoding = read_own_graph((NODES, EDGES), text_model=MODEL, offline=True).encoding
    encoding["features"][0]["probe"][0] += 0.1
    with pytest.raises(UsageError, match="has changed since the run"):
        read_own_graph((NEW, EDGES), encoding, offline=True)
    with pytest.raises(DataAbsent, match="--offline forbids"):
        read_own_graph((NODES, EDGES), text_model="nobody/nothing", offline=True)
