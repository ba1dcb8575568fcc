import torch

from good_backbones import Sampler, hookimpl
from good_backbones.api.options import Count


class RandomParts(Sampler):
    """Cuts the graph into random parts in each epoch, and trains on each."""

    def __init__(self, parts: Count = 2):
        self.steps = parts

    def batches(self, whole, seed):
        order = torch.randperm(whole.graph.num_nodes, generator=torch.Generator().manual_seed(seed))
        return (whole.subgraph(nodes) for nodes in order.to(whole.graph.device).chunk(self.steps))


@hookimpl
def register_samplers(register):
    register("RandomParts", RandomParts)
