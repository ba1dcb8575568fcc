"""Each check of an adaptation, metric or sampler must fail for the fault that it looks for."""

import time
from dataclasses import replace

import numpy as np
import pytest
import torch

from good_backbones import Adaptation, Metric, Output, Predictor, Sampler
from good_backbones.testing import checks_for
from support.third_party import add_component


class Changed(Predictor):
    def __init__(self, inner, factor, softmax=False):
        super().__init__(inner)
        self.inner, self.factor, self.softmax = inner, factor, softmax

    def forward(self, graph):
        logits, features = self.inner(graph)
        return Output(self.factor * (self.task.probabilities(logits) if self.softmax else logits), features)


class FaultyAdaptation(Adaptation):
    def __init__(self, fault):
        self.fault = fault

    def adapt(self, predictor, target, source):
        if self.fault == "in place":
            target.graph.x.add_(1)
        spread = predictor.evaluate(target.graph).logits[target.nodes].std(dim=0)
        factor = {"nothing": 1, "spread": spread, "clock": 1 + time.perf_counter_ns() % 999_983}.get(self.fault, 2)
        kind = type("Local", (Changed,), {}) if self.fault == "local class" else Changed
        return kind(predictor, factor, softmax=self.fault == "two columns")


class FaultyMetric(Metric):
    def __init__(self, fault):
        self.fault = fault

    def score(self, predictions):
        right = predictions.classes == predictions.y
        if self.fault == "in place":
            predictions.probabilities[:] = 0
        if self.fault == "needs two classes":
            return right.mean() if np.ptp(predictions.y) else np.inf
        return {"percent": 100 * right, "error": ~right, "first half": right[:150]}.get(self.fault, right).mean()


class FaultySampler(Sampler):
    def __init__(self, fault):
        self.fault = fault

    def batches(self, whole, seed):
        order = torch.randperm(
            90, generator=None if self.fault == "global stream" else torch.Generator().manual_seed(seed)
        )
        batch = whole.subgraph(torch.arange(40) if self.fault == "first nodes" else order[:60])
        if self.fault == "in place":
            whole.y[0] += 1
        edges, attr = batch.graph.edge_index, batch.graph.edge_attr
        in_old_order = batch.graph.with_edges(edges.flip(1), edge_attr=attr)
        changes = {
            "labels": {"y": whole.y[: len(batch.y)]},
            "old numbers": {"graph": batch.graph.with_edges(batch.graph.edge_index.roll(1, dims=1) // 2)},
            "features in old order": {"graph": in_old_order},
            "empty": {"nodes": batch.nodes[:0]},
        }
        return [replace(batch, **changes.get(self.fault, {}))]


FACTORIES = {"adaptation": FaultyAdaptation, "metric": FaultyMetric, "sampler": FaultySampler}
FAULTS = [
    ("adaptation", "shapes", "two columns", "expected [53, 1]"),
    ("adaptation", "changes_predictions", "nothing", "unadapted"),
    ("adaptation", "one_target_node", "spread", "NaN"),
    ("adaptation", "repeatable", "clock", "two results"),
    ("adaptation", "inputs_unmodified", "in place", "changes x"),
    ("adaptation", "can_be_saved", "local class", "cannot be saved"),
    ("metric", "finite_scores", "percent", "is_share"),
    ("metric", "direction", "error", "higher_is_better"),
    ("metric", "order_of_nodes", "first half", "order"),
    ("metric", "small_groups", "needs two classes", "infinite"),
    ("metric", "inputs_unmodified", "in place", "probabilities"),
    ("sampler", "labels_follow_nodes", "labels", "labels"),
    ("sampler", "edges_are_real", "old numbers", "Renumber"),
    ("sampler", "edge_features", "features in old order", "features of another"),
    ("sampler", "follows_seed", "global stream", "resume"),
    ("sampler", "covers_training_nodes", "first nodes", "never drawn"),
    ("sampler", "inputs_unmodified", "in place", "changes y"),
    ("sampler", "trains", "empty", "training node"),
]


@pytest.mark.parametrize(("kind", "name", "fault", "message"), FAULTS)
@pytest.mark.filterwarnings("ignore:std")
def test_fault_is_found(monkeypatch, kind, name, fault, message):
    add_component(monkeypatch, kind, "Tried", FACTORIES[kind], fixed={"fault": fault})
    (check,) = (check for check in checks_for("Tried") if check.name == name)
    assert message in check.outcome().reason


@pytest.mark.parametrize("kind", FACTORIES)
def test_without_a_fault_it_passes_and_every_check_has_one(monkeypatch, kind):
    add_component(monkeypatch, kind, "Tried", FACTORIES[kind], fixed={"fault": "none"})
    outcomes = {check.name: check.outcome().status for check in checks_for("Tried")}
    assert outcomes == {name: "passed" for one, name, *_ in FAULTS if one == kind}
