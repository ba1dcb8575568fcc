"""Score a few nodes without a pass over their graph: how far a model reaches, and what stands in for the rest."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from typing import Any

import torch
from torch import Tensor

from ..api.contracts import Output
from ..api.dataset import Dataset, NodeData
from ..api.graph import Graph
from ..api.inference import Predictor
from ..api.learner import Learner
from ..data.linking import KNOWN_NODES, PLACES
from ..errors import UsageError
from ..evaluation.subsets import to_graph
from ..nn.k_hop import ring_of
from ..nn.model import Model
from ..ops import ALL_NEIGHBOURS
from .graphs import RunData
from .members import Member
from .policy import Policy, suits
from .weighted import WeightedMembers

log = logging.getLogger(__name__)

_MOST_HOPS = 16
_TRIED_NODES = 8


@dataclass
class LocalScoring:
    members: WeightedMembers
    policy: Policy | None
    data: RunData
    on_any_graph: Callable[[Callable[[Graph], Any]], Any]
    uses_stored_states: bool = False
    _states: tuple[NodeData | None, dict[Member, "StoredStates"]] = field(
        default_factory=lambda: (None, {}), init=False
    )

    @property
    def reach(self) -> int | None:
        """Of the members that have a weight."""
        each = [
            self._restored[one][1]
            for one, weight in zip(self.members.each, self.members.weights, strict=True)
            if weight
        ]
        return None if None in each else max(one or 0 for one in each)

    def hops(self, nodes: int, further: Callable[[int], int], is_exact: bool = False) -> int | None:
        """How much of the known graph so many linked nodes need. None is all of it."""
        if self._may_adapt(nodes) or self.reach is None:
            if self.uses_stored_states and not is_exact:
                log.warning("The stored states are not used: here the model may adapt, or depends on the whole graph.")
            return None
        return 1 if self.uses_stored_states and not is_exact else self.reach + further(nodes)

    def predictors(self, data: Dataset) -> dict[Member, Predictor]:
        """For linked nodes, the members as they were restored once."""
        if (
            PLACES not in data.info
            or self._may_adapt(data.graphs[0].num_nodes - data.info[KNOWN_NODES])
            or self.reach is None
        ):
            return {}
        ready = {member: predictor for member, (predictor, _) in self._restored.items()}
        for member, stored in self._stored().items() if self.uses_stored_states else ():
            rows = torch.from_numpy(data.info[PLACES][: data.info[KNOWN_NODES]]).to(stored.device)
            ready[member] = OnStoredStates(stored, rows)
        return ready

    def _may_adapt(self, nodes: int) -> bool:
        if not self.policy:
            return bool(self.members.leading.config.adaptations)
        adapting = self.policy.adapting
        return (
            nodes >= adapting.fewest_nodes
            and self.members.leading.task.has_classes
            and suits(adapting.features, self.data.source)
        )

    @cached_property
    def _restored(self) -> dict[Member, tuple[Predictor, int | None]]:
        def restore(graph: Graph) -> dict[Member, tuple[Predictor, int | None]]:
            each = {member: member.restored(graph) for member in self.members.each}
            return {member: (one, hops_of(one, graph)) for member, one in each.items()}

        return self.on_any_graph(restore)

    def _stored(self) -> dict[Member, "StoredStates"]:
        """They are computed anew once the known graph has grown."""
        if self._states[0] is not (known := self.data.known().graph):
            networks = {member: one for member, (one, _) in self._restored.items() if isinstance(one, Model)}
            if not networks or any(getattr(one.backbone, "hides_layers", False) for one in networks.values()):
                raise UsageError("stored_states needs a network that shows its hidden states. Leave it out.")
            graph = to_graph(known, next(next(iter(networks.values())).parameters()).device)
            self._states = known, {member: StoredStates(one, graph) for member, one in networks.items()}
        return self._states[1]


def hops_of(predictor: Predictor, like: Graph) -> int | None:
    """How far away a node can be and still count, by its features or its degree. None if any node may.

    A NaN shows how far a message travels along a path. That is then checked on neighbourhoods of an uneven graph.
    """
    if isinstance(predictor, Learner):
        return predictor.hops
    ring, nodes = ring_of(like, _MOST_HOPS), torch.arange(_MOST_HOPS + 2, device=like.device)
    x, steps = ring.x[nodes].index_fill(0, nodes[:1], torch.nan), torch.stack([nodes[:-1], nodes[1:]])
    edges = torch.cat([steps, steps.flip(0)], dim=1)
    path = Graph(x, edges, None, None if ring.edge_attr is None else ring.edge_attr[: edges.shape[1]])
    try:
        hops = int((predictor.evaluate_logits(path).isnan().any(dim=1) * nodes).max())
        whole = predictor.evaluate_logits(ring)
        for node in torch.linspace(0, ring.num_nodes - 1, _TRIED_NODES).long().split(1):
            piece = ring.around(node, [ALL_NEIGHBOURS] * (hops + 1), keep_degrees=False)
            assert piece is not None
            if not (predictor.evaluate_logits(piece)[0] - whole[node]).abs().max() <= 1e-5 * whole.abs().max():
                return None
    except Exception:  # a plugin that cannot be tried so gets the whole graph
        return None
    return hops if hops <= _MOST_HOPS else None


class StoredStates:
    """A network's hidden states of every known node, from one pass."""

    def __init__(self, model: Model, known: Graph) -> None:
        self.model, self.states, self.device = model, list[Tensor](), known.device
        with model._evaluating():
            model.backbone(known, self._keep)

    def _keep(self, state: Tensor) -> Tensor:
        self.states.append(state.clone())
        return state


class OnStoredStates(Predictor):
    """For a graph whose first nodes are these `rows` of the known one. They do not hear from the others."""

    differentiable = False

    def __init__(self, stored: StoredStates, rows: Tensor) -> None:
        super().__init__(stored.model)
        self.model, self.states, self.rows = stored.model, stored.states, rows

    def forward(self, graph: Graph) -> Output:
        layers = count()

        def tap(state: Tensor) -> Tensor:
            return torch.cat([self.states[next(layers)][self.rows], state[len(self.rows) :]])

        return Output(*self.model.backbone(graph, tap)[:2])
