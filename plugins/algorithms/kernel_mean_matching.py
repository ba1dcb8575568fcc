"""Weights that make one sample look like another."""

import numpy as np
import scipy.sparse as sp
from scipy.optimize import Bounds, minimize
from threadpoolctl import ThreadpoolController

LOWEST_WEIGHT = 0.2
_BANDWIDTHS = (1.0, 0.1, 0.001)
_BLAS = ThreadpoolController()


def kernel(first: sp.csr_matrix, second: sp.csr_matrix) -> np.ndarray:
    """The mean of exp(-g d²) over the bandwidths g."""
    lengths = [np.asarray(rows.power(2).sum(axis=1)) for rows in (first, second)]
    squared_distances = lengths[0] + lengths[1].T - 2 * (first @ second.T).toarray()
    return np.mean([np.exp(-bandwidth * squared_distances) for bandwidth in _BANDWIDTHS], axis=0)


def matching_weights(rows: sp.csr_matrix, reference: sp.csr_matrix, y: np.ndarray) -> np.ndarray:
    """Minimise the kernel mean discrepancy, with each weight at least 0.2 and each class's summing to its count."""
    gram = kernel(rows, rows)
    target = len(y) * kernel(rows, reference).mean(axis=1)
    _, classes, counts = np.unique(y, return_inverse=True, return_counts=True)
    spare = (1 - LOWEST_WEIGHT) * counts[classes]

    # Each class shares out its spare weight in proportion to `claims`. That meets the constraints by construction and
    # leaves only bounds, for which SciPy has a solver that takes milliseconds.
    def weights_of(claims: np.ndarray) -> np.ndarray:
        return LOWEST_WEIGHT + spare * claims / np.bincount(classes, claims)[classes]

    def objective(claims: np.ndarray) -> tuple[float, np.ndarray]:
        excess = weights_of(claims) - 1  # measured from even weights, since the large constant would hide progress
        slope = gram @ excess + slope_at_even
        totals = np.bincount(classes, claims)[classes]
        average_slope = np.bincount(classes, claims * slope)[classes] / totals
        return excess @ (slope + slope_at_even) / 2, spare * (slope - average_slope) / totals

    slope_at_even = gram.sum(axis=1) - target
    with _BLAS.limit(limits=1, user_api="blas"):  # a second pool of threads would fight torch's
        solved = minimize(objective, np.ones(len(y)), jac=True, method="L-BFGS-B", bounds=Bounds(1e-9, np.inf))
    return weights_of(solved.x)
