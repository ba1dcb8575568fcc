"""Read Parquet files into the same cells as text tables."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import UsageError
from .table import JOINER, Column, Table, by_key, clean

_BATCH = 4096


def read_parquet(path: Path) -> Table:
    try:
        import pyarrow as pa
        from pyarrow import parquet
    except ImportError as error:
        raise UsageError(f"Reading {path} needs pyarrow: pip install 'good-backbones[parquet]'.") from error
    try:
        table = parquet.ParquetFile(path).read()
    except (OSError, pa.ArrowException) as error:
        raise UsageError(f"Cannot read {path}: {error}") from error
    columns = [
        column
        for name, values in zip(table.column_names, table.columns, strict=True)
        if not name.startswith("__index_level_")
        for column in _columns(path, clean(name), values)
    ]
    return Table(path, by_key(path, columns), np.arange(1, table.num_rows + 1, dtype=np.int32))


def _columns(path: Path, name: str, values: Any) -> Iterator[Column]:
    from pyarrow import compute, types

    kind = values.type
    if types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind):
        lengths = compute.list_value_length(values).fill_null(0).to_numpy()
        if (odd := np.flatnonzero(lengths != lengths[:1])).size:
            raise UsageError(
                f"{path}, row {odd[0] + 1}, column '{name}': the list has {lengths[odd[0]]} values, "
                f"and that of row 1 has {lengths[0]}."
            )
        for index in range(lengths.max(initial=0)):
            yield from _columns(path, f"{name}_{index}", compute.list_element(values, index))
    elif types.is_nested(kind):
        raise UsageError(f"{path}, column '{name}': values of the type {kind} cannot be read. Flatten or remove it.")
    elif types.is_floating(kind) or (types.is_integer(kind) and not values.null_count):
        yield Column(name, numbers=values.to_numpy())
    else:
        batches = (values.slice(start, _BATCH).to_pylist() for start in range(0, len(values), _BATCH))
        yield Column(name, [JOINER.join(map(_text, batch)) for batch in batches])


def _text(value: Any) -> str:
    text = value.decode(errors="backslashreplace") if isinstance(value, bytes) else "" if value is None else str(value)
    return text.replace(JOINER, "\\0")
