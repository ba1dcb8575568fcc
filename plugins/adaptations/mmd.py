"""The maximum mean discrepancy of two samples, without a temporary of pairs × width."""

import torch
from torch import Tensor

_BLOCK = 250
"""Blocks of this many rows and columns stay in the CPU's cache."""
_KERNELS = 5


def mmd(first: Tensor, second: Tensor) -> Tensor:
    """The biased estimate, summed over Gaussian kernels at 4, 2, 1, ½ and ¼ times the mean squared distance."""
    x = torch.cat([first, second])
    signs = torch.cat([x.new_full((len(first),), 1 / len(first)), x.new_full((len(second),), -1 / len(second))])
    with torch.no_grad():
        value, gradient = _value_and_gradient(x - x.mean(dim=0), signs)
    return value + ((x - x.detach()) * gradient).sum()


def _value_and_gradient(x: Tensor, signs: Tensor) -> tuple[Tensor, Tensor]:
    """sᵀKs for centred rows. Each kernel is the square of the one before, and K's two triangles are alike."""
    lengths = x.square().sum(dim=1, keepdim=True)
    widest = 4 * (2 * lengths.sum() / (len(x) - 1)).clamp_min(1e-12)
    ones = torch.ones_like(lengths)
    left, right = torch.cat([2 * x, -lengths, -ones], dim=1) / widest, torch.cat([x, ones, lengths], dim=1)
    signed = signs.unsqueeze(1) * torch.cat([x, ones], dim=1)
    value, sums = x.new_zeros(()), torch.zeros_like(signed)
    size = _BLOCK if x.is_cpu else len(x)
    blocks = [slice(start, start + size) for start in range(0, len(x), size)]
    for index, rows in enumerate(blocks):
        for columns in blocks[index:]:
            kernel = (left[rows] @ right[columns].T).exp_()
            total, slopes = kernel.clone(), kernel.clone()
            for halvings in range(1, _KERNELS):
                total += kernel.square_()
                slopes.add_(kernel, alpha=2**halvings)
            value += (1 if rows == columns else 2) * (signs[rows] @ total @ signs[columns])
            sums[rows] += slopes @ signed[columns]
            if rows != columns:
                sums[columns] += slopes.T @ signed[rows]
    return value, 4 / widest * signs.unsqueeze(1) * (sums[:, :-1] - sums[:, -1:] * x)
