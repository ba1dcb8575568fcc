"""What follows the logits gives the same values in blocks as at once, and takes little memory."""

import logging
import subprocess
import sys
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import log_softmax, logsumexp

from good_backbones import Dataset, NodeData, Output, Predictions, UsageError, load, run
from good_backbones.api import mapped, metric
from good_backbones.evaluation import scratch
from good_backbones.evaluation.diagnosis import validation
from good_backbones.evaluation.diagnosis.edges import sample_edges_into
from good_backbones.evaluation.diagnosis.statistics import NodeStatistics
from good_backbones.evaluation.final_scores import calibration_of, final_scores
from good_backbones.evaluation.problem import Problem
from good_backbones.evaluation.summary import data_summary
from good_backbones.models import writing
from good_backbones.registry import catalogue
from support.graphs import several_graphs, trained
from support.shifted import community_graph, with_split

OF_CLASSES = [name for name in catalogue().names("metric") if "classification" in catalogue().metric(name).tasks]
NEW = community_graph(300, seed=1, shift=1.0)


def small_blocks(monkeypatch, values=100):
    monkeypatch.setattr(mapped, "VALUES_PER_BLOCK", values)


def random_problem(nodes, edges, classes):
    rng = np.random.default_rng(0)
    x, y = rng.random((nodes, 4), np.float32), rng.integers(classes, size=nodes)
    graph = with_split(NodeData(x, rng.integers(nodes - 1, size=(2, edges)), y))
    problem = Problem(Dataset.of(graph), torch.device("cpu"))
    logits = torch.from_numpy(rng.standard_normal((nodes, classes), np.float32))
    return problem, logits.numpy(), {part: Output(logits[part.nodes], logits[:0]) for part in problem.subsets}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    data = with_split(community_graph(400))
    result = run(dataset=data, runs=2, max_epoch=20, lr=0.1, metric="roc_auc", out=tmp_path_factory.mktemp("runs"))
    return Path(result.runs[0].dir).parent, data


@pytest.mark.parametrize("name", OF_CLASSES)
def test_a_metric_does_not_depend_on_the_blocks(name, monkeypatch):
    rng, scorer = np.random.default_rng(0), catalogue().metric(name)
    logits, y = rng.standard_normal((500, 5), np.float32).round(1), rng.integers(4, size=500)

    def values():
        one = Predictions(logits, y)
        return [scorer.score(one), *scorer.by_class(one), scorer.chance(y, 5)]

    whole = values()
    small_blocks(monkeypatch)
    np.testing.assert_array_equal(values(), whole)
    if name in ("accuracy", "log_loss"):
        np.testing.assert_allclose(whole[1:-1], metric.Metric.by_class(scorer, Predictions(logits, y)))


def test_log_probabilities_by_class_and_by_node(monkeypatch):
    small_blocks(monkeypatch)
    logits, y = 50 * np.random.default_rng(0).standard_normal((200, 3), np.float32), np.arange(200) % 3
    one, expected = Predictions(logits, y), log_softmax(logits.astype(np.float64), axis=1)
    assert one.log_probabilities == pytest.approx(expected)
    assert one.log_probability_of(2) == pytest.approx(expected[:, 2])
    assert one.log_probability_of(y) == pytest.approx(expected[np.arange(200), y])


def test_statistics_against_the_dense_formulas(monkeypatch):
    small_blocks(monkeypatch, 16)
    problem, logits, found = random_problem(32, 120, 4)
    (part,), (source, target) = problem.subsets_in("ood_test"), problem.dataset.graphs[0].edge_index
    one = NodeStatistics(problem.dataset, problem.task, found).of([part])
    a = np.zeros((32, 32))
    np.add.at(a, (target, source), 1)
    a += np.diag(a.sum(axis=1) == 0)
    step = (np.eye(32) + a / a.sum(axis=1, keepdims=True)) / 2
    energy = step @ step @ -logsumexp(logits - logits.mean(1, keepdims=True), axis=1)
    assert one.energy == pytest.approx(energy[part.rows], rel=1e-5)
    others, classes = (a * (1 - np.eye(32)))[part.rows], logits.argmax(axis=1)
    assert one.homophily == pytest.approx(others[classes[part.rows, None] == classes].sum() / others.sum())
    assert one.isolation == pytest.approx((1 / (1 + others.sum(axis=1))).mean())


@pytest.mark.parametrize("most", [20, 10_000])
def test_sampled_edges_are_those_of_one_draw_over_all(most, monkeypatch):
    small_blocks(monkeypatch)
    nodes, (source, target) = np.arange(0, 300, 3), NEW.edge_index
    edges = NEW.edge_index[:, np.isin(target, nodes) & (source != target)]
    chosen = np.random.default_rng(0).choice(edges.shape[1], min(most, edges.shape[1]), replace=False)
    np.testing.assert_array_equal(sample_edges_into(NEW, nodes, most, np.random.default_rng(0)), edges[:, chosen])


def test_scoring_takes_less_memory_than_the_logits(monkeypatch):
    small_blocks(monkeypatch, 2**14)
    problem, logits, found = random_problem(40_000, 1_000_000, 64)
    tracemalloc.start()
    try:
        scored = final_scores(problem, found)
        data_summary(problem)
        NodeStatistics(problem.dataset, problem.task, found).of(problem.subsets_in("ood_test"))
        validation.source_profile(problem)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert set(scored["metrics"]["ood_test"]) == set(OF_CLASSES)
    assert peak < logits.nbytes / 2
    assert calibration_of(problem, found).temperature > 1


def test_a_large_graph_loses_its_edges_for_the_stored_nodes_only(monkeypatch):
    monkeypatch.setattr(validation, "_MOST_NODES", 7)
    trainer = trained(data=Dataset.of(with_split(NEW)), max_epoch=3)
    expected, sizes = validation._without_edges(trainer.problem, trainer.model), []
    monkeypatch.setenv("GOODB_MEMORY_GB", "0.001")
    evaluate = trainer.model.evaluate_logits
    monkeypatch.setattr(
        trainer.model, "evaluate_logits", lambda graph: sizes.append(graph.num_nodes) or evaluate(graph)
    )
    assert validation._without_edges(trainer.problem, trainer.model) == pytest.approx(expected, abs=1e-5)
    assert sizes == [len(expected)]


@pytest.mark.parametrize("graph", [None, NEW, replace(NEW, y=np.where(np.arange(300) < 90, -1, NEW.y))])
def test_predictions_and_diagnosis_in_blocks_and_from_disk(folder, graph, monkeypatch):
    model = load(folder[0], trained_on=folder[1])
    table, diagnosis, states = model.predict(graph, True), model.diagnose(graph), model.embed(graph)
    small_blocks(monkeypatch)
    monkeypatch.setattr(scratch, "is_large", lambda _: True)
    blocks = list(model.predict_blocks(graph, unfamiliarity=True))
    assert max(map(len, blocks)) == 33
    pd.testing.assert_frame_equal(pd.concat(blocks), table, rtol=1e-12)
    assert blocks[-1].attrs.get("scores") == table.attrs.get("scores")
    assert model.predict_proba(graph) == pytest.approx(table.filter(like="p_").to_numpy())
    np.testing.assert_array_equal(model.embed(graph), states)
    again = model.diagnose(graph)
    assert (again.blocks(), again.least_familiar) == (diagnosis.blocks(), diagnosis.least_familiar)


@pytest.mark.parametrize(("name", "separator"), [("out.csv", ","), ("out.tsv", "\t")])
def test_the_streamed_file_is_the_table(name, separator, monkeypatch, tmp_path):
    data = several_graphs()
    model = load(run(dataset=data, max_epoch=2).runs[0].dir, trained_on=data)
    small_blocks(monkeypatch)
    facts, table = model.write_predictions(name, unfamiliarity=True), model.predict(unfamiliarity=True)
    assert (tmp_path / name).read_bytes() == table.to_csv(sep=separator, index=False).encode()
    assert facts == {"to": str(tmp_path / name), "nodes": len(table), **table.attrs}
    with pytest.raises(UsageError, match=r"ends in \.csv or \.tsv"):
        model.write_predictions("out.parquet")


@pytest.mark.parametrize("by_arrow", [True, False])
def test_numbers_and_odd_text_are_written_as_pandas_does(by_arrow, monkeypatch, tmp_path):
    assert writing._arrow_spells_as_expected()
    monkeypatch.setattr(writing, "_arrow_spells_as_expected", lambda: by_arrow)
    powers = np.array([float(f"1e-{power}") for power in (*range(1, 15), 99, 100, 320)])
    drawn = 10 ** np.random.default_rng(0).uniform(-14, 0, 3000)
    shares = np.r_[0, 1, powers, 2 * powers, np.nextafter(powers, 0), np.nextafter(powers, 1), drawn]
    ids = np.resize(["a,b", 'say "c"', "two\nlines", "ends\n", "a\rb", "é", ""], len(shares))
    table = pd.DataFrame({"id": ids, "confidence": shares, "p_a,": shares, "p_b": shares[::-1]})
    writing.write_table([table[:50], table[50:]], tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_bytes() == table.to_csv(index=False).encode()


def test_a_guarded_column_is_named_once(caplog, tmp_path):
    blocks = [pd.DataFrame({"id": [text], "p_a": 0.5}) for text in ("a", "=1+1", "=2+2")]
    with caplog.at_level(logging.WARNING):
        writing.write_table(blocks, tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv")["id"].tolist() == ["a", "'=1+1", "'=2+2"]
    assert len(caplog.records) == 1


def test_an_interrupted_stream_leaves_the_old_file(tmp_path):
    def blocks():
        yield pd.DataFrame({"id": [1], "p_a": 0.5})
        raise KeyboardInterrupt

    (path := tmp_path / "out.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        writing.write_table(blocks(), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_scoring_loads_no_heavy_library():
    code = """
import sys
import good_backbones.evaluation.diagnosis.validation
from good_backbones.evaluation import final_scores, summary
from good_backbones.registry import catalogue
[catalogue().metric(name) for name in catalogue().names("metric")]
print(*{"sklearn", "scipy.stats", "pandas", "matplotlib"} & set(sys.modules))
"""
    assert not subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.strip()
