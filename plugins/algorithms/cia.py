"""Wang, Wang, Wang and Ying: Dissecting the Failure of Invariant Learning on Graphs. NeurIPS 2024."""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from good_backbones import ANY_LEVEL, Algorithm, Batch, Run
from good_backbones.api.options import NonNegative


class CIA(Algorithm):
    """Pulls together the features of one class in different environments (Wang et al. 2024)."""

    task_levels = ANY_LEVEL
    needs_environments = True

    def __init__(self, ood_param: NonNegative = 0.01, max_nodes: Annotated[int, Field(ge=2)] = 256) -> None:
        super().__init__()
        self.strength, self.max_nodes = ood_param, max_nodes

    def losses(self, run: Run, batch: Batch, progress: float) -> dict[str, Tensor]:
        logits, features = run(batch.graph)
        shuffled = torch.randperm(len(batch.y), device=batch.y.device)
        total = pairs = features.new_zeros(())
        for label in range(batch.task.num_classes):
            members = shuffled[batch.y[shuffled] == label]
            # All pairs are quadratic in number, so those of a sample stand for the rest.
            sample = members[: self.max_nodes]
            if len(sample) > 1:
                scale = len(members) * (len(members) - 1) / (len(sample) * (len(sample) - 1))
                rows, env = features.index_select(0, batch.nodes[sample]), batch.env[sample]
                across = env.unsqueeze(1) != env
                total = total + scale * (torch.cdist(rows, rows) * across).sum()
                pairs = pairs + scale * across.sum()
        return {"task": batch.losses(logits).mean(), "cia": self.strength * total / pairs.clamp_min(1)}
