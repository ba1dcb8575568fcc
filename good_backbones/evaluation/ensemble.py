"""Several models as one: the seeds of a run, or the candidates of a fit."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn

from ..api.contracts import Output
from ..api.graph import Graph
from ..api.inference import Predictor
from ..api.mapped import row_blocks
from ..api.task import Task
from .calibration import calibrated
from .inference import Outputs
from .scratch import joined


@dataclass(frozen=True, eq=False)
class Average:
    """The weighted mean of what the members' logits stand for. Its own are in float64, with a column for each class."""

    task: Task
    weights: np.ndarray
    temperatures: Sequence[float]
    """Each member's."""
    temperature: float = 1.0
    """That of the mean."""
    offsets: np.ndarray | float = 0.0
    """Added to the logits of the mean."""

    @classmethod
    def plain(cls, task: Task, count: int) -> "Average":
        return cls(task, np.full(count, 1 / count), [1.0] * count)

    @classmethod
    def calibrated(
        cls, task: Task, weights: Sequence[float], logits: Sequence[np.ndarray], y: np.ndarray, balance: float = 0.0
    ) -> "Average":
        """From each member's validation logits. The probabilities are divided by the class priors to `balance`."""
        by_class = replace(task, one_logit=False)
        mean = cls(task, np.array(weights) / sum(weights), [calibrated(by_class, one, y).temperature for one in logits])
        offsets = -balance * np.log(np.bincount(y, minlength=task.num_classes).clip(1)) if balance else 0.0
        return replace(mean, temperature=calibrated(by_class, mean.logits(logits), y).temperature, offsets=offsets)

    def by_member(self, logits: Iterable[Tensor | np.ndarray]) -> Tensor:
        """`[members, nodes, classes]`: the calibrated probabilities, or the numbers."""
        scaled = (torch.as_tensor(one) / by for one, by in zip(logits, self.temperatures, strict=True))
        return torch.stack([self.by_class.decode(one.double()) for one in scaled])

    def logits(self, logits: Iterable[Tensor | np.ndarray]) -> Tensor:
        each = self.by_member(logits)
        mean = self.by_class.encode(torch.tensordot(each.new_tensor(self.weights), each, 1))
        return mean / self.temperature + each.new_tensor(self.offsets)

    def values(self, logits: Iterable[np.ndarray]) -> np.ndarray:
        return self.by_class.decode(self.logits(logits)).numpy()

    def output(self, members: Sequence[Output]) -> Output:
        """The members' features lie side by side."""
        logits = self.logits(self.task.class_logits(one.logits) for one in members)
        return Output(self.task.from_class_logits(logits), torch.cat([one.features for one in members], dim=1))

    def outputs(self, members: Sequence[Outputs]) -> Outputs:
        """A chunk of nodes at a time, so that a large graph needs little memory."""
        if len(members) == 1 and (self.temperatures[0], self.temperature) == (1, 1) and not np.any(self.offsets):
            return dict(members[0])
        found = {}
        for subset, first in members[0].items():
            each = [one[subset] for one in members]
            chunks = (
                self.output([Output(one.logits[rows], one.features[rows, :0]) for one in each]).logits
                for rows in row_blocks(len(first.logits), len(each) * self.task.num_classes)
            )
            features = torch.cat([one.features for one in each], dim=1)
            found[subset] = Output(joined(chunks, 8 * first.logits.numel()), features)
        return found

    @property
    def by_class(self) -> Task:
        """The task that its logits are for."""
        return replace(self.task, one_logit=False)


class Ensemble(Predictor):
    def __init__(self, members: Sequence[Predictor], average: Average) -> None:
        super().__init__(members[0])
        self.members, self.average = nn.ModuleList(members), average

    def forward(self, graph: Graph) -> Output:
        return self.average.output([Output(*member(graph)) for member in self.members])
