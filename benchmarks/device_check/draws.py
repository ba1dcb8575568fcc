"""The same random numbers on every device."""

from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten, tree_map_only


class HostDraws(TorchDispatchMode):
    """Inside, each of torch's random operations runs on the CPU, and its result moves to where it was asked for."""

    def __init__(self) -> None:
        super().__init__()
        self._twins: dict[int, tuple[torch.Generator, torch.Generator]] = {}

    def __torch_dispatch__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = dict(kwargs or {})
        if torch.Tag.nondeterministic_seeded not in function.tags:
            return function(*args, **kwargs)
        tensors = [leaf for leaf in tree_flatten((args, kwargs))[0] if isinstance(leaf, Tensor)]
        device = kwargs.get("device") or (tensors[0].device if tensors else "cpu")
        if kwargs.get("device"):
            kwargs["device"] = torch.device("cpu")
        if kwargs.get("generator") is not None:
            kwargs["generator"] = self._twin(kwargs["generator"])
        on_host, keywords = tree_map_only(Tensor, lambda tensor: tensor.to("cpu", copy=True), (args, kwargs))
        drawn = function(*on_host, **keywords)
        if function._schema.is_mutable:
            return kwargs["out"].resize_(drawn.shape).copy_(drawn) if "out" in kwargs else args[0].copy_(drawn)
        return tree_map_only(Tensor, lambda tensor: tensor.to(device), drawn)

    def _twin(self, generator: torch.Generator) -> torch.Generator:
        """A CPU generator with the same seed. The original is held, so that no other takes its address."""
        address = generator._cdata  # type: ignore[attr-defined]
        if address not in self._twins:
            self._twins[address] = generator, torch.Generator().manual_seed(generator.initial_seed())
        return self._twins[address][1]
