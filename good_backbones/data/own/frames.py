"""Tables whose columns have types: Parquet files, DataFrames and NetworkX graphs."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...errors import UsageError
from .table import Column, Table, by_key, clean, cleaned, mapped, name_key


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
    return _table(Path("nodes"), pa.table(nodes)), _table(Path("edges"), pa.table(edges))


def read_parquet(path: Path) -> Table:
    from pyarrow.parquet import ParquetFile

    try:
        return _table(path, ParquetFile(path).read())
    except (OSError, pa.ArrowException) as error:
        raise UsageError(f"Cannot read {path}: {error}") from error


def _table(path: Path, table: pa.Table) -> Table:
    named = [pair for pair in zip(table.column_names, table.columns, strict=True) if not pair[0].startswith("__index_")]
    columns = [column for name, values in named for column in _columns(path, clean(name), values)]
    return Table(path, by_key(path, columns), np.arange(1, table.num_rows + 1, dtype=np.int32))


def _columns(path: Path, name: str, values: pa.ChunkedArray) -> Iterator[Column]:
    kind, types = values.type, pa.types
    if types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind):
        lengths = pc.list_value_length(values).fill_null(0).to_numpy()
        if (odd := np.flatnonzero(lengths != lengths[:1])).size:
            cause = f"the list has {lengths[odd[0]]} values, and that of row 1 has {lengths[0]}."
            raise UsageError(f"{path}, row {odd[0] + 1}, column '{name}': {cause}")
        for index in range(lengths.max(initial=0)):
            yield from _columns(path, f"{name}_{index}", pc.list_element(values, index))
    elif types.is_nested(kind):
        raise UsageError(f"{path}, column '{name}': values of the type {kind} cannot be read. Flatten or remove it.")
    elif types.is_floating(kind):
        yield Column(name, numbers=values.to_numpy())
    elif types.is_string(kind) or types.is_large_string(kind) or types.is_integer(kind):
        yield Column(name, cleaned(values.cast(pa.string()).fill_null("")))
    else:
        yield Column(name, mapped(values.cast(getattr(kind, "value_type", kind)), _text))


def _text(value: Any) -> str:
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else "" if value is None else str(value)
