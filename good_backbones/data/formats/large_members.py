"""Large features and edges as maps: of the user's file if it has their layout, and otherwise of a converted copy."""

import logging
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from ...api.mapped import Blocks, blocks, stays_on_disk
from ..cache import Arrays, derived
from .fields import whole_numbers
from .members import Member

log = logging.getLogger(__name__)


def mapped_parts(members: Mapping[str, Member], roles: Mapping[str, str], where: str) -> tuple[Arrays, set[str]]:
    """The maps, and the names of the members they stand for. What is malformed is left to the usual checks."""
    numeric = {name: one for name, one in members.items() if one.dtype.kind in "biuf"}
    named = {role: name for name, role in roles.items() if name in numeric}
    maps: Arrays = {}
    if (x := named.get("x")) and len(shape := numeric[x].shape) == 2:
        maps |= _mapped(x, [numeric[x]], shape, np.float32, where)
    if (edges := named.get("edge_index")) and len(shape := numeric[edges].shape) == 2 and 2 in shape:
        maps |= _mapped(edges, [numeric[edges]], shape[:: 1 if shape[0] == 2 else -1], np.int64, where)
    ends = [named[role] for role in ("edge_source", "edge_target") if role in named]
    if len(ends) == 2 and len(shape := numeric[ends[0]].shape) == 1 and shape == numeric[ends[1]].shape:
        maps |= (joined := _mapped("edge_index", [numeric[end] for end in ends], (2, *shape), np.int64, where))
        return maps, {*maps, *(ends if joined else ())}
    return maps, set(maps)


def _mapped(name: str, members: Sequence[Member], shape: tuple[int, ...], dtype: type, where: str) -> Arrays:
    def chunks() -> Iterator[np.ndarray]:
        for one in members:
            for chunk in blocks(one.mapped().T) if one.shape[::-1] == shape != one.shape else one.chunks():
                yield whole_numbers(chunk, "edge_index", where) if dtype is np.int64 else chunk

    def build() -> dict[str, Blocks]:
        log.info("Copying '%s' of %s to the cache, once: %.2g GB.", name, where, converted.nbytes / 1e9)
        return {name: converted}

    converted = Blocks(shape, np.dtype(dtype), chunks)
    if not stays_on_disk(converted.nbytes):
        return {}
    if members[0].shape == shape and members[0].is_ready(dtype):
        return {name: members[0].mapped()}
    return derived(list(dict.fromkeys(one.path for one in members)), ("converted", name, dtype.__name__), build)
