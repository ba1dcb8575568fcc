"""Nearest neighbours in nearly linear time: exact for a few thousand rows, and from random projection trees beyond."""

from collections.abc import Iterator

import torch
from torch import Tensor

LEAF_ROWS = 8192
TREES = 4
_BLOCK_ROWS = 512


def nearest_rows(x: Tensor, count: int) -> Tensor:
    """`[rows, count]`: for each row, the other rows with the largest dot products."""
    rows = torch.arange(len(x), device=x.device)
    best, similarities = rows.unsqueeze(1).repeat(1, count), x.new_full((len(x), count), -torch.inf)
    leaf_rows = max(LEAF_ROWS, 2 * count + 2)
    for _ in range(1 if len(x) <= leaf_rows else TREES):
        for leaf in _leaves(x, rows, leaf_rows):
            candidates = x[leaf].T
            for block in leaf.split(_BLOCK_ROWS):
                near = (x[block] @ candidates).topk(count + 1, dim=1)
                found = leaf[near.indices]
                known = (found == block.unsqueeze(1)) | (found.unsqueeze(2) == best[block].unsqueeze(1)).any(dim=2)
                kept = torch.cat([similarities[block], near.values.masked_fill(known, -torch.inf)], dim=1).topk(count)
                similarities[block] = kept.values
                best[block] = torch.cat([best[block], found], dim=1).gather(1, kept.indices)
    return best


def _leaves(x: Tensor, rows: Tensor, size: int) -> Iterator[Tensor]:
    """Halves along the line between two random rows, again and again."""
    if len(rows) <= size:
        yield rows
        return
    first, second = x[rows[torch.randint(len(rows), (2,), device=x.device)]]
    for half in rows[(x[rows] @ (first - second)).argsort()].chunk(2):
        yield from _leaves(x, half, size)
