"""Gives a table to the user's function, and takes back what it returns.

NumPy, pandas and Python each lack some of Arrow's types. So a column that the function hands back
unchanged is taken from the input, with its type, its categories and its missing values.
"""

import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import types

from stretto.data._reader import convert
from stretto.data._reader.to_arrow import columns_of, rows_to_columns, to_table


def _is_same(first: Any, second: Any) -> bool:
    """A missing value equals a missing value here."""
    if type(first) is not type(second):
        return False
    if isinstance(first, np.ndarray):
        if (first.shape, first.dtype) != (second.shape, second.dtype):
            return False
        if first.dtype != object:
            return bool(first.tobytes() == second.tobytes())
        return _is_same(first.tolist(), second.tolist())
    if isinstance(first, dict):
        return _is_same(list(first.items()), list(second.items()))
    if isinstance(first, list | tuple):
        return len(first) == len(second) and all(map(_is_same, first, second))
    return bool(first == second or (first != first and second != second))


def _is_same_series(first: Any, second: Any) -> bool:
    if getattr(first, "dtype", None) != second.dtype or not hasattr(first, "iloc"):
        return False
    if second.dtype == object:
        return _is_same(first.to_numpy(), second.to_numpy())
    if second.dtype == "category" and not first.cat.categories.equals(second.cat.categories):
        return False
    return bool(first.array.equals(second.array))


def _returns_as_it_is(column: pa.ChunkedArray, batch_format: str) -> bool:
    """Such a column is not worth comparing."""
    kind = column.type
    if types.is_string(kind):
        return batch_format == "numpy" and column.null_count < len(column)
    if types.is_floating(kind):
        # pandas has one mark for both NaN and a missing value.
        has_nan = batch_format == "pandas" and np.isnan(column.to_numpy()).any()
        return not (column.null_count or has_nan)
    return bool((types.is_integer(kind) or types.is_boolean(kind)) and not column.null_count)


def _from_batch(batch: Any, given: Any, table: pa.Table, batch_format: str, owner: str) -> pa.Table:
    columns = columns_of(batch, owner)
    for name, source in zip(table.schema.names, table.columns, strict=True):
        if (
            batch_format == "pyarrow"
            or name not in columns
            or _returns_as_it_is(source, batch_format)
        ):
            continue
        values = columns[name]
        # The function may have written into what it was given, so the input is converted again.
        if batch_format == "pandas":
            if _is_same_series(values, convert.to_batch(table.select([name]), "pandas")[name]):
                columns[name] = source
        elif values is given[name] and _is_same(values, convert.to_numpy(source)):
            columns[name] = source
        elif getattr(source.type, "tz", None) and getattr(values, "dtype", 0) == given[name].dtype:
            # NumPy was given the times in UTC, since it has no time zones.
            columns[name] = pa.array(values, source.type) if values.ndim == 1 else values
    return to_table(columns, owner)


def through_batch(
    function: Callable[[Any], Any], table: pa.Table, batch_format: str, owner: str
) -> list[pa.Table]:
    batch = convert.to_batch(table, batch_format)
    given = dict(batch) if batch_format == "numpy" else None
    returned = function(batch)
    return [
        _from_batch(it, given, table, batch_format, owner)
        for it in (returned if isinstance(returned, Iterator) else [returned])
    ]


def through_rows(function: Callable[[Any], Any], table: pa.Table, owner: str) -> pa.Table:
    given = {name: convert.row_values(table[name]) for name in table.column_names}
    rows = (dict(zip(given, row, strict=True)) for row in zip(*given.values(), strict=True))
    columns = rows_to_columns([function(row) for row in rows], owner)
    floats = []
    for name in columns.keys() & given.keys():
        values, source = columns[name], table[name]
        if all(map(operator.is_, values, given[name])) and (
            not types.is_nested(source.type) or _is_same(values, convert.row_values(source))
        ):
            columns[name] = source
        elif source.type == pa.float32():
            floats.append(name)
    mapped = to_table(columns, owner)
    # Python has only doubles, which a model would refuse.
    for name in floats:
        if mapped[name].type == pa.float64():
            at = mapped.column_names.index(name)
            mapped = mapped.set_column(at, name, mapped[name].cast(pa.float32()))
    return mapped
