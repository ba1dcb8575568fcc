"""Call a plain module's `forward` with what its signature asks for."""

import inspect
from collections.abc import Callable
from types import MethodType
from typing import Any

from torch import Tensor, nn
from torch_geometric.data import Data
from torch_geometric.nn import MessagePassing

from ..api.graph import Graph
from ..errors import UsageError, explained, is_out_of_memory
from .signatures import possible_calls

_SEQUENCE_AGGREGATIONS = {
    *(f"{name}Aggregation" for name in ("LSTM", "GRU", "MLP", "LCM", "Sort", "SetTransformer", "PatchTransformer")),
    "GraphMultisetTransformer",
}
"""PyG's aggregations that need each node's edges next to each other. By name, since older releases lack some."""
_DENSE_REMEDY = (
    "Its second argument is edge_index [2, edges], not an adjacency matrix. To get one, start forward with "
    "adj = torch_geometric.utils.to_dense_adj(adj, max_num_nodes=len(x))[0].T, or use layers that take edge_index."
)


class Caller:
    """A module's arguments, each under its name, with the part of a graph that it gets."""

    def __init__(self, module: nn.Module) -> None:
        self._module, self._name = module, type(module).__name__
        (self._roles, self._positional), *self._untried = possible_calls(module)
        self._sorts_by = _row_to_sort_by(module)
        self._has_run: set[tuple[bool, int, bool]] = set()

    @property
    def takes_edges(self) -> bool:
        return bool({"edge_index", "data"} & set(self._roles.values()))

    @property
    def takes_weights(self) -> bool:
        return bool({"weights", "weights if any", "attributes", "data"} & set(self._roles.values()))

    @property
    def has_choices(self) -> bool:
        return bool(self._untried)

    def __call__(self, graph: Graph) -> Tensor:
        """The first pass settles which of the possible calls the module takes."""
        errors = []
        for call in [(self._roles, self._positional), *self._untried]:
            self._roles, self._positional = call
            try:
                logits, self._untried = self._call(graph), []
                return logits
            except UsageError as error:
                errors.append((error, call))
        first, (self._roles, self._positional) = errors[0]
        raise first

    def _call(self, graph: Graph) -> Tensor:
        if (row := self._sorts_by) is not None:
            graph = graph.keep_edges(graph.cached(("edge order", row), lambda: _order(graph, row)))
        parts = [(name, _PARTS[role](graph)) for name, role in self._roles.items()]
        given = {name: value for name, value in parts if value is not None}
        by_position = [value for _, value in parts[: self._positional]]
        while by_position and by_position[-1] is None:
            by_position.pop()
        held = (graph.x, graph.edge_index, graph.edge_weight, graph.edge_attr)
        versions = [(tensor, tensor._version) for tensor in held if tensor is not None]
        case = (self._module.training, graph.num_nodes, not graph.num_edges)
        try:
            logits = self._module(
                *by_position, **{name: given[name] for name, _ in parts[self._positional :] if name in given}
            )
        except Exception as error:
            # What fails on a kind of input that worked before is a failed run, and not a module that does not fit.
            if case in self._has_run or isinstance(error, UsageError) or is_out_of_memory(error):
                raise
            raise UsageError(f"{self._name} fails: {explained(error)}\n{self._advice(given, graph)}") from error
        self._has_run.add(case)
        if any(tensor._version != version for tensor, version in versions):
            raise UsageError(f"{self._name} changes its input in place, which would alter the data set at every step.")
        if not isinstance(logits, Tensor):
            raise UsageError(
                f"{self._name}.forward must return logits, not a {type(logits).__name__}. Return them alone: its "
                "hidden states are found without that."
            )
        if logits.dim() == 3:  # PyG's dense layers give a batch of one graph
            return logits.squeeze(0)
        return logits.unsqueeze(1) if logits.dim() == 1 else logits

    def _advice(self, given: dict[str, Any], graph: Graph) -> str:
        shown = (f"{name} {list(one.shape) if isinstance(one, Tensor) else f'= {one}'}" for name, one in given.items())
        call = f"Its forward got {', '.join(shown)}."
        if self._has_run and not graph.num_edges:
            return f"{call} It cannot run without edges. Use other layers, or a method and a graph that keep some."
        if "data" in self._roles.values():
            return f"{call} That holds no labels, masks or other fields."
        has_dense_layers = any(type(layer).__name__.startswith("Dense") for layer in self._module.modules())
        if (
            not self._has_run
            and self.takes_edges
            and (has_dense_layers or self._roles.get("edge_index") != "edge_index")
        ):
            return f"{call} {_DENSE_REMEDY}"
        widths = "in_channels, out_channels and edge_dim" if graph.edge_dim else "in_channels and out_channels"
        return f"{call} Take the widths from the arguments {widths}, and the rest from that input."


def uncompiled(module: nn.Module) -> nn.Module:
    """The same network without `torch.compile`, inside which hooks do not see its layers."""
    for part in module.modules():
        vars(part).pop("_compiled_call_impl", None)
        if "_orig_mod" in part._modules:  # the wrapper stays, for the names of the weights
            part.forward = part.get_submodule("_orig_mod").__call__
        elif (forward := getattr(part.forward, "_torchdynamo_orig_callable", None)) is not None:
            part.forward = MethodType(forward, part) if inspect.ismethod(part.forward) else forward
    return getattr(module, "_orig_mod", module)


def _row_to_sort_by(module: nn.Module) -> int | None:
    """Other modules get the edges as they are, since their order decides the rounding."""
    for layer in module.modules():
        kinds = {kind.__name__ for part in layer.modules() for kind in type(part).__mro__}
        if isinstance(layer, MessagePassing) and kinds & _SEQUENCE_AGGREGATIONS:
            return int(layer.flow == "source_to_target")
    return None


def _order(graph: Graph, row: int) -> Tensor:
    return graph.edge_index[row].sort(stable=True).indices


def _weights(graph: Graph) -> Tensor:
    return graph.x.new_ones(graph.num_edges) if graph.edge_weight is None else graph.edge_weight


def _attributes(graph: Graph) -> Tensor:
    """Without edge features, the weights stand in."""
    return _weights(graph).unsqueeze(1) if graph.edge_attr is None else graph.edge_attr


def _data(graph: Graph) -> Data:
    attr = None if graph.edge_weight is None and graph.edge_attr is None else _attributes(graph)
    whole = {} if graph.batch is None else {"batch": graph.batch, "num_graphs": graph.num_graphs}
    return Data(graph.x, graph.edge_index, attr, edge_weight=graph.edge_weight, **whole)


_PARTS: dict[str, Callable[[Graph], Any]] = {
    "x": lambda graph: graph.x,
    "edge_index": lambda graph: graph.edge_index,
    "weights if any": lambda graph: graph.edge_weight,
    "weights": _weights,
    "attributes if any": lambda graph: graph.edge_attr,
    "attributes": _attributes,
    "batch if any": lambda graph: graph.batch,
    "batch": lambda graph: graph.edge_index.new_zeros(graph.num_nodes) if graph.batch is None else graph.batch,
    "data": _data,
}
