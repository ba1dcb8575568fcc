"""Wang, Shelhamer, Liu, Olshausen and Darrell: Tent: Fully Test-Time Adaptation by Entropy Minimization. ICLR 2021."""

from torch import Tensor, nn

from good_backbones import Adaptation, Batch, Predictor, Target, UsageError
from good_backbones.api.options import Count, Positive

from .fine_tuning import batch_norms, descend, entropy, require_differentiable


class Tent(Adaptation):
    """The norms take the target graph's statistics, and are trained to lower its entropy (Wang et al. 2021)."""

    def __init__(self, steps: Count = 1, lr: Positive = 1e-3) -> None:
        self.steps, self.lr = steps, lr

    def check(self, predictor: Predictor) -> None:
        require_differentiable(predictor)
        if not _scales_and_offsets(predictor):
            raise UsageError(
                "It trains the scales and offsets of norms, and this model has none. Use --norm BatchNorm."
            )

    def adapt(self, predictor: Predictor, target: Target, source: Batch | None) -> Predictor:
        if batch_norms(predictor) and target.graph.num_nodes < 2:
            raise UsageError("Batch norm cannot take its statistics from a graph of one node.")
        for norm in batch_norms(predictor):  # without running statistics, it takes those of the graph that it is given
            norm.track_running_stats, norm.running_mean, norm.running_var = False, None, None

        def loss() -> Tensor:
            return entropy(predictor.task.class_logits(predictor(target.graph).logits[target.nodes])).mean()

        descend(loss, _scales_and_offsets(predictor), self.steps, self.lr)
        predictor.zero_grad()
        return predictor


def _scales_and_offsets(predictor: Predictor) -> list[nn.Parameter]:
    """By the class's name: the norms of torch, PyG and plugins share no base class."""
    norms = (part for part in predictor.modules() if any("Norm" in kind.__name__ for kind in type(part).__mro__))
    return [parameter for norm in norms for parameter in norm.parameters(recurse=False) if parameter.requires_grad]
