"""Two methods that cut each graph into a causal part, which predicts, and the rest.

Wu, Wang, Zhang, He and Chua: Discovering Invariant Rationales for Graph Neural Networks. ICLR 2022.
Chen et al.: Learning Causally Invariant Representations for Out-of-Distribution Generalization on Graphs. NeurIPS 2022.
"""

from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from good_backbones import ANY_TASK, Algorithm, Backbone, Batch, Graph, Run, Tap
from good_backbones.api.contracts import no_tap
from good_backbones.api.options import GRAPH_LEVEL, NonNegative

from .edge_weighting import both_ends, shared_by_directions, weighted, widths_of, with_node_states

Ratio = Annotated[float, Field(gt=0, le=1)]
_TIE = 1e-4
_MOST_INTERVENTIONS = 256


class Parts(NamedTuple):
    rest: Tensor
    """The features of each graph's rest."""
    summed: Tensor
    """The sum of the causal part's node states."""


class Cutting(Backbone):
    """One backbone scores the edges. A second encodes each graph's causal part, and in training also its rest."""

    def __init__(self, build: Callable[[], Backbone], graph: Graph, ratio: float, with_rest: bool) -> None:
        super().__init__()
        self.scorer, self.encoder, self.ratio, self.with_rest = build(), build(), ratio, with_rest
        outputs, features, states = widths_of(self.encoder, graph)
        self.score = nn.Linear(2 * states, 1)
        self.rest_head = nn.Linear(features, outputs) if with_rest else None

    def forward(self, graph: Graph, tap: Tap = no_tap) -> tuple[Tensor, Tensor]:
        scores = self.score(both_ends(with_node_states(self.scorer, graph, tap)[2], graph))[:, 0]
        scores, count = shared_by_directions(scores, graph), graph.num_graphs
        is_causal = highest(scores.detach(), graph, self.ratio)
        parts = part(weighted(graph, scores.sigmoid()), is_causal)
        if self.training and self.with_rest:  # in one pass, so that batch norm's statistics are those that it keeps
            parts = _side_by_side(parts, part(weighted(graph, (-scores).sigmoid()), ~is_causal))
        logits, features, states = with_node_states(self.encoder, parts)
        if self.training:
            vars(self)["parts"] = Parts(features[count:], parts.pooled(states, "sum")[:count])
        return logits[:count], features[:count]

    def parameter_groups(self) -> list[dict[str, Any]]:
        own = [parameter for one in (self.score, self.rest_head) if one for parameter in one.parameters()]
        return [*self.scorer.parameter_groups(), *self.encoder.parameter_groups(), {"params": own}]


def highest(scores: Tensor, graph: Graph, ratio: float) -> Tensor:
    """A mask of each graph's best ⌈ratio · edges⌉, and of those that tie with them: the order of edges has no say."""
    assert graph.batch is not None
    graph_of, order = graph.batch[graph.edge_index[0]], scores.argsort(descending=True)
    order = order[graph_of[order].argsort(stable=True)]
    counts = graph_of.bincount(minlength=graph.num_graphs)
    last = counts.cumsum(0) - counts + (ratio * counts.double() - 1e-9).ceil().long() - 1
    return scores >= scores[order[last[graph_of]]] - _TIE


def part(graph: Graph, kept: Tensor) -> Graph:
    """Those edges and the nodes that they touch. A graph that has none of them keeps all its nodes."""
    assert graph.batch is not None
    graph = graph.keep_edges(kept)
    touched = graph.edge_index.flatten().bincount(minlength=graph.num_nodes) > 0
    is_empty = graph.pooled(touched.float().unsqueeze(1), "sum")[:, 0] == 0
    return graph.subgraph((touched | is_empty[graph.batch]).nonzero()[:, 0])


def _side_by_side(first: Graph, second: Graph) -> Graph:
    def both(name: str, offset: int = 0, dim: int = 0) -> Any:
        own, other = getattr(first, name), getattr(second, name)
        return None if own is None else torch.cat([own, other + offset], dim=dim)

    edges = both("edge_index", first.num_nodes, dim=1), both("edge_weight"), both("edge_attr")
    return Graph(both("x"), *edges, both("batch", first.num_graphs), 2 * first.num_graphs)


class DIR(Algorithm):
    """Keeps the causal part's risk alike, whichever other graph's rest is put beside it (Wu et al. 2022)."""

    tasks = ANY_TASK
    task_levels = (GRAPH_LEVEL,)
    extra_params = ("strength",)

    def __init__(self, ood_param: Ratio = 0.8, strength: NonNegative = 0.01) -> None:
        super().__init__()
        self.ratio, self.strength = ood_param, strength

    def wrap_backbone(self, build: Callable[[], Backbone], graph: Graph) -> Backbone:
        return Cutting(build, graph, self.ratio, with_rest=True)

    def losses(self, run: Run, batch: Batch, progress: float) -> dict[str, Tensor]:
        logits, network = run(batch.graph).logits, vars(run.backbone)
        rest = run.backbone.rest_head(network.pop("parts").rest.detach())  # type: ignore[operator]
        causal, gates = logits.index_select(0, batch.nodes), rest.detach()[:_MOST_INTERVENTIONS].sigmoid()
        y = batch.y.expand(len(gates), *batch.y.shape).flatten(0, 1)
        risks = batch.task.losses((causal * gates.unsqueeze(1)).flatten(0, 1), y).view(len(gates), -1).mean(dim=1)
        return {
            "task": batch.losses(logits).mean(),
            "rest": batch.losses(rest).mean(),
            "dir": self.strength * self.epoch_at(progress) ** 1.6 * (risks.mean() + risks.var()),
        }


class CIGA(Algorithm):
    """Pulls together the causal parts of graphs of one class (Chen et al. 2022). With `rest`, it is version 2."""

    task_levels = (GRAPH_LEVEL,)
    extra_params = ("contrast", "rest")
    fewest_extra_params = 1

    def __init__(self, ood_param: Ratio = 0.8, contrast: NonNegative = 0.5, rest: NonNegative = 0.0) -> None:
        super().__init__()
        self.ratio, self.contrast, self.rest = ood_param, contrast, rest

    def wrap_backbone(self, build: Callable[[], Backbone], graph: Graph) -> Backbone:
        return Cutting(build, graph, self.ratio, with_rest=self.rest > 0)

    def losses(self, run: Run, batch: Batch, progress: float) -> dict[str, Tensor]:
        losses, parts = batch.losses(run(batch.graph).logits), vars(run.backbone).pop("parts")
        terms = {"task": losses.mean(), "contrast": self.contrast * contrast(parts.summed[batch.nodes], batch.y)}
        if self.rest:
            of_rest = batch.losses(run.backbone.rest_head(parts.rest))  # type: ignore[operator]
            is_worse = of_rest > losses
            terms["rest"] = self.rest * (of_rest * is_worse).sum() / is_worse.sum().clamp_min(1)
        return terms


def contrast(features: Tensor, y: Tensor) -> Tensor:
    """The supervised contrastive loss, over the graphs that have another of their class."""
    unit, itself = F.normalize(features, dim=1), torch.eye(len(y), dtype=torch.bool, device=y.device)
    log_shares = (unit @ unit.T).masked_fill(itself, -1e4).log_softmax(dim=1)
    alike = (y.unsqueeze(1) == y) & ~itself
    each = -(log_shares * alike).sum(dim=1) / alike.sum(dim=1).clamp_min(1)
    return each.sum() / alike.any(dim=1).sum().clamp_min(1)
