"""What to change when a training runs out of memory."""

from ..api.options import GRAPH_LEVEL
from ..config import Config

_ROOTS = 512


def less_memory(config: Config) -> str:
    """Flags that take less than this configuration does, and that it accepts."""
    if config.backbone.component.is_learner:
        fewer = " Lower model.max_features, or use" if "max_features" in config.backbone.options else " Use"
        return f"{config.backbone.name} holds all training nodes at once.{fewer} a network with --sampler neighbor."
    narrower = " A lower --dim_hidden helps too." * ("hidden_channels" in config.backbone.options)
    if config.data.level == GRAPH_LEVEL:
        return f"Take fewer graphs at a time, with a lower --train_bs.{narrower}"
    if getattr(config.algorithm.component.factory, "full_batch_only", False):
        return (
            f"{config.algorithm.name} trains on the whole graph. Use an algorithm that can be sampled, as with "
            f"--ood_alg ERM --sampler neighbor --train_bs {_ROOTS}.{narrower}"
        )
    if config.train.energies:
        return "The energies take every layer's state of all nodes. Leave out --energies."
    if config.train.sampler != "neighbor":
        return f"Train on sampled neighbourhoods, with --sampler neighbor --train_bs {_ROOTS}.{narrower}"
    size = max((config.train.train_bs or _ROOTS) // 4, 1)
    return (
        f"Take smaller batches, with --train_bs {size} --set train.fanout=5,5.{narrower} The edges, and a few "
        "numbers for each node and class, must fit whatever the flags."
    )
