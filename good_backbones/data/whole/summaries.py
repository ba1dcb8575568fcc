"""A few numbers about each graph. They are its row's features, by which a diagnosis tells what moved."""

import numpy as np

from ...api.mapped import row_blocks
from ...api.packed import PackedGraphs, one_hot
from .chemistry import ATOM_CODES

_MOST_MEANS = 48
_USUAL_VALUES = 256
_ELEMENTS = {"nitrogen": (7,), "oxygen": (8,), "sulphur": (16,), "halogens": (9, 17, 35, 53)}
_USUAL_ELEMENTS = (6, *(number for numbers in _ELEMENTS.values() for number in numbers))


def summaries(packed: PackedGraphs) -> tuple[list[str], np.ndarray]:
    """Their names, and `[graphs, names]`."""
    blocks = []
    for some in row_blocks(len(packed), _USUAL_VALUES):
        starts = packed.node_starts[some.start : some.stop + 1]
        x, sizes, edges = (
            packed.x[starts[0] : starts[-1]],
            np.diff(starts),
            packed.edge_starts[some.start : some.stop + 1],
        )
        edges = np.diff(edges) * (1 + packed.both_ways)
        if tuple(packed.node_codes) == ATOM_CODES:
            own, by_node = {"atoms": sizes, "bonds beyond a tree": edges / 2 - sizes + 1}, _of_atoms(x)
        else:
            own = {"size": sizes, "edges": edges, "mean degree": edges / sizes}
            features = one_hot(x[:, :_MOST_MEANS], packed.node_codes[:_MOST_MEANS]).T[:_MOST_MEANS]
            by_node = {f"mean of feature {index}": column for index, column in enumerate(features)}
        means = {
            name: np.add.reduceat(one, starts[:-1] - starts[0], dtype=float) / sizes for name, one in by_node.items()
        }
        blocks.append(np.column_stack([*own.values(), *means.values()]).astype(np.float32))
    return [*own, *means], np.concatenate(blocks)


def _of_atoms(x: np.ndarray) -> dict[str, np.ndarray]:
    element, chirality, _, charge, hydrogens, _, hybridisation, aromatic, in_ring = x.T
    kinds = {
        **{name: np.isin(element, numbers) for name, numbers in _ELEMENTS.items()},
        "rare elements": ~np.isin(element, _USUAL_ELEMENTS),
        "aromatic atoms": aromatic,
        "ring atoms": in_ring,
        "sp3 atoms": hybridisation == 4,
        "stereocentres": chirality > 0,
        "charged atoms": charge != 5,
        "hydrogen bond donors": np.isin(element, (7, 8)) & (hydrogens > 0),
    }
    return {f"share of {name}": atoms for name, atoms in kinds.items()}
