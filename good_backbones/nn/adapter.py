"""Make a backbone of a plain PyG module."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, Literal, get_args

import torch
from torch import Tensor, nn
from torch_geometric.nn import Linear, MessagePassing

from ..api.contracts import Backbone, NormFactory, Tap, no_tap
from ..api.graph import Graph
from ..errors import UsageError
from .calling import Caller
from .k_hop import KHop
from .norms import NoNorm

Place = Literal["layer", "hop", "linear"]
"""The output of a `MessagePassing` layer, that of one `propagate` inside it, or the input of a linear layer."""
Visit = Callable[[Place, nn.Module, Tensor], Tensor]


@dataclass(frozen=True, eq=False)
class _Site:
    """A state that the hooks see during one pass."""

    place: Place
    layer: nn.Module
    shape: torch.Size


class PlainModule(Backbone):
    """Wraps a module whose `forward` gives logits, and taps it by forward hooks.

    Its hidden states are the outputs of its `MessagePassing` layers, less a last one that gives the logits. If that
    leaves none, the input of its last linear layer stands in. A layer that propagates several times, as APPNP does, is
    also tapped between its hops, which get no norm. `graph` is used once, to find all these.
    """

    def __init__(self, module: nn.Module, graph: Graph, norm: NormFactory = NoNorm) -> None:
        super().__init__()
        self.module = module
        self._caller = Caller(module)
        self.caches_graph = any(getattr(layer, "cached", False) is True for layer in module.modules())
        self._first_edges = graph.edge_index if self.caches_graph else None
        self._layers = _outermost(module, (MessagePassing, nn.Linear, Linear))
        self.hides_layers = False
        """It propagates in a way that hooks cannot see."""
        try:
            self._sites = self._probe(tried := graph if self.caches_graph else graph.excerpt)
        except UsageError:  # a module with a weight for each node fits its own graph only
            if graph.excerpt is graph:
                raise
            self._sites = self._probe(tried := graph)
        self._hidden, self._hops = self._choose_sites(tried.num_nodes)
        if not self._hidden and norm is not NoNorm:
            raise UsageError(f"{self._name} has no hidden state that a norm could be applied to.")
        self.norms = nn.ModuleList(norm(site.shape[1]) for site in self._hidden)
        self.needs_own_graph = self.caches_graph or tried is not graph.excerpt

    def forward(self, graph: Graph, tap: Tap = no_tap) -> tuple[Tensor, Tensor]:
        # Counted for each layer apart, so that a layer that is skipped at random does not shift the others.
        expected: dict[tuple[Place, nn.Module], list[_Site]] = {}
        for site in self._sites:
            expected.setdefault((site.place, site.layer), []).append(site)
        states: list[Tensor] = []
        read_outs: list[Tensor] = []

        def visit(place: Place, layer: nn.Module, state: Tensor) -> Tensor:
            if place == "linear" and state.dim() == 2 and len(state) == graph.num_graphs and graph.batch is not None:
                read_outs.append(state)
            site = expected[place, layer].pop(0) if expected.get((place, layer)) else None
            if site in self._hidden:
                state = tap(self.norms[self._hidden.index(site)](state))
                states.append(state)
            elif site in self._hops and tap is not no_tap:
                state = tap(state)
            else:
                return state
            return state.clone()  # the module may go on in place

        with self._hooked(visit):
            logits = self._call(graph)
        if graph.batch is not None and len(logits) == graph.num_graphs:  # it has pooled the nodes itself
            states = read_outs or [graph.pooled(state) for state in states[-1:]]
        return logits, states[-1] if states else logits

    def logits_in_pieces(self, graph: Graph) -> Tensor:
        if self.needs_own_graph:
            return self(graph)[0]
        return self.k_hop.logits(lambda piece: self(piece)[0], graph)

    @property
    def takes_edges(self) -> bool:
        return self._caller.takes_edges

    @property
    def takes_weights(self) -> bool:
        return self._caller.takes_weights

    @property
    def without_adapter(self) -> nn.Module:
        """The module itself, unless norms were added to it."""
        return self.module if all(isinstance(norm, NoNorm) for norm in self.norms) else self

    @property
    def _name(self) -> str:
        return type(self.module).__name__

    def _call(self, graph: Graph) -> Tensor:
        if self.caches_graph and graph.edge_index is not self._first_edges:
            raise UsageError(
                f"{self._name} has a layer with cached=True, which keeps the first graph it sees. This run shows it "
                "several (by sampling, edits, Mixup or separate test graphs), so build it with cached=False."
            )
        return self._caller(graph)

    @contextmanager
    def _hooked(self, visit: Visit) -> Iterator[None]:
        def on_output(place: Place, layer: nn.Module, _inputs: Any, output: Any) -> Any:
            return _visit_first(partial(visit, place, layer), output)

        def on_input(layer: nn.Module, inputs: tuple[Any, ...]) -> Any:
            return _visit_first(partial(visit, "linear", layer), inputs)

        with ExitStack() as hooks:
            for layer in self._layers:
                if isinstance(layer, MessagePassing):
                    hooks.enter_context(layer.register_propagate_forward_hook(partial(on_output, "hop")))
                    hooks.enter_context(layer.register_forward_hook(partial(on_output, "layer")))
                else:
                    hooks.enter_context(layer.register_forward_pre_hook(on_input))
            yield

    @torch.no_grad()
    def _probe(self, graph: Graph) -> list[_Site]:
        """Every state that the hooks see in one pass, in order, less an output layer's."""
        sites = []

        def note(place: Place, layer: nn.Module, state: Tensor) -> Tensor:
            sites.append(_Site(place, layer, state.shape))
            return state

        self.module.eval()
        if self._caller.has_choices:
            self._call(graph)  # the hooks must not see a call that fails halfway
        with self._hooked(note):
            logits = self._call(graph)
        if all(site.place == "linear" for site in sites) and not self.caches_graph:
            self.hides_layers = not logits.equal(self._call(graph.with_edges(graph.edge_index[:, :0])))
        if logits.shape[1:] == (1,) and not logits.any():
            self._refuse_constant_logit(graph)
        self.module.train()
        hops = [site.shape[1:].numel() for site in sites if site.place == "hop"]
        self.k_hop = KHop(self._name, len(hops), max([logits.shape[-1], *hops]), self.takes_weights)
        last = sites[-1] if sites else None
        gives_logits = last is not None and last.place == "layer" and last.shape == logits.shape
        # A layer's last hop ends in that layer's output, which is tapped itself.
        last_hops = [hop for hop, end in pairwise(sites) if (hop.place, end.place) == ("hop", "layer")]
        return [site for site in sites[: -1 if gives_logits else None] if site not in last_hops]

    def _choose_sites(self, num_nodes: int) -> tuple[list[_Site], list[_Site]]:
        """The hidden states, and the hops between them."""
        hidden, hops, linear = ([site for site in self._sites if site.place == place] for place in get_args(Place))
        if not hidden and len(linear) > 1:
            hidden = linear[-1:]
        by_node = [site for site in hidden + hops if len(site.shape) == 2 and site.shape[0] == num_nodes]
        if len(by_node) < len(hidden + hops):
            self.hides_layers = True
        return [site for site in hidden if site in by_node], [site for site in hops if site in by_node]

    @torch.enable_grad()
    def _refuse_constant_logit(self, graph: Graph) -> None:
        """A last layer that starts at zero gives zeros too, but it has a gradient."""
        trained = [parameter for parameter in self.module.parameters() if parameter.requires_grad]
        total = self._call(graph).sum()
        gradients = torch.autograd.grad(total, trained, allow_unused=True) if total.requires_grad else ()
        if not any(gradient is not None and gradient.any() for gradient in gradients):
            raise UsageError(f"{self._name}'s one logit is always 0. Remove its last log_softmax or activation.")


def _outermost(module: nn.Module, types: tuple[type, ...]) -> list[nn.Module]:
    if isinstance(module, types):
        return [module]
    return list(dict.fromkeys(found for child in module.children() for found in _outermost(child, types)))


def _visit_first(visit: Callable[[Tensor], Tensor], value: Any) -> Any:
    """For a state, or a tuple that starts with one."""
    if isinstance(value, tuple) and value and isinstance(value[0], Tensor):
        return visit(value[0]), *value[1:]
    return visit(value) if isinstance(value, Tensor) else value
