"""Between Arrow and what users hold: NumPy, pandas and Python objects."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import types

from stretto import _core

_FORMATS = {
    "default": "numpy",
    "numpy": "numpy",
    "pandas": "pandas",
    "pyarrow": "pyarrow",
    None: "pyarrow",
}


def checked_format(batch_format: str | None) -> str:
    if batch_format not in _FORMATS:
        raise ValueError(
            f'batch_format must be "numpy", "pandas" or "pyarrow", not {batch_format!r}.'
        )
    return _FORMATS[batch_format]


def is_list(kind: pa.DataType) -> bool:
    return bool(types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind))


def plain_type(kind: pa.DataType) -> pa.DataType:
    """Without the encodings that only save space, and which differ from block to block."""
    if isinstance(kind, pa.BaseExtensionType):
        return plain_type(kind.storage_type)
    if types.is_dictionary(kind):
        return plain_type(kind.value_type)
    if types.is_string_view(kind) or types.is_binary_view(kind):
        return pa.string() if types.is_string_view(kind) else pa.binary()
    if types.is_large_list(kind):
        return pa.large_list(plain_type(kind.value_type))
    if is_list(kind):
        return pa.list_(plain_type(kind.value_type), getattr(kind, "list_size", -1))
    if types.is_struct(kind):
        return pa.struct([(field.name, plain_type(field.type)) for field in kind])
    return kind


def plain_column(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if isinstance(column.type, pa.FixedShapeTensorType) and len(column):
        return pa.chunked_array([_nested(column.combine_chunks().to_numpy_ndarray(), fixed=True)])
    plain = plain_type(column.type)
    return column if plain == column.type else column.cast(plain)


def _nested(values: Any, *, fixed: bool) -> pa.Array:
    array = pa.array(values.reshape(-1))
    for size in values.shape[:1:-1]:
        array = pa.FixedSizeListArray.from_arrays(array, size)
    if values.ndim == 1:
        return array
    if fixed:
        return pa.FixedSizeListArray.from_arrays(array, values.shape[1])
    # A tokenizer pads each batch to another length.
    return pa.ListArray.from_arrays(
        np.arange(len(values) + 1, dtype=np.int32) * values.shape[1], array
    )


def _is_tensor(value: object) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def _to_arrow(values: Any, *, fixed: bool) -> pa.Array:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if _is_tensor(values):
        values = values.detach().cpu().numpy()
    if isinstance(values, np.ndarray) and values.dtype != object:
        return _nested(values, fixed=fixed)
    first = next(iter(values), None)
    if _is_tensor(first) or getattr(first, "ndim", 0) > 0:
        rows: list[Any] = [row if row is None else np.asarray(row) for row in values]
        if len({getattr(row, "shape", None) for row in rows}) == 1:
            return _nested(np.stack(rows), fixed=fixed)
        values = [row if row is None or row.ndim == 1 else row.tolist() for row in rows]
    return pa.array(values, from_pandas=hasattr(values, "iloc"))


def to_table(batch: Any, owner: str, *, fixed: bool = False) -> pa.Table:
    """`batch` is a dict of columns, a DataFrame or a Table. With `fixed`, no more are to come."""
    if isinstance(batch, pa.Table | pa.RecordBatch):
        batch = dict(zip(batch.schema.names, batch.columns, strict=True))
    elif not isinstance(batch, Mapping) and not hasattr(batch, "iloc"):
        raise TypeError(
            f"{owner} must give a dict of columns, a DataFrame or an Arrow table, not a "
            f"{type(batch).__name__}."
        )
    columns: dict[str, pa.ChunkedArray] = {}
    for name, values in batch.items():
        try:
            array = _to_arrow(values, fixed=fixed)
        except (pa.ArrowException, TypeError, ValueError, OverflowError) as error:
            raise ValueError(
                f"The column '{name}' of {owner} cannot be stored ({error}). A column holds one "
                "kind of value: numbers, text, bytes, arrays, lists or dicts."
            ) from None
        if str(name) in columns:
            raise ValueError(f"{owner} has two columns named '{name}'.")
        columns[str(name)] = plain_column(
            pa.chunked_array(array)
            if isinstance(array, pa.ChunkedArray)
            else pa.chunked_array([array])
        )
    if len(lengths := {len(column): name for name, column in columns.items()}) > 1:
        described = ", ".join(f"'{name}' has {length}" for length, name in lengths.items())
        raise ValueError(f"The columns of {owner} differ in their rows: {described}.")
    return pa.table(columns)


def rows_to_table(rows: Sequence[Any], owner: str, *, fixed: bool = False) -> pa.Table:
    for row in rows:
        if not isinstance(row, Mapping):
            raise TypeError(f"{owner} must give a dict for each row, not a {type(row).__name__}.")
    names = dict.fromkeys(name for row in rows for name in row)
    return to_table({name: [row.get(name) for row in rows] for name in names}, owner, fixed=fixed)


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
    values = array.to_numpy(zero_copy_only=False)
    if values.flags.writeable:
        return values
    if own and values.dtype.kind in "iuf":
        return _core.writable(values.ctypes.data, values.nbytes, array).view(values.dtype)
    return values.copy()


def to_numpy(array: pa.Array, *, own: bool = False) -> Any:
    dense = as_dense(array, own=own)
    if dense is not None:
        return dense
    rows = np.empty(len(array), object)
    for index, row in enumerate(array):
        rows[index] = to_numpy(row.values, own=own) if row.is_valid else None
    return rows


def to_batch(table: pa.Table, batch_format: str) -> Any:
    if batch_format == "pyarrow":
        return table
    if batch_format == "numpy":
        return {name: to_numpy(table[name].combine_chunks()) for name in table.column_names}
    frame = table.to_pandas()
    for field in table.schema:
        if is_list(field.type) and len(table):
            frame[field.name] = list(to_numpy(table[field.name].combine_chunks()))
    return frame


def to_rows(table: pa.Table) -> list[dict[str, Any]]:
    columns = [
        list(to_numpy(column.combine_chunks())) if is_list(column.type) else column.to_pylist()
        for column in table.columns
    ]
    return [dict(zip(table.column_names, row, strict=True)) for row in zip(*columns, strict=True)]
