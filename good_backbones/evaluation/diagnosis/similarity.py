"""How near molecules are to the known ones: the Tanimoto similarity of their Morgan fingerprints."""

from collections.abc import Iterator, Mapping

import numpy as np
import scipy.sparse as sp

from ...data.rows import Rows
from ...data.whole.molecules import molecule_features
from .samples import drawn
from .shifts import Shift

FINGERPRINTS = "fingerprints"
"""The name of the training molecules' bits, beside the samples of the splits."""
_MOST_KNOWN = 20_000
_AT_A_TIME = 500
_LEAST_MOVE, _ERRORS = 0.03, 3.5
_UNRELATED = 0.4
"""Below it, chemists no longer take two molecules to be of one series."""


def smiles_of(rows: Rows) -> np.ndarray | None:
    parts = [(data.packed and data.packed.smiles, some) for data, some in rows.parts]
    return None if any(one is None for one, _ in parts) else np.concatenate([one[some] for one, some in parts])  # type: ignore[index]


def stored_bits(smiles: np.ndarray) -> np.ndarray:
    """Of all those molecules, or of a fixed sample of very many."""
    return np.concatenate([np.packbits(bits.toarray() > 0, axis=1) for bits in _bits(drawn(smiles, _MOST_KNOWN))])


def nearest_known(stored: np.ndarray, smiles: np.ndarray, are_known: bool = False) -> np.ndarray:
    """Each molecule's similarity to the nearest stored one. Those that `are_known` are not compared with themselves."""
    known = np.ascontiguousarray(np.unpackbits(stored, axis=1).T, np.float32)
    sizes, found = known.sum(axis=0), []
    for bits in (block[at : at + _AT_A_TIME] for block in _bits(smiles) for at in range(0, block.shape[0], _AT_A_TIME)):
        shared = bits @ known
        shared /= (np.asarray(bits.sum(axis=1)) + sizes - shared).clip(1)
        found.append(np.where(are_known & (shared == 1), 0, shared).max(axis=1))
    return np.concatenate(found)


def with_similarity(
    sample: np.ndarray, rows: Rows, stored: Mapping[str, np.ndarray], are_known: bool = False
) -> np.ndarray:
    """`sample` holds `rows`. If they are molecules, it gets their nearest similarity as its last column."""
    if FINGERPRINTS not in stored or (smiles := smiles_of(rows)) is None:
        return sample
    return np.column_stack([sample, nearest_known(stored[FINGERPRINTS], smiles, are_known)])


def similarity_shift(validation: np.ndarray, target: np.ndarray) -> Iterator[Shift]:
    before, after = float(validation.mean()), float(target.mean())
    error = np.sqrt(validation.var() / len(validation) + target.var() / len(target))
    if before - after > max(_LEAST_MOVE, _ERRORS * error):
        text = f"The similarity to the training molecules is {after:.2f}, against {before:.2f} in validation."
        yield Shift("similarity", "Tanimoto similarity", before, after, 1 - after / before, text)


def similarity_facts(validation: np.ndarray, target: np.ndarray) -> dict[str, float]:
    return {
        "target": float(target.mean()),
        "validation": float(validation.mean()),
        "target_unrelated": float(np.mean(target < _UNRELATED)),
        "validation_unrelated": float(np.mean(validation < _UNRELATED)),
    }


def similarity_words(facts: Mapping[str, float]) -> str:
    return (
        f"The nearest training molecule has a Tanimoto similarity of {facts['target']:.2f} on average, and of under "
        f"{_UNRELATED} for {facts['target_unrelated']:.0%} of them. On validation, that is "
        f"{facts['validation']:.2f} and {facts['validation_unrelated']:.0%}."
    )


def _bits(smiles: np.ndarray) -> Iterator[sp.csr_matrix]:
    return (counts.sign() for counts in molecule_features(smiles, with_descriptors=False))
