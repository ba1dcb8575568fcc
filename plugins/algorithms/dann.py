import math

import torch.nn.functional as F
from torch import Tensor, nn

from good_backbones import ANY_LEVEL, ANY_TASK, Algorithm, Batch, Run
from good_backbones.api.options import NonNegative
from good_backbones.nn import reverse_gradient


class DANN(Algorithm):
    """Trains the features to fool a classifier of the environment (Ganin et al. 2016)."""

    tasks = ANY_TASK
    task_levels = ANY_LEVEL
    needs_environments = True

    def __init__(self, feature_channels: int, num_envs: int, ood_param: NonNegative = 0.1) -> None:
        super().__init__()
        self.strength = ood_param
        self.classifier = nn.Linear(feature_channels, num_envs)

    def losses(self, run: Run, batch: Batch, progress: float) -> dict[str, Tensor]:
        logits, features = run(batch.graph)
        terms = {"task": batch.losses(logits).mean()}
        if len(batch.envs) > 1:
            reversal = 2 / (1 + math.exp(-10 * progress)) - 1
            guesses = self.classifier(reverse_gradient(features.index_select(0, batch.nodes), reversal))
            terms["dann"] = self.strength * F.cross_entropy(guesses, batch.env)
        return terms
