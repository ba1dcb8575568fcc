"""Saerens, Latinne and Decaestecker: Adjusting the Outputs of a Classifier to New a Priori Probabilities. 2002."""

import torch
from torch import Tensor

from good_backbones import ANY_LEVEL, Adaptation, Batch, Graph, Output, Predictor, Target
from good_backbones.api.options import Count

_SETTLED = 1e-7
_SMALLEST_SHARE = 1e-12
_ROWS = 8192


class PriorShift(Adaptation):
    """Estimates the target's class shares by EM, and reweighs the probabilities by them (Saerens et al. 2002)."""

    task_levels = ANY_LEVEL
    needs_whole_graph = False

    def __init__(self, rounds: Count = 100) -> None:
        self.rounds = rounds

    def adapt(self, predictor: Predictor, target: Target, source: Batch | None) -> Predictor:
        temperature, class_shares = predictor.calibration
        logits = predictor.task.class_logits(predictor.evaluate_logits(target.graph)[target.nodes])
        shares = before = logits.new_tensor(class_shares, dtype=torch.float64).clamp_min(_SMALLEST_SHARE)
        for _ in range(self.rounds):
            offsets = (shares / before).log()
            sums = [(rows.double() / temperature + offsets).softmax(dim=1).sum(dim=0) for rows in logits.split(_ROWS)]
            last, shares = shares, (torch.stack(sums).sum(dim=0) / len(logits)).clamp_min(_SMALLEST_SHARE)
            if (shares - last).abs().max() < _SETTLED:
                break
        return Reweighed(predictor, shares, (shares / before).log())


class Reweighed(Predictor):
    offsets: Tensor

    def __init__(self, inner: Predictor, shares: Tensor, log_ratios: Tensor) -> None:
        super().__init__(inner)
        self.inner = inner
        self.calibration = inner.calibration._replace(temperature=1.0, class_shares=shares.tolist())
        self.register_buffer("offsets", self.task.from_class_logits(log_ratios.unsqueeze(0)).to(torch.float32))

    def forward(self, graph: Graph) -> Output:
        logits, features = self.inner(graph)
        return Output(self._reweighed(logits), features)

    def evaluate_logits(self, graph: Graph) -> Tensor:
        return self._reweighed(self.inner.evaluate_logits(graph))

    def _reweighed(self, logits: Tensor) -> Tensor:
        return (logits / self.inner.calibration.temperature).add_(self.offsets)
