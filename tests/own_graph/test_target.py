from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from good_backbones import NodeData, UsageError
from good_backbones.config import IN_MEMORY, resolve
from good_backbones.data.checks import fingerprint
from good_backbones.data.formats.export import export_npz
from good_backbones.data.loading import load_dataset
from support.data_files import edge_set, load, sizes, small_fields

LABELS = ["cat", "dog", "eel"]


def write_tables(name, **columns):
    Path(name).mkdir()
    count = len(columns["size"])
    pd.DataFrame({"id": [f"{name}{n:03}" for n in range(count)], **columns}).to_csv(f"{name}/nodes.csv", index=False)
    Path(f"{name}/edges.csv").write_text(f"source,target\n{name}000,{name}001\n{name}001,{name}{count - 1:03}\n")
    return name


@pytest.fixture
def source():
    count = np.arange(100)
    colour = np.resize(["blue", "red"], 100)
    return write_tables("s", label=np.resize(LABELS, 100), size=count**2, colour=colour, year=2000 + count // 10)


def target(name="t", **columns):
    return write_tables(
        name, colour=["red", "green", "red", "blue"], size=[5, 90, 7e3, 2e4], year=[2020] * 4, **columns
    )


def notes_with(dataset, words):
    return [note for note in dataset.notes if words in note]


def test_the_target_is_encoded_and_labelled_as_in_training(source):
    dataset = load(source, target=target(label=["eel", "ant", "", "Dog"], split=["train"] * 4))
    trained, graph = dataset.graphs
    known = np.arange(100)[trained.masks["train"]] ** 2
    np.testing.assert_allclose(graph.x[:, 0], (np.array([5, 90, 7e3, 2e4]) - known.mean()) / known.std(), rtol=1e-5)
    assert graph.x[:, 2:].tolist() == [[0, 1], [0, 0], [0, 1], [1, 0]]
    assert (graph.name, graph.is_target, list(dataset.class_names)) == ("target", True, LABELS)
    assert graph.y.tolist() == [2, -1, -1, 1]
    assert {split: mask.tolist() for split, mask in graph.masks.items()} == {"ood_test": [True, False, False, True]}
    assert graph.node_ids.tolist() == ["t000", "t001", "t002", "t003"]
    assert edge_set(graph.edge_index) == {(0, 1), (1, 0), (1, 3), (3, 1)}
    assert notes_with(dataset, "1 target nodes are not scored, since training lacks their labels: 'ant'")
    assert notes_with(dataset, "own split is not used")


def test_the_source_does_not_depend_on_the_target(source):
    alone = load(source)
    for other in (target("t"), target("u", label=list("wxyz")), target("v", label=["cat"] * 4)):
        dataset = load(source, target=other)
        assert fingerprint(replace(dataset, graphs=dataset.graphs[:1])) == fingerprint(alone)
        assert dataset.encoding == alone.encoding


def test_a_target_without_labels_has_no_mask_and_no_note(source):
    dataset = load(source, target=target(), set=["dataset.inductive=true"])
    assert (dataset.graphs[1].masks, dataset.graphs[1].is_target, dataset.notes) == ({}, True, ())


def test_the_sources_ood_test_nodes_join_validation(source):
    dataset = load(source, domain="year", target=target(), set=["dataset.inductive=true"])
    graph = dataset.graphs[0]
    assert sizes(graph) == [40, 10, 10, 40] and graph.group is None
    assert graph.arrival.tolist() == [0] * 60 + [1] * 40
    assert notes_with(dataset, "join OOD validation")


@pytest.mark.parametrize("labels", [{}, {"label": ["cat", "", "dog", "ant"]}])
def test_export_keeps_the_target(source, labels):
    dataset = load(source, domain="year", target=target(**labels), set=["dataset.inductive=true"])
    export_npz(dataset, Path("both.npz"))
    again = load("both.npz")
    assert again.notes == dataset.notes
    for ours, read in zip(dataset.graphs, again.graphs, strict=True):
        assert (read.name, read.is_target, sizes(read)) == (ours.name, ours.is_target, sizes(ours))
        for field in ("x", "y", "edge_index", "arrival", "node_ids"):
            np.testing.assert_array_equal(getattr(read, field), getattr(ours, field))


def test_arrays_are_matched_by_class_name_not_by_rank():
    np.savez("a.npz", **small_fields())
    np.savez("b.npz", **{**small_fields(6, 1), "y": np.array([2, 2, 1, 7, -1, 1])})
    assert load("a.npz", target="b.npz").graphs[1].y.tolist() == [2, 2, 1, -1, -1, 1]


def test_objects_in_memory():
    config = resolve({"dataset": {"dataset_name": IN_MEMORY, "target": IN_MEMORY}})
    first, second = NodeData(**small_fields()), NodeData(**small_fields(30, 1))
    np.testing.assert_array_equal(load_dataset(config, first, second).graphs[1].x, second.x)
    with pytest.raises(UsageError, match="target passed in Python"):
        load_dataset(config, first)
    with pytest.raises(UsageError, match="training graph itself"):
        load_dataset(config, first, first)


def test_a_registered_name_is_a_target_with_a_note_on_its_features():
    fields = small_fields()
    np.savez("a.npz", **{**fields, "x": np.resize(fields["x"], (60, 32))})
    dataset = load("SpuriousSBM", target="a.npz", set=["dataset.nodes=200"])
    assert notes_with(dataset, "used as they are")
    assert sizes(load("a.npz", target="SpuriousSBM").graphs[1]) == [3000]


def test_a_target_that_does_not_fit_is_refused(source):
    np.savez("wide.npz", **small_fields())
    with pytest.raises(UsageError, match="has 5 features, and the run was trained on 4"):
        load(source, target="wide.npz")
    with pytest.raises(UsageError, match="colour"):
        load(source, target=write_tables("t", size=[1, 2, 3], year=[1, 2, 3]))
    with pytest.raises(UsageError, match="training graph itself"):
        load(source, target=source)
