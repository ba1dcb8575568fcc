"""Keep what is derived from a tensor for as long as that tensor stays the same."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from torch import Tensor

T = TypeVar("T")


def version_of(tensor: Tensor | None) -> int:
    """A number that changes when the tensor is written in place."""
    return 0 if tensor is None or tensor.is_inference() else tensor._version


def derived(cache: dict[Any, Any], key: Hashable, derive: Callable[[], T], *sources: Tensor | None) -> T:
    """`derive()`, kept in `cache` until one of `sources` changes."""
    for source in sources:
        if source is not None and source.requires_grad and (source if source._base is None else source._base).is_leaf:
            return derive()  # a parameter: fused optimisers and `.data` update it without counting a version
    if cache.get(("version", key)) != (version := sum(map(version_of, sources))):
        cache[key] = derive()
        cache["version", key] = version
    return cache[key]
