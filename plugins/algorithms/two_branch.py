"""Node Mixup's two branches, for any backbone."""

from dataclasses import dataclass

import torch
from torch import Tensor

from good_backbones import Graph, Run, UsageError
from good_backbones.ops import Features


@dataclass(frozen=True)
class TwoBranch:
    """For each pair (a, b), two extra nodes that only receive: one along a's incoming edges, one along b's.

    Both start from the blended features, and after each layer both become the blend of the two. Nothing flows back, so
    the graph's own nodes make the clean pass.
    """

    first: Tensor
    second: Tensor
    share: float
    """λ: the weight of `first`."""

    def extend(self, graph: Graph) -> Graph:
        originals = torch.cat([self.first, self.second])
        incoming = graph.adjacency.select_rows(originals)
        source, copy = incoming.structure.col.long(), incoming.structure.row.long()
        target = copy + graph.num_nodes
        source = torch.where(source == originals[copy], target, source)  # a self-loop stays one
        if (attr := graph.edge_attr) is not None:
            attr = torch.cat([attr, attr[graph.incoming.select_rows(originals)[0].col]])
        return Graph(
            graph.features.append_blends(self.first.repeat(2), self.second.repeat(2), self.share),
            torch.cat([graph.edge_index, torch.stack([source, target])], dim=1),
            None if graph.edge_weight is None else torch.cat([graph.edge_weight, incoming.values]),
            attr,
        )

    def rewrite(self, state: Tensor) -> Tensor:
        mixed = self.mixed(state)
        return torch.cat([state[: len(state) - 2 * len(mixed)], mixed, mixed])

    def mixed(self, state: Tensor) -> Tensor:
        """One row per pair."""
        pairs = len(self.first)
        first, second = state[len(state) - 2 * pairs :].unflatten(0, (2, pairs))
        return self.share * first + (1 - self.share) * second


with_blends = Features.append_blends


def check_two_branch(run: Run, graph: Graph, nodes: Tensor) -> None:
    """Refuse a backbone for which the extra nodes are not faithful copies: at λ = 1 they must change nothing."""
    clean = run.evaluate(graph).logits
    branches = TwoBranch(nodes, nodes.flip(0), 1.0)
    extended = run.evaluate(graph, branches).logits
    tolerance = 1e-3 * float(clean.abs().max())
    pairs = [(extended[: len(clean)], clean), (branches.mixed(extended), clean[nodes])]
    if not all(torch.allclose(got, expected, rtol=0, atol=tolerance) for got, expected in pairs):
        raise UsageError(
            "Mixup cannot be done correctly with this backbone: at λ = 1 its output differs from the plain pass. "
            "A layer uses more than a node's incoming edges (as ChebConv does), or statistics over all nodes."
        )
