"""From what users hold, which is NumPy, pandas, torch and Python objects, to Arrow."""

import math
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from stretto.data._reader.column_types import plain_column, with_gaps


def _lists(values: pa.Array, lengths: Any) -> pa.Array:
    offsets = np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])
    if len(values) < 2**31:
        return pa.ListArray.from_arrays(offsets.astype(np.int32), values)
    return pa.LargeListArray.from_arrays(offsets, values)


def _flat(values: Any) -> pa.Array:
    if values.dtype == object:
        return _to_arrow(values.reshape(-1), fixed=False)
    native = values if values.dtype.isnative else values.astype(values.dtype.newbyteorder("="))
    return pa.array(native.reshape(-1))


def _from_dense(values: Any, *, fixed: bool) -> pa.Array:
    array = _flat(values)
    for axis in range(values.ndim - 1, 0, -1):
        size = values.shape[axis]
        # A tokenizer pads each batch to another length.
        if size and (fixed or axis > 1):
            array = pa.FixedSizeListArray.from_arrays(array, size)
        else:
            array = _lists(array, np.full(math.prod(values.shape[:axis]), size))
    return array


def _from_arrays(rows: list[Any], *, fixed: bool) -> pa.Array:
    if len({(row.shape, row.dtype) for row in rows}) == 1:
        return _from_dense(np.array(rows), fixed=fixed)
    if any(row.dtype == object for row in rows):
        parts = [part for row in rows for part in row]
        return _lists(_to_arrow(parts, fixed=False), [len(row) for row in rows])
    # An empty array is float64 and flat only for lack of values.
    filled = [row for row in rows if row.size] or rows
    if len(depths := {row.ndim for row in filled}) > 1:
        raise ValueError(f"its arrays have {min(depths)} and {max(depths)} dimensions")
    if len({row.dtype.kind in "US" for row in filled}) > 1:
        raise ValueError("some of its arrays hold text, and some do not")
    depth = depths.pop()
    array = _flat(np.concatenate([row.reshape(-1) for row in filled]))
    shapes = np.array([row.shape if row.ndim == depth else (0,) * depth for row in rows], np.int64)
    for axis in reversed(range(depth)):
        array = _lists(array, np.repeat(shapes[:, axis], shapes[:, :axis].prod(axis=1)))
    return array


def _from_objects(values: Any) -> pa.Array:
    is_series = hasattr(values, "iloc")
    try:
        array = pa.array(values, from_pandas=is_series)
    except OverflowError:
        if not all(value is None or isinstance(value, int) for value in values):
            raise
        return pa.array(values, pa.uint64())
    # pyarrow takes pandas' times for Python's, which end at microseconds.
    if getattr(array.type, "unit", "") == "us" and not is_series:
        if any(getattr(value, "nanosecond", 0) for value in values):
            return pa.array(values, pa.timestamp("ns", array.type.tz))
        if any(getattr(value, "nanoseconds", 0) for value in values):
            return pa.array(values, pa.duration("ns"))
    return array


def _is_tensor(value: object) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def _as_numpy(value: Any) -> Any:
    return value.detach().cpu().numpy() if _is_tensor(value) else np.asarray(value)


def _to_arrow(values: Any, *, fixed: bool) -> pa.Array:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if _is_tensor(values):
        values = _as_numpy(values)
    if isinstance(values, np.ndarray) and (values.dtype != object or values.ndim > 1):
        return _from_dense(values, fixed=fixed)
    if isinstance(values, str | bytes | dict):
        raise TypeError(f"it is one {type(values).__name__}, and not a value for each row")
    if hasattr(values, "iloc"):
        if values.dtype != object:
            return pa.array(values, from_pandas=True)
        rows = values.where(values.notna(), None)
    else:
        rows = values
    first = next((row for row in rows if row is not None), None)
    if _is_tensor(first) or getattr(first, "ndim", 0) > 0:
        arrays = _from_arrays([_as_numpy(row) for row in rows if row is not None], fixed=fixed)
        return with_gaps(arrays, [row is not None for row in rows])
    return _from_objects(values)


def to_table(batch: Any, owner: str, *, fixed: bool = False) -> pa.Table:
    """`batch` is a dict of columns, a DataFrame or a Table. With `fixed`, no more are to come."""
    columns: dict[str, pa.ChunkedArray] = {}
    for name, values in columns_of(batch, owner).items():
        try:
            array = _to_arrow(values, fixed=fixed)
        except (pa.ArrowException, TypeError, ValueError, OverflowError) as error:
            raise ValueError(
                f"The column '{name}' of {owner} cannot be stored ({error}). A column holds one "
                "kind of value: numbers, text, bytes, arrays, lists or dicts."
            ) from None
        columns[name] = plain_column(
            array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])
        )
    if len(lengths := {len(column): name for name, column in columns.items()}) > 1:
        described = ", ".join(f"'{name}' has {length}" for length, name in lengths.items())
        raise ValueError(f"The columns of {owner} differ in their rows: {described}.")
    return pa.table(columns)


def columns_of(batch: Any, owner: str) -> dict[str, Any]:
    if isinstance(batch, pa.Table | pa.RecordBatch):
        pairs = zip(batch.schema.names, batch.columns, strict=True)
    elif isinstance(batch, Mapping) or hasattr(batch, "iloc"):
        pairs = batch.items()
    else:
        raise TypeError(
            f"{owner} must give a dict of columns, a DataFrame or an Arrow table, not a "
            f"{type(batch).__name__}."
        )
    columns: dict[str, Any] = {}
    for name, values in pairs:
        if str(name) in columns:
            raise ValueError(f"{owner} has two columns named '{name}'.")
        columns[str(name)] = values
    return columns


def rows_to_columns(rows: Sequence[Any], owner: str) -> dict[str, Any]:
    for row in rows:
        if not isinstance(row, Mapping):
            raise TypeError(f"{owner} must give a dict for each row, not a {type(row).__name__}.")
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: [row.get(name) for row in rows] for name in names}
