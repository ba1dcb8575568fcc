"""Miao, Liu and Li: Interpretable and Generalizable Graph Learning via Stochastic Attention Mechanism. ICML 2022."""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import Annotated, Any

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from good_backbones import ANY_TASK, Algorithm, Backbone, Batch, Graph, Run, Tap
from good_backbones.api.contracts import no_tap
from good_backbones.api.options import GRAPH_LEVEL, Count, NonNegative

from .edge_weighting import both_ends, shared_by_directions, weighted, widths_of, with_node_states

_FIRST_PRIOR, _PRIOR_STEP = 0.9, 0.1
_MARGIN = 1e-6


class GSAT(Algorithm):
    """Learns a noisy weight for each edge, and keeps the weights near a prior that falls (Miao et al. 2022)."""

    tasks = ANY_TASK
    task_levels = (GRAPH_LEVEL,)
    extra_params = ("score_edges", "decay_interval", "final_prior")

    def __init__(
        self,
        ood_param: NonNegative = 1.0,
        score_edges: bool = True,
        decay_interval: Count = 10,
        final_prior: Annotated[float, Field(gt=0, le=_FIRST_PRIOR)] = 0.7,
    ) -> None:
        super().__init__()
        self.strength, self.score_edges = ood_param, score_edges
        self.decay_interval, self.final_prior = decay_interval, final_prior

    def wrap_backbone(self, build: Callable[[], Backbone], graph: Graph) -> Backbone:
        return Attending(backbone := build(), widths_of(backbone, graph)[2], self.score_edges)

    def losses(self, run: Run, batch: Batch, progress: float) -> dict[str, Tensor]:
        task = batch.losses(run(batch.graph).logits).mean()
        a = vars(run.backbone).pop("attention").clamp(_MARGIN, 1 - _MARGIN)
        r = max(_FIRST_PRIOR - _PRIOR_STEP * (self.epoch_at(progress) // self.decay_interval), self.final_prior)
        divergences = a * (a.log() - math.log(r)) + (1 - a) * ((1 - a).log() - math.log(1 - r))
        return {"task": task, "gsat": self.strength * divergences.sum() / max(len(a), 1)}


class Attending(Backbone):
    """Runs the backbone twice: for the states that score the edges, and then with the edges so weighted."""

    def __init__(self, backbone: Backbone, width: int, score_edges: bool) -> None:
        super().__init__()
        self.backbone, self.score_edges = backbone, score_edges
        widths = [2 * width, 4 * width, width, 1] if score_edges else [width, 2 * width, width, 1]
        self.scorer = nn.ModuleList(nn.Linear(*pair, bias=pair[1] == 1) for pair in pairwise(widths))

    def forward(self, graph: Graph, tap: Tap = no_tap) -> Any:
        attention, (source, target) = self.attend(graph), graph.edge_index
        if self.training:
            vars(self)["attention"] = attention
        return self.backbone(
            weighted(graph, attention if self.score_edges else attention[source] * attention[target]), tap
        )

    def attend(self, graph: Graph) -> Tensor:
        """Between 0 and 1 for each edge, or without `score_edges` for each node."""
        assert graph.batch is not None
        x, graph_of = with_node_states(self.backbone, graph)[2], graph.batch
        if self.score_edges:
            x, graph_of = both_ends(x, graph), graph_of[graph.edge_index[0]]
        for layer in self.scorer[:-1]:
            x = _normalised_by_graph(layer(x), graph_of, graph.num_graphs).relu()
        logits = self.scorer[-1](x)[:, 0]
        attention = (logits + torch.rand_like(logits).logit(_MARGIN) if self.training else logits).sigmoid()
        return shared_by_directions(attention, graph) if self.score_edges else attention

    def parameter_groups(self) -> list[dict[str, Any]]:
        return [*self.backbone.parameter_groups(), {"params": list(self.scorer.parameters())}]


def _normalised_by_graph(x: Tensor, graph_of: Tensor, count: int) -> Tensor:
    def means(values: Tensor) -> Tensor:
        return values.new_zeros(count, values.shape[1]).index_add(0, graph_of, values) / sizes

    sizes = x.new_zeros(count).index_add(0, graph_of, x.new_ones(len(x))).clamp_min(1).unsqueeze(1)
    x = x - F.embedding(graph_of, means(x))
    return x * F.embedding(graph_of, (means(x.square()) + 1e-5).rsqrt())
