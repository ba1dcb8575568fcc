"""Two DataFrames, or a NetworkX graph, as the two tables."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from .parquet import _columns
from .table import Table, by_key, clean, name_key


def is_frames(source: Any) -> bool:
    is_pair = isinstance(source, tuple | list) and len(source) == 2
    return hasattr(source, "is_multigraph") or (is_pair and all(isinstance(one, pd.DataFrame) for one in source))


def tables_of(source: Any, id_column: str | None) -> tuple[Table, Table]:
    if hasattr(source, "is_multigraph"):
        nodes = pd.DataFrame([{**values, "id": str(node)} for node, values in source.nodes(data=True)])
        edges = [{**values, "source": str(one), "target": str(other)} for one, other, values in source.edges(data=True)]
        source = nodes, pd.DataFrame(edges or {"source": [], "target": []})
    nodes, edges = source
    if name_key(id_column or "id") not in [name_key(str(name)) for name in nodes]:
        nodes = nodes.reset_index(names=nodes.index.name if id_column else "id")
    return _table(Path("nodes"), nodes), _table(Path("edges"), edges)


def _table(path: Path, frame: pd.DataFrame) -> Table:
    arrays = {clean(str(name)): pa.chunked_array([pa.array(values, from_pandas=True)]) for name, values in frame.items()}
    columns = [column for name, values in arrays.items() for column in _columns(path, name, values)]
    return Table(path, by_key(path, columns), np.arange(1, len(frame) + 1))
