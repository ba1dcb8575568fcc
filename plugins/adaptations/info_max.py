"""After Liang, Hu and Feng: Do We Really Need to Access the Source Data? ICML 2020."""

import math

from torch import Tensor

from good_backbones import Batch, Predictor, Target
from good_backbones.api.options import Count, NonNegative, Positive

from .fine_tuning import FineTuning, entropy

_ABSENT_CLASS_COUNT = 0.5  # keeps the divergence finite


class InfoMax(FineTuning):
    """Makes the target's predictions confident, in the source's class shares. It harms where those have moved."""

    def __init__(
        self,
        weight: NonNegative = 0.5,
        balance: NonNegative = 1.0,
        steps: Count = 100,
        lr: Positive = 0.01,
        weight_decay: NonNegative = 5e-4,
    ) -> None:
        super().__init__(steps, lr, weight_decay)
        self.weight, self.balance = weight, balance

    def adapt(self, predictor: Predictor, target: Target, source: Batch | None) -> Predictor:
        assert source is not None
        counts = source.y.bincount(minlength=predictor.task.num_classes).float().clamp_min(_ABSENT_CLASS_COUNT)
        log_shares = (counts / counts.sum()).log()

        def loss(logits: Tensor) -> Tensor:
            log_mean = logits.log_softmax(dim=1).logsumexp(dim=0) - math.log(len(logits))
            divergence = (log_mean.exp() * (log_mean - log_shares)).sum()  # KL(mean prediction ‖ source's shares)
            return self.weight * (entropy(logits).mean() + self.balance * divergence)

        self.train(predictor, target, source, loss)
        return predictor
