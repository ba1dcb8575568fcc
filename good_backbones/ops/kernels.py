"""The CPU kernels of the operations.

No sum depends on how the work is shared out, so results are the same for any number of threads.
"""

import numpy as np
from numba import prange

from .compiling import Array, parallel, serial, split_mix, use_threads  # noqa: F401

BLOCK = 256
"""Rows per partial sum of a column."""


@serial
def stable_order(keys: Array, starts: Array, order: Array) -> None:
    """Counting sort. `starts` comes zeroed, one longer than the range of the keys, and ends as each key's start."""
    for key in keys:
        starts[key + 1] += 1
    for key in range(1, len(starts)):
        starts[key] += starts[key - 1]
    cursor = starts.copy()
    for position in range(len(keys)):
        order[cursor[keys[position]]] = position
        cursor[keys[position]] += 1


@serial
def _product_row(first: int, last: int, col: Array, values: Array, x: Array, out: Array) -> None:
    heads, width = out.shape
    out[:] = 0
    entry = first
    while entry + 4 <= last:  # four rows at a time: their loads overlap, and `out` is touched less often
        c0, c1, c2, c3 = col[entry], col[entry + 1], col[entry + 2], col[entry + 3]
        for h in range(heads):
            v0, v1, v2, v3 = values[entry, h], values[entry + 1, h], values[entry + 2, h], values[entry + 3, h]
            for f in range(width):
                out[h, f] += v0 * x[c0, h, f] + v1 * x[c1, h, f] + v2 * x[c2, h, f] + v3 * x[c3, h, f]
        entry += 4
    while entry < last:
        c0 = col[entry]
        for h in range(heads):
            v0 = values[entry, h]
            for f in range(width):
                out[h, f] += v0 * x[c0, h, f]
        entry += 1


@parallel
def sparse_product(bounds: Array, rowptr: Array, col: Array, values: Array, x: Array, out: Array) -> None:
    for part in prange(len(bounds) - 1):
        for row in range(bounds[part], bounds[part + 1]):
            _product_row(rowptr[row], rowptr[row + 1], col, values, x, out[row])


@serial
def _sampled_row(first: int, last: int, col: Array, left: Array, right: Array, out: Array) -> None:
    heads, width = left.shape
    zero = left.dtype.type(0)
    for entry in range(first, last, 4):
        e1, e2, e3 = min(entry + 1, last - 1), min(entry + 2, last - 1), min(entry + 3, last - 1)
        c0, c1, c2, c3 = col[entry], col[e1], col[e2], col[e3]
        for h in range(heads):
            s0 = s1 = s2 = s3 = zero
            for f in range(width):
                value = left[h, f]
                s0 += value * right[c0, h, f]
                s1 += value * right[c1, h, f]
                s2 += value * right[c2, h, f]
                s3 += value * right[c3, h, f]
            out[e3, h], out[e2, h], out[e1, h], out[entry, h] = s3, s2, s1, s0


@parallel
def sampled_product(bounds: Array, rowptr: Array, col: Array, left: Array, right: Array, out: Array) -> None:
    for part in prange(len(bounds) - 1):
        for row in range(bounds[part], bounds[part + 1]):
            _sampled_row(rowptr[row], rowptr[row + 1], col, left[row], right, out)


@parallel
def edge_scores(
    bounds: Array, rowptr: Array, col: Array, source: Array, target: Array, slope: float, out: Array
) -> None:
    """Less the largest of each row, ready for `exp`."""
    for part in prange(len(bounds) - 1):
        for row in range(bounds[part], bounds[part + 1]):
            first, last = np.uint64(rowptr[row]), np.uint64(rowptr[row + 1])  # unsigned: no check for wrapping around
            for h in range(out.shape[1]):
                own, largest = target[row, h], out.dtype.type(-np.inf)
                for entry in range(first, last):
                    score = source[np.uint32(col[entry]), h] + own
                    score = max(score, score * slope)
                    out[entry, h] = score
                    largest = max(largest, score)
                for entry in range(first, last):
                    out[entry, h] -= largest


@parallel
def normalise_rows(bounds: Array, rowptr: Array, out: Array) -> None:
    for part in prange(len(bounds) - 1):
        for row in range(bounds[part], bounds[part + 1]):
            first, last = np.uint64(rowptr[row]), np.uint64(rowptr[row + 1])
            for h in range(out.shape[1]):
                total = out.dtype.type(0)
                for entry in range(first, last):
                    total += out[entry, h]
                share = out.dtype.type(1) / total
                for entry in range(first, last):
                    out[entry, h] *= share


@parallel
def edge_softmax_backward(
    rowptr: Array,
    col: Array,
    source: Array,
    target: Array,
    slope: float,
    attention: Array,
    grad: Array,
    grad_source: Array,
    grad_target: Array,
) -> None:
    """The two gradients are `[heads, nodes]` and come zeroed. A head has one thread, so that no two write one cell."""
    for h in prange(grad.shape[1]):
        one = grad.dtype.type(1)
        for row in range(len(rowptr) - 1):
            expected = total = grad.dtype.type(0)
            for entry in range(rowptr[row], rowptr[row + 1]):
                expected += attention[entry, h] * grad[entry, h]
            for entry in range(rowptr[row], rowptr[row + 1]):
                steepness = one if source[col[entry], h] + target[row, h] > 0 else slope
                change = attention[entry, h] * (grad[entry, h] - expected) * steepness
                grad_source[h, col[entry]] += change
                total += change
            grad_target[h, row] = total


@parallel
def column_sums(x: Array, centre: Array, sums: Array) -> None:
    """Per block of rows, the sums of d and d², where d is the difference from `centre`: that keeps precision."""
    for block in prange(len(sums)):
        for row in range(block * BLOCK, min((block + 1) * BLOCK, len(x))):
            for f in range(x.shape[1]):
                difference = x[row, f] - centre[f]
                sums[block, 0, f] += difference
                sums[block, 1, f] += difference * difference


@serial
def _row_key(seed: int, row: int) -> np.uint32:
    """Dropout's mask is a hash of seed, row and column, so the backward pass can make it again."""
    return np.uint32(split_mix(seed, row) >> np.uint64(32))


@serial
def _is_kept(key: np.uint32, column: int, threshold: np.uint32) -> np.bool_:
    bits = np.uint32(key + np.uint32(np.uint32(column) * np.uint32(0x9E3779B9)))
    bits = np.uint32(np.uint32(bits ^ (bits >> np.uint32(16))) * np.uint32(0x7FEB352D))
    bits = np.uint32(np.uint32(bits ^ (bits >> np.uint32(15))) * np.uint32(0x846CA68B))
    return bits >= threshold


@serial
def _gate(y: float, lowest: float, kept: np.bool_, gain: float) -> float:
    """The factor that ReLU and dropout put on `y`. It is applied as a product, so NaN stays NaN."""
    return gain if kept & ((y > lowest) | (lowest < 0)) else gain - gain


@parallel
def activate(x: Array, affine: Array, lowest: float, seed: int, threshold: np.uint32, gain: float, out: Array) -> None:
    """`affine` holds centre, scale and shift. `lowest` is 0 for ReLU and -inf without."""
    for row in prange(len(x)):
        key = _row_key(seed, row)
        for f in range(x.shape[1]):
            y = (x[row, f] - affine[0, f]) * affine[1, f] + affine[2, f]
            out[row, f] = (lowest if y < lowest else y) * _gate(y, lowest, _is_kept(key, f, threshold), gain)


@parallel
def activate_backward(
    x: Array,
    affine: Array,
    lowest: float,
    seed: int,
    threshold: np.uint32,
    gain: float,
    grad: Array,
    out: Array,
    sums: Array,
) -> None:
    """The gradient at the affine map's output, and per block its sums, plain and weighted by the centred input."""
    for block in prange(len(sums)):
        for row in range(block * BLOCK, min((block + 1) * BLOCK, len(x))):
            key = _row_key(seed, row)
            for f in range(x.shape[1]):
                y = (x[row, f] - affine[0, f]) * affine[1, f] + affine[2, f]
                out[row, f] = grad[row, f] * _gate(y, lowest, _is_kept(key, f, threshold), gain)
            for f in range(x.shape[1]):
                sums[block, 0, f] += out[row, f]
                sums[block, 1, f] += out[row, f] * (x[row, f] - affine[0, f])


@parallel
def batch_norm_backward(x: Array, affine: Array, correction: Array, statistics_rows: int, grad: Array) -> None:
    """Finish `grad` in place. Only the rows that gave the statistics get the correction for them."""
    for row in prange(len(x)):
        share = x.dtype.type(row < statistics_rows)
        for f in range(x.shape[1]):
            through_statistics = correction[0, f] + correction[1, f] * (x[row, f] - affine[0, f])
            grad[row, f] = (grad[row, f] - share * through_statistics) * affine[1, f]


@serial
def _embedded(state: Array, attr: Array, table: Array, out: Array) -> None:
    """`state + attr @ table`. Most of an edge's features are zero, since they are one-hot."""
    for f in range(len(out)):
        out[f] = state[f]
    for k in range(len(attr)):
        value = attr[k]
        if value != 0:
            for f in range(len(out)):
                out[f] += value * table[k, f]


@serial
def edge_message_sum(x: Array, table: Array, weight: Array, edges: Array, attr: Array, out: Array) -> None:
    """Add the messages to `out`."""
    message, zero = np.empty(x.shape[1], x.dtype), x.dtype.type(0)
    for edge in range(len(weight)):
        _embedded(x[edges[0, edge]], attr[edge], table, message)
        row, share = out[edges[1, edge]], weight[edge]
        for f in range(len(message)):
            row[f] += share * (zero if message[f] < zero else message[f])


@serial
def edge_message_sum_backward(
    x: Array,
    table: Array,
    weight: Array,
    edges: Array,
    attr: Array,
    grad: Array,
    grad_x: Array,
    grad_table: Array,
    grad_weight: Array,
) -> None:
    """Add the messages' share to the three gradients."""
    message, passed, zero = np.empty(x.shape[1], x.dtype), np.empty(x.shape[1], x.dtype), x.dtype.type(0)
    for edge in range(len(weight)):
        _embedded(x[edges[0, edge]], attr[edge], table, message)
        row, arriving, share, total = grad_x[edges[0, edge]], grad[edges[1, edge]], weight[edge], zero
        for f in range(len(message)):
            passed[f] = arriving[f] * x.dtype.type(message[f] > zero)
        # A loop that also stores is vectorised only if its arrays lie far apart, so its sum would round by chance.
        for f in range(len(message)):
            total += passed[f] * message[f]
        grad_weight[edge] = total
        for f in range(len(message)):
            passed[f] *= share
            row[f] += passed[f]
        for k in range(attr.shape[1]):
            value = attr[edge, k]
            if value != 0:
                for f in range(len(message)):
                    grad_table[k, f] += value * passed[f]
