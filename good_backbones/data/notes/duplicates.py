"""Test nodes that repeat a training node more often than chance explains."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from ...api.dataset import Dataset
from ..rows import Matrix, Rows, values_per_row

NOTED_SHARE = 0.05
"""Fewer copies barely move a score. Cora has 2%."""
SAME_LABEL_SHARE = 0.9
"""Copies share their label. Nodes that merely have the same few categories often do not."""
_UNLIKELY = 0.01
_VALUES_SAMPLED = 2**20


def duplicate_notes(dataset: Dataset, training: Rows) -> Iterator[str]:
    weights = np.random.default_rng(0).integers(2**64, size=dataset.num_features, dtype=np.uint64)
    known = _hashes(training, weights)
    known_with_label = np.sort(known + _label_hashes(training.y))
    known.sort()

    def twins(rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """Whether a training node has each row's features, and whether one has its label too."""
        hashes = _hashes(rows, weights)
        return _occurrences(hashes, known) > 0, _occurrences(hashes + _label_hashes(rows.y), known_with_label) > 0

    for split in ("id_test", "ood_test"):
        if not (test := Rows.of_split(dataset, split)):
            continue
        copies, with_label = (int(found.sum()) for found in twins(test))
        if with_label < NOTED_SHARE * len(test):
            continue
        size = max(int(_VALUES_SAMPLED / values_per_row(test.parts[0][0])), 500)
        sample = test.sample(size)
        same, same_label = twins(sample)
        chance = _chance_of_a_twin(sample, training.sample(size), len(training))
        unlikely = chance < _UNLIKELY
        within_training = (_occurrences(known_with_label, known_with_label) > 1).mean()
        # Correlated columns repeat more often than `chance` says, but no more often than within training.
        if _beyond(same[unlikely], same_label[unlikely], chance[unlikely].sum(), len(sample)) or _beyond(
            same, same_label, max(chance.sum(), within_training * len(sample)), len(sample)
        ):
            yield (
                f"{copies:,} of the {len(test):,} {split} nodes duplicate the features of a training node, and "
                f"{with_label:,} its label too. That is more than chance gives. "
                "If they are copies, the score is too high."
            )


def _beyond(same: np.ndarray, same_label: np.ndarray, expected: float, nodes: int) -> bool:
    needed = max(2 * expected + 3 * np.sqrt(expected) + 2, SAME_LABEL_SHARE * same.sum(), NOTED_SHARE * nodes)
    return bool(same_label.sum() > needed)


def _chance_of_a_twin(test: Rows, training: Rows, draws: int) -> np.ndarray:
    """That one of `draws` nodes has all nonzero values of a test node, if the features were independent."""
    x = sp.vstack([sp.csr_matrix(chunk) for rows in (test, training) for chunk in rows.chunks()], format="csr")
    x.eliminate_zeros()
    entries = x.indices.astype(np.uint64) << np.uint64(32) | _bits(x.data)
    _, kinds, counts = np.unique(entries, return_inverse=True, return_counts=True)
    logs = sp.csr_matrix((np.log(counts[kinds] / x.shape[0]), x.indices, x.indptr), x.shape)[: len(test)]
    return -np.expm1(-draws * np.exp(logs @ np.ones(x.shape[1])))


def _hashes(rows: Rows, weights: np.ndarray) -> np.ndarray:
    """A random linear function of a row's bits modulo 2^64, so that dense and sparse rows agree."""

    def as_integers(x: Matrix) -> Matrix:
        return _bits(x) if isinstance(x, np.ndarray) else sp.csr_matrix((_bits(x.data), x.indices, x.indptr), x.shape)

    return np.concatenate([as_integers(chunk) @ weights for chunk in rows.chunks()])


def _label_hashes(y: np.ndarray) -> np.ndarray:
    if y.ndim == 1:
        return y.astype(np.uint64)
    return _bits(np.nan_to_num(y, nan=np.inf)) @ np.random.default_rng(1).integers(
        2**64, size=y.shape[1], dtype=np.uint64
    )


def _bits(values: np.ndarray) -> np.ndarray:
    bits = (values + np.float32(0)).view(np.uint32)  # the sum turns -0.0 into 0.0
    bits ^= bits >> 16  # round numbers end in many zero bits, which would shorten the hash
    return bits.astype(np.uint64)


def _occurrences(values: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    return np.searchsorted(ordered, values, "right") - np.searchsorted(ordered, values, "left")
