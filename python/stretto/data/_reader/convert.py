"""From Arrow to what users hold: NumPy, pandas and Python objects."""

import itertools
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from stretto import _core
from stretto.data._reader.column_types import is_list

_FORMATS = {
    "default": "numpy",
    "numpy": "numpy",
    "pandas": "pandas",
    "pyarrow": "pyarrow",
    None: "pyarrow",
}
#: A double holds every integer up to this one.
LARGEST_EXACT = 2**53


def checked_format(batch_format: str | None) -> str:
    if batch_format not in _FORMATS:
        raise ValueError(
            f'batch_format must be "numpy", "pandas" or "pyarrow", not {batch_format!r}.'
        )
    return _FORMATS[batch_format]


def _floats_would_round(array: pa.Array | pa.ChunkedArray) -> bool:
    """NumPy and pandas make floats of integers among which some are missing."""
    if not (array.null_count and types.is_integer(array.type)):
        return False
    return any(abs(end or 0) > LARGEST_EXACT for end in pc.min_max(array).as_py().values())


def _objects(values: list[Any]) -> Any:
    return np.fromiter(values, object, len(values))


def _dicts(array: pa.StructArray) -> list[Any]:
    """pyarrow's own conversion turns some integers into floats, and times into integers."""
    names = [field.name for field in array.type]
    fields = [_dicts(it) if types.is_struct(it.type) else row_values(it) for it in array.flatten()]
    return [
        dict(zip(names, values, strict=True)) if is_there else None
        for is_there, *values in zip(array.is_valid().to_pylist(), *fields, strict=True)
    ]


def as_dense(array: pa.Array, *, own: bool) -> Any:
    """An array with a row for each value, or None if the values are lists of several lengths.

    `own` is whether nobody else has its memory, which then need not be copied.
    """
    kind = array.type
    if is_list(kind):
        if array.null_count or not len(array):
            return None
        if not types.is_fixed_size_list(kind) and np.ptp(np.diff(array.offsets.to_numpy())):
            return None
        inner = as_dense(array.flatten(), own=own)
        return (
            inner
            if inner is None
            else inner.reshape(len(array), len(inner) // len(array), *inner.shape[1:])
        )
    if types.is_dictionary(kind):
        return as_dense(array.dictionary_decode(), own=False)
    if types.is_struct(kind):
        return _objects(_dicts(array))
    if types.is_map(kind) or _floats_would_round(array):
        return _objects(array.to_pylist())
    values = array.to_numpy(zero_copy_only=False)
    if values.flags.writeable:
        return values
    if own and values.dtype.kind in "iuf":
        return _core.writable(values.ctypes.data, values.nbytes, array).view(values.dtype)
    return values.copy()


def to_numpy(array: pa.Array | pa.ChunkedArray, *, own: bool = False) -> Any:
    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    dense = as_dense(array, own=own)
    if dense is not None:
        return dense
    flat = array.flatten()
    # One missing value would change the dtype of all rows.
    if not (array.null_count or flat.null_count or is_list(flat.type)):
        values, ends = as_dense(flat, own=own), np.cumsum(array.value_lengths().to_numpy()).tolist()
        return _objects([values[start:stop] for start, stop in itertools.pairwise([0, *ends])])
    return _objects([to_numpy(row.values, own=own) if row.is_valid else None for row in array])


def _needs_objects(column: pa.ChunkedArray) -> bool:
    return bool(types.is_nested(column.type) or _floats_would_round(column))


def _to_pandas(table: pa.Table) -> Any:
    import pandas

    # Without pandas' notes in the schema, which could make an index of a column.
    table = table.replace_schema_metadata()
    ours = [at for at, column in enumerate(table.columns) if _needs_objects(column)]
    frame = table.select([at for at in range(table.num_columns) if at not in ours]).to_pandas()
    for at in ours:
        if types.is_integer(table[at].type):
            nullable = "Int64" if types.is_signed_integer(table[at].type) else "UInt64"
            values: Any = pandas.array(table[at].to_pylist(), nullable)
        else:
            values = _objects(list(to_numpy(table[at])))
        frame.insert(at, table.column_names[at], values)
    return frame


def to_batch(table: pa.Table, batch_format: str) -> Any:
    if batch_format == "pyarrow":
        return table
    if batch_format == "numpy":
        return dict(zip(table.schema.names, map(to_numpy, table.columns), strict=True))
    return _to_pandas(table)


def row_values(column: pa.Array | pa.ChunkedArray) -> list[Any]:
    values: list[Any] = list(to_numpy(column)) if is_list(column.type) else column.to_pylist()
    return values


def to_rows(table: pa.Table | pa.RecordBatch) -> list[dict[str, Any]]:
    names = table.schema.names
    columns = map(row_values, table.columns)
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]
