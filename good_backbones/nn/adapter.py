"""Make a backbone of a plain PyG module."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.nn import Linear, MessagePassing

from ..api.contracts import Backbone, NormFactory, Tap, no_tap
from ..api.graph import Graph
from ..errors import UsageError
from .norms import NoNorm


class PlainModule(Backbone):
    """Wraps a module whose `forward(x, edge_index)` gives logits, and taps it by forward hooks.

    Its hidden states are the outputs of its `MessagePassing` layers, less a last one that is as wide as the logits.
    If that leaves none, the input of its last linear layer stands in. `graph` is used once, to find them.
    """

    def __init__(self, module: nn.Module, graph: Graph, norm: NormFactory = NoNorm) -> None:
        super().__init__()
        self.module = module
        self.takes_weights = "edge_weight" in inspect.signature(module.forward).parameters
        self.caches_graph = any(getattr(layer, "cached", False) is True for layer in module.modules())
        self._first_edges = graph.edge_index if self.caches_graph else None
        self._convolutions = list(_outermost(module, (MessagePassing,)))
        self._linear: list[nn.Module] = []  # a list, so that the layer is not registered a second time
        self.hides_layers = False
        """It propagates in a way that hooks cannot see."""
        widths = self._probe(graph)
        if not widths and norm is not NoNorm:
            raise UsageError(f"{type(module).__name__} has no hidden state that a norm could be applied to.")
        self.norms = nn.ModuleList(norm(width) for width in widths)

    def forward(self, graph: Graph, tap: Tap = no_tap) -> tuple[Tensor, Tensor]:
        states: list[Tensor] = []

        def visit(state: Tensor) -> Tensor:
            if len(states) == len(self.norms):
                return state
            states.append(tap(self.norms[len(states)](state)))
            return states[-1].clone()  # the module may go on in place

        with ExitStack() as hooks:
            for layer in self._linear:
                hooks.enter_context(layer.register_forward_pre_hook(lambda _, inputs: (visit(inputs[0]), *inputs[1:])))
            for layer in [] if self._linear else self._convolutions:
                hooks.enter_context(layer.register_forward_hook(_on_output(visit)))
            logits = self._call(graph)
        return logits, states[-1] if states else logits

    def _call(self, graph: Graph) -> Tensor:
        name = type(self.module).__name__
        if self.caches_graph and graph.edge_index is not self._first_edges:
            raise UsageError(
                f"{name} has a layer with cached=True, which keeps the first graph it sees. This run shows it several "
                "(by sampling, edits or separate test graphs), so build it with cached=False."
            )
        weights = {"edge_weight": graph.edge_weight} if self.takes_weights and graph.edge_weight is not None else {}
        logits = self.module(graph.x, graph.edge_index, **weights)
        if not isinstance(logits, Tensor):
            raise UsageError(f"{name}.forward(x, edge_index) must return logits, not a {type(logits).__name__}.")
        return logits.unsqueeze(1) if logits.dim() == 1 else logits

    @torch.no_grad()
    def _probe(self, graph: Graph) -> list[int]:
        """The widths of the hidden states."""
        outputs: list[torch.Size] = []
        linear_inputs: list[tuple[nn.Module, torch.Size]] = []

        def note_output(state: Tensor) -> Tensor:
            outputs.append(state.shape)
            return state

        def note_input(layer: nn.Module, inputs: tuple[Any, ...]) -> None:
            linear_inputs.append((layer, inputs[0].shape))

        self.module.eval()
        with ExitStack() as hooks:
            for layer in _outermost(self.module, (MessagePassing, nn.Linear, Linear)):
                if isinstance(layer, MessagePassing):
                    hooks.enter_context(layer.register_forward_hook(_on_output(note_output)))
                else:
                    hooks.enter_context(layer.register_forward_pre_hook(note_input))
            logits = self._call(graph)
        if not outputs:
            self.hides_layers = not logits.equal(self._call(graph.with_edges(graph.edge_index[:, :0])))
        self.module.train()

        hidden = outputs[:-1] if outputs and outputs[-1] == logits.shape else outputs
        if not hidden and len(linear_inputs) > 1:
            last, shape = linear_inputs[-1]
            if sum(layer is last for layer, _ in linear_inputs) == 1:
                self._linear, hidden = [last], [shape]
        if any(len(shape) != 2 or shape[0] != graph.num_nodes for shape in hidden):
            self.hides_layers, self._linear, hidden = True, [], []
        return [shape[1] for shape in hidden]


def _outermost(module: nn.Module, types: tuple[type, ...]) -> Iterator[nn.Module]:
    found: dict[nn.Module, None] = {}
    if isinstance(module, types):
        found[module] = None
    else:
        for child in module.children():
            found.update(dict.fromkeys(_outermost(child, types)))
    return iter(found)


def _on_output(visit: Callable[[Tensor], Tensor]) -> Callable[..., Any]:
    """A forward hook for a layer that returns its state, or a tuple that starts with it."""

    def hook(_layer: nn.Module, _inputs: Any, output: Any) -> Any:
        return (visit(output[0]), *output[1:]) if isinstance(output, tuple) else visit(output)

    return hook
