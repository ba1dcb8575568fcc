"""A backbone together with its regularizers: the one place where they meet an algorithm."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from ..api.contracts import Backbone, Branches, Output, Regularizer, Trainable, no_tap
from ..api.graph import Graph
from ..errors import UsageError
from .norms import statistics_from

Penalties = dict[str, Tensor]


class Model(Trainable):
    """The `Run` that algorithms are given."""

    def __init__(self, backbone: Backbone, regularizers: Mapping[str, Regularizer] | None = None) -> None:
        super().__init__()
        self.backbone = backbone
        self.regularizers = nn.ModuleDict(regularizers)
        self._collected: list[Penalties] = []

    def forward(self, graph: Graph, branches: Branches | None = None) -> Output:
        output, penalties = self._pass(graph, branches)
        self._collect(penalties)
        return output

    def recomputed(self, graph: Graph, reduce: Callable[[Output], Tensor]) -> Tensor:
        passes = 0

        def reduced() -> tuple[Tensor, Penalties]:
            nonlocal passes
            passes += 1
            with _buffers_restored(self) if passes > 1 else nullcontext():
                # A new graph each time, so that its sparse forms are not held between the two passes either.
                output, penalties = self._pass(graph.with_edges(graph.edge_index, graph.edge_weight), None)
                return reduce(output), penalties

        # The argument tells `checkpoint` which device's random state to replay.
        result, penalties = checkpoint(lambda _: reduced(), graph.edge_index, use_reentrant=False)
        self._collect(penalties)
        return result

    def evaluate(self, graph: Graph, branches: Branches | None = None) -> Output:
        with self._evaluating():
            return self._call_backbone(graph, branches, record=False)[0]

    def hidden_states(self, graph: Graph) -> tuple[Output, list[Tensor]]:
        """An evaluation pass, with the states that regularizers see."""
        with self._evaluating():
            return self._call_backbone(graph, None, record=True)

    def take_penalties(self) -> Penalties:
        """Each regularizer's penalty, averaged over the passes since the last time."""
        passes, self._collected = self._collected, []
        return {name: torch.stack([one[name] for one in passes]).mean() for name in (passes[0] if passes else ())}

    def parameter_groups(self) -> list[dict[str, Any]]:
        return [group for part in (self.backbone, *self._regularizers.values()) for group in part.parameter_groups()]

    @property
    def _regularizers(self) -> Mapping[str, Regularizer]:
        return self.regularizers  # type: ignore[return-value]

    def _collect(self, penalties: Penalties) -> None:
        if penalties:
            self._collected.append(penalties)

    def _pass(self, graph: Graph, branches: Branches | None) -> tuple[Output, Penalties]:
        active = self._regularizers if self.training else {}
        for regularizer in active.values():
            graph = regularizer.edit(graph)
        penalising = {name: one for name, one in active.items() if one.has_penalty and torch.is_grad_enabled()}
        output, layers = self._call_backbone(graph, branches, record=bool(penalising))
        return output, {name: regularizer.penalty(layers, graph) for name, regularizer in penalising.items()}

    def _call_backbone(self, graph: Graph, branches: Branches | None, record: bool) -> tuple[Output, list[Tensor]]:
        states = []

        def tap(state: Tensor) -> Tensor:
            state = state if branches is None else branches.rewrite(state)
            if record:
                states.append(state)
            return state

        if branches is None:
            output = _as_output(self.backbone(graph, tap if record else no_tap))
        elif getattr(self.backbone, "hides_layers", False):
            raise UsageError(
                "This algorithm rewrites the state after each layer, and this module propagates outside PyG's "
                "MessagePassing layers, where that cannot be done. Write it as a good_backbones.Backbone."
            )
        else:
            with statistics_from(self.backbone, graph.num_nodes):
                output = _as_output(self.backbone(branches.extend(graph), tap))
        hidden = [state for state in states if state is not output.logits]
        return output, hidden if branches is None else [state[: graph.num_nodes] for state in hidden]

    @contextmanager
    def _evaluating(self) -> Iterator[None]:
        was_training = self.training
        self.eval()
        try:
            with torch.no_grad():
                yield
        finally:
            self.train(was_training)


def _as_output(returned: Any) -> Output:
    if not (isinstance(returned, tuple) and len(returned) == 2):
        raise UsageError(f"A Backbone's forward must return (logits, features), not a {type(returned).__name__}.")
    return Output(*returned)


@contextmanager
def _buffers_restored(module: nn.Module) -> Iterator[None]:
    """A repeated pass must not update batch norm's running statistics again."""
    saved = [(buffer, buffer.clone()) for buffer in module.buffers()]
    try:
        yield
    finally:
        for buffer, value in saved:
            buffer.data.copy_(value)
