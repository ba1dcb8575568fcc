"""Iwasawa and Matsuo: Test-Time Classifier Adjustment Module for Model-Agnostic Domain Generalization. NeurIPS 2021."""

import torch
import torch.nn.functional as F
from torch import Tensor

from good_backbones import ANY_LEVEL, Adaptation, Batch, Graph, Output, Predictor, Target, UsageError
from good_backbones.api.options import Count

from .fine_tuning import entropy, has_learner

MAX_HOPS = 4
LEAST_EXPLAINED = 0.5


class T3A(Adaptation):
    """Replaces the classifier by prototypes of the target's most confident nodes (Iwasawa and Matsuo 2021)."""

    task_levels = ANY_LEVEL

    def __init__(self, supports: Count = 20) -> None:
        self.supports = supports

    def check(self, predictor: Predictor) -> None:
        if has_learner(predictor):
            raise UsageError("It replaces the last layer of a network, and this model is none.")

    def adapt(self, predictor: Predictor, target: Target, source: Batch | None) -> Predictor:
        logits, features = predictor.evaluate(target.graph)
        logits = predictor.task.class_logits(logits)
        logits = logits - logits.mean(dim=1, keepdim=True) * predictor.task.one_logit  # or one row would be zero
        # A backbone may propagate after its features. Its representation is then the hop that explains its logits.
        fits = [_classifier(_propagated(features, target.graph, hops), logits) for hops in range(MAX_HOPS + 1)]
        hops = max(range(len(fits)), key=lambda index: fits[index][0])
        explained, rows, bias = fits[hops]
        if target.graph.num_nodes < 2:
            raise UsageError("It finds the classifier from the target graph's nodes, and one is too few.")
        if not explained >= LEAST_EXPLAINED:
            raise UsageError(
                f"It replaces a linear classifier, and none explains more than {explained:.0%} of this model's logits "
                "from its features. Use a backbone with a linear head, or LAME."
            )
        pool = F.normalize(torch.cat([rows, _propagated(features, target.graph, hops)[target.nodes]]), dim=1)
        pool_logits = torch.cat([rows @ rows.T + bias, logits[target.nodes]])
        order = entropy(pool_logits.double()).argsort(stable=True)
        classes = pool_logits.argmax(dim=1)[order]
        sums = [pool[order[classes == index][: self.supports]].sum(dim=0) for index in range(len(rows))]
        return Prototypes(predictor, F.normalize(torch.stack(sums), dim=1), hops)


class Prototypes(Predictor):
    prototypes: Tensor

    def __init__(self, inner: Predictor, prototypes: Tensor, hops: int) -> None:
        super().__init__(inner)
        self.inner, self.hops = inner, hops
        self.register_buffer("prototypes", prototypes)

    def forward(self, graph: Graph) -> Output:
        features = _propagated(self.inner(graph).features, graph, self.hops)
        return Output(self.task.from_class_logits(features @ self.prototypes.T), features)


def _propagated(features: Tensor, graph: Graph, hops: int) -> Tensor:
    for _ in range(hops):
        features = graph.normalized_adjacency @ features
    return features


def _classifier(features: Tensor, logits: Tensor) -> tuple[float, Tensor, Tensor]:
    """By least squares, which finds a linear head exactly: the share of the variance explained, the rows, the bias."""
    x, y = (side.double() - side.double().mean(dim=0) for side in (features, logits))
    weight = torch.linalg.pinv(x.T @ x, rtol=1e-10, hermitian=True) @ (x.T @ y)
    rows = weight.T.to(features.dtype)
    explained = 1 - (x @ weight - y).square().sum() / y.square().sum()
    return float(explained), rows, logits.mean(dim=0) - rows @ features.mean(dim=0)
