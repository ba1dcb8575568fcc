"""Tables whose columns have types: Parquet files and DataFrames."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...errors import UsageError
from .names import IDS, bare_key, clean, is_row_index, name_key
from .options import TableOptions
from .table import Column, Table, by_key, cleaned, mapped


def read_parquet(path: Path, options: TableOptions | None = None) -> Table:
    """A file or a folder of parts. With `options` it is a node table, whose ids may be the index that pandas saved."""
    from pyarrow.parquet import ParquetFile, read_table

    try:
        table = _with_categoricals(read_table(path) if path.is_dir() else ParquetFile(path).read())
    except (OSError, pa.ArrowException) as error:
        raise UsageError(f"Cannot read {path}: {error}") from error
    named = [pair for pair in zip(table.column_names, table.columns, strict=True) if not pair[0].startswith("__index_")]
    named += _index_of_ids(table, [name for name, _ in named], options.id_column) if options else []
    return _table(path, named, np.arange(1, table.num_rows + 1, dtype=np.int32))


def frame_as_table(path: Path, frame: pd.DataFrame, unit: str = "row") -> Table:
    """A named index counts as columns. Messages give a row by its index."""
    levels = [name for name in frame.index.names if name is not None and name not in frame]
    named = [*((name, frame.index.get_level_values(name)) for name in levels), *frame.items()]
    named = [(str(name), _as_arrow(values)) for name, values in named if name != "Unnamed: 0"]
    return _table(path, named, frame.index.to_numpy(), unit)


def with_ids(nodes: pd.DataFrame, id_column: str | None) -> pd.DataFrame:
    """The index holds the ids unless a column does, or may."""
    keys = _keys([*nodes.index.names, *nodes])
    is_row_number = nodes.index.name is None and pd.api.types.is_integer_dtype(nodes.index)
    may_be_ids = any(key.endswith("id") or key in ("node", "name", "key", "index") or is_row_index(key) for key in keys)
    if id_column or keys & set(IDS) or nodes.index.nlevels > 1 or (is_row_number and may_be_ids):
        return nodes
    return nodes.rename_axis("id")


def _index_of_ids(table: pa.Table, names: list[str], id_column: str | None) -> list[tuple[str, pa.ChunkedArray]]:
    """The index that pandas has saved, where it would hold the ids of the DataFrame."""
    saved = (table.schema.pandas_metadata or {}).get("index_columns", ())
    if len(saved) != 1 or _keys(names) & _keys([id_column] if id_column else IDS):
        return []
    if isinstance(saved[0], dict):  # evenly spaced numbers are only described, and for one part
        index = pd.RangeIndex(**{key: saved[0][key] for key in ("start", "stop", "step", "name")})
    else:
        index = pd.Index(table[saved[0]].to_pandas()).rename(None if saved[0].startswith("__index_") else saved[0])
    name = with_ids(pd.DataFrame(columns=names, index=index[:0]), id_column).index.name
    return [] if name in (None, *names) or len(index) != table.num_rows else [(str(name), _as_arrow(index))]


def _keys(names: Iterable[Any]) -> set[str]:
    return {key(str(name)) for name in names for key in (name_key, bare_key)}


def _as_arrow(values: pd.Series | pd.Index) -> pa.ChunkedArray:
    if isinstance(values.dtype, pd.CategoricalDtype):
        codes, levels = np.asarray(values.array.codes), _as_arrow(values.dtype.categories)
        levels = cleaned(levels) if levels.type in (pa.string(), pa.large_string()) else levels
        indices = pa.array(codes, mask=codes < 0)
        return pa.chunked_array(
            [pa.DictionaryArray.from_arrays(indices, levels.combine_chunks(), ordered=values.dtype.ordered)]
        )
    if isinstance(values.dtype, pd.SparseDtype):
        values = pd.Series(np.asarray(values))
    if values.dtype == object:  # of tensors, arrays and NumPy's scalars
        values = pd.Series([cell.tolist() if hasattr(cell, "tolist") else cell for cell in values], dtype=object)
    with suppress(pa.ArrowException, OverflowError):
        array = pa.array(values, from_pandas=True)
        if not isinstance(array.type, pa.BaseExtensionType):
            return array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])
    return pa.chunked_array([[None if pd.isna(cell) is True else str(cell) for cell in values]], pa.string())


def _table(path: Path, named: list[tuple[str, pa.ChunkedArray]], rows: np.ndarray, unit: str = "row") -> Table:
    records = [name for name, values in named if pa.types.is_struct(values.type) or pa.types.is_map(values.type)]
    columns = [column for name, values in named if name not in records for column in _columns(clean(name), values)]
    notes = [f"In {path.name}, '{name}' holds records and is not used. Flatten it to use it." for name in records]
    return Table(path, by_key(path, columns), rows, unit=unit, notes=notes)


def _columns(name: str, values: pa.ChunkedArray, part_of: str = "") -> Iterator[Column]:
    kind, types = values.type, pa.types
    if types.is_dictionary(kind) and values.num_chunks and not types.is_nested(kind.value_type):
        yield _categorical(name, values)
        return
    if types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind):
        lengths = np.unique(pc.list_value_length(values).drop_null())
        if len(lengths) == 1:
            if not lengths[0]:
                yield Column(name, pa.chunked_array([[""] * len(values)], pa.string()), part_of=part_of)
            for index in range(lengths[0]):
                yield from _columns(f"{name}_{index}", pc.list_element(values, index), part_of or name)
            return
    is_typed = types.is_floating(kind) or types.is_integer(kind) or types.is_boolean(kind)
    dtype = np.dtype(kind.to_pandas_dtype()).name if is_typed else ""
    if types.is_floating(kind) or (types.is_integer(kind) and not values.null_count):
        yield Column(name, numbers=values.to_numpy(), part_of=part_of, dtype=dtype)
    elif types.is_string(kind) or types.is_large_string(kind):
        yield Column(name, cleaned(values.fill_null("")), part_of=part_of)
    elif types.is_nested(kind) or types.is_null(kind):
        yield Column(name, pa.chunked_array([list(map(_text, values.to_pylist()))], pa.string()), part_of=part_of)
    else:
        yield Column(name, mapped(values.cast(getattr(kind, "value_type", kind)), _text), part_of=part_of, dtype=dtype)


def _categorical(name: str, values: pa.ChunkedArray) -> Column:
    def plain(cells: pa.ChunkedArray) -> Column:
        is_text = cells.type in (pa.string(), pa.large_string())
        return Column(name, mapped(cells, _text)) if is_text else next(_columns(name, cells))

    levels = pa.chunked_array([values.unify_dictionaries().chunk(0).dictionary])
    cells = plain(values.cast(values.type.value_type))
    return replace(cells, levels=tuple(plain(levels).cells()), ordered=values.type.ordered)


def _with_categoricals(table: pa.Table) -> pa.Table:
    """Arrow restores only the Categoricals of text from Parquet."""
    for about in (table.schema.pandas_metadata or {}).get("columns", ()):
        at = table.schema.get_field_index(about.get("field_name", ""))
        if about["pandas_type"] == "categorical" and at >= 0 and pa.types.is_primitive(table[at].type):
            values = pd.Categorical(
                table[at].to_pandas(integer_object_nulls=True), ordered=about["metadata"]["ordered"]
            )
            table = table.set_column(at, about["field_name"], _as_arrow(pd.Series(values)))
    return table


def _text(value: Any) -> str:
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else "" if value is None else str(value)
