"""Cuts slabs into the batches that a loop sees."""

import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import pyarrow as pa
import pyarrow.compute

from stretto.data._reader import convert
from stretto.data._reader.column_types import is_list
from stretto.data._reader.epoch_reader import Slab
from stretto.data._reader.source import require_columns


def _numpy_parts(column: pa.Array, spans: list[tuple[int, int]]) -> list[Any]:
    dense = convert.as_dense(column, own=True)
    if dense is None:
        return [convert.to_numpy(column[start:stop], own=True) for start, stop in spans]
    # All but the last are equally long, and iterating makes views faster than slicing does.
    last = spans[-1][0]
    return [*dense[:last].reshape(len(spans) - 1, spans[0][1], *dense.shape[1:]), dense[last:]]


def _as_dicts(slab: Slab, columns: list[Any]) -> Iterator[dict[str, Any]]:
    names = slab.table.schema.names
    return (dict(zip(names, values, strict=True)) for values in zip(*columns, strict=True))


def plain_batches(batch_format: str, slab: Slab) -> Iterator[Any]:
    if batch_format == "numpy":
        return _as_dicts(slab, [_numpy_parts(column, slab.spans) for column in slab.columns])
    table = pa.Table.from_batches([slab.table])
    return (convert.to_batch(table[start:stop], batch_format) for start, stop in slab.spans)


def _holds_nulls(column: pa.Array | pa.ChunkedArray) -> tuple[bool, pa.DataType]:
    """Also gives the type of its innermost values."""
    if column.null_count or not is_list(column.type):
        return column.null_count > 0, column.type
    return _holds_nulls(pa.compute.list_flatten(column))


def _is_numeric(kind: pa.DataType) -> bool:
    if is_list(kind):
        return _is_numeric(kind.value_type)
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or kind == pa.bool_())


class TorchBatches:
    """Numbers become tensors that share the slab's memory. Anything else becomes a list."""

    def __init__(self, dtypes: Any, *, pins: bool) -> None:
        import torch

        self._torch, self._pins = torch, pins
        # Slabs are allocated on another thread, whose current GPU would be the first.
        self._gpu = torch.cuda.current_device() if pins else -1
        given = dtypes.values() if isinstance(dtypes, Mapping) else [dtypes]
        if not all(dtype is None or isinstance(dtype, torch.dtype) for dtype in given):
            raise TypeError(f"dtypes must be a torch.dtype or a dict of them, not {dtypes!r:.60}.")
        self._dtypes = dtypes

    def _dtype_of(self, name: str) -> Any:
        return self._dtypes.get(name) if isinstance(self._dtypes, Mapping) else self._dtypes

    def check(self, table: pa.Table, owner: str) -> None:
        if isinstance(self._dtypes, Mapping):
            require_columns(self._dtypes, table.schema, owner)
        for name, column in zip(table.column_names, table.columns, strict=True):
            has_nulls, kind = _holds_nulls(column)
            # Anything else comes as a list, which can hold None.
            if not has_nulls or not _is_numeric(kind):
                continue
            dtype = self._dtype_of(name)
            as_floats = pa.types.is_floating(kind) if dtype is None else dtype.is_floating_point
            if not as_floats or not (pa.types.is_floating(kind) or pa.types.is_integer(kind)):
                raise ValueError(
                    f"The column '{name}' ({column.type}) has missing values in {owner}, which "
                    "its tensor cannot hold. Fill them in with map_batches or drop them with "
                    "filter; numbers can also become NaN, with a float in dtypes."
                )

    def cut(self, slab: Slab) -> Iterator[dict[str, Any]]:
        columns = []
        for name, given in zip(slab.table.schema.names, slab.columns, strict=True):
            dtype, column = self._dtype_of(name), given
            is_whole = pa.types.is_integer(given.type) or pa.types.is_null(given.type)
            if is_whole and given.null_count and dtype is not None and dtype.is_floating_point:
                column = given.cast(pa.float64(), safe=False)
            dense = convert.as_dense(column, own=True) if self._pins else None
            if dense is not None and dense.dtype.kind in "biuf":
                columns.append(self._pinned_parts(dense, dtype, slab.spans))
                continue
            parts = _numpy_parts(column, slab.spans)
            plain = dtype is None and not is_list(column.type) and parts[0].dtype.kind in "biuf"
            make: Callable[[Any], Any] = (
                self._torch.from_numpy if plain else functools.partial(self._tensor, dtype)
            )
            columns.append(map(make, parts))
        return _as_dicts(slab, columns)

    def _pinned_parts(self, dense: Any, dtype: Any, spans: list[tuple[int, int]]) -> Any:
        """The slab is pinned, but a cast, a boolean or a missing value makes a copy that is not."""
        whole = self._torch.from_numpy(dense)
        if dtype not in (None, whole.dtype) or not whole.is_pinned():
            pinned = self._torch.empty(whole.shape, dtype=dtype or whole.dtype, pin_memory=True)
            whole = pinned.copy_(whole)
        return whole.split([stop - start for start, stop in spans])

    def _tensor(self, dtype: Any, values: Any) -> Any:
        if values.dtype.kind in "biuf":
            tensor = self._torch.from_numpy(values)
            return tensor if dtype is None else tensor.to(dtype)
        return [self._tensor(dtype, row) if getattr(row, "ndim", 0) else row for row in values]

    def pinned(self, size: int) -> tuple[int, object]:
        with self._torch.cuda.device(self._gpu):
            memory = self._torch.empty(size, dtype=self._torch.uint8, pin_memory=True)
        return memory.data_ptr(), memory
