"""Read the text files of the named data sets, and name the one that is damaged."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from good_backbones import UsageError


def damaged(path: Path, reason: object) -> UsageError:
    return UsageError(f"{path} is damaged or cut short: {reason}. Replace it, or delete it to have it downloaded.")


@contextmanager
def parsing(path: Path) -> Iterator[None]:
    try:
        yield
    except UsageError:
        raise
    except (ValueError, KeyError, TypeError, EOFError, OSError, BadZipFile, zlib.error) as error:
        raise damaged(path, str(error).strip().rstrip(".")) from error


def read_table(path: Path, **options: Any) -> pd.DataFrame:
    """`pandas.read_csv` for a file in which no value may be missing."""
    with parsing(path):
        table = pd.read_csv(path, **options)
    if table.empty:
        raise damaged(path, "it has no rows")
    if len(incomplete := np.flatnonzero(table.isna().any(axis=1))):
        raise damaged(path, f"data row {incomplete[0] + 1} lacks a value")
    return table


def read_edges(path: Path, num_nodes: int, **options: Any) -> np.ndarray:
    """Two columns of node indices, as `[2, edges]`."""
    edge_index = np.ascontiguousarray(read_table(path, usecols=[0, 1], dtype=np.int64, **options).to_numpy().T)
    if len(unknown := edge_index[(edge_index < 0) | (edge_index >= num_nodes)]):
        raise UsageError(f"{path} names node {unknown[0]}, and the files beside it hold nodes 0 to {num_nodes - 1}.")
    return edge_index
