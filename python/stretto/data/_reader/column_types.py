"""The Arrow types that a dataset holds, and the type that holds the values of two others."""

import json
import math
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from pyarrow import types

_RAYS_TENSORS = (b"ray.data.arrow_tensor", b"ray.data.arrow_tensor_v2")


def is_list(kind: pa.DataType) -> bool:
    return bool(types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind))


def decoded_type(kind: pa.DataType) -> pa.DataType:
    """Without extensions and encodings. A tensor becomes lists of lists."""
    if isinstance(kind, pa.FixedShapeTensorType):
        nested = kind.value_type
        for axis in reversed(kind.permutation or range(len(kind.shape))):
            nested = pa.list_(nested, kind.shape[axis])
        return nested
    if isinstance(kind, pa.BaseExtensionType):
        return _inner_type(kind.storage_type)
    if types.is_dictionary(kind):
        return _inner_type(kind.value_type)
    if types.is_string_view(kind) or types.is_binary_view(kind):
        return pa.string() if types.is_string_view(kind) else pa.binary()
    if types.is_large_list(kind):
        return pa.large_list(_inner_type(kind.value_type))
    if is_list(kind):
        return pa.list_(_inner_type(kind.value_type), getattr(kind, "list_size", -1))
    if types.is_struct(kind):
        return pa.struct([(field.name, _inner_type(field.type)) for field in kind])
    return kind


def _inner_type(kind: pa.DataType) -> pa.DataType:
    return decoded_type(kind.storage_type if isinstance(kind, pa.BaseExtensionType) else kind)


def plain_type(kind: pa.DataType) -> pa.DataType:
    """As `decoded_type`, but categories stay, with codes that are wide enough for all blocks'."""
    values = decoded_type(kind)
    # Arrow cannot compare nested values, such as the intervals of pandas.cut.
    if types.is_dictionary(kind) and not (types.is_nested(values) or types.is_null(values)):
        return pa.dictionary(pa.int32(), values, kind.ordered)
    return values


def with_gaps(values: pa.Array, present: Sequence[bool]) -> pa.Array:
    """Spreads the values over the rows that are present, and leaves the others missing."""
    mask = np.asarray(present, bool)
    return values if mask.all() else values.take(pa.array(np.cumsum(mask) - 1, mask=~mask))


def _shaped(flat: pa.Array, shape: Sequence[int], axes: Sequence[int] | None = None) -> pa.Array:
    values = flat.flatten()
    if axes:
        places = np.arange(len(values)).reshape(-1, *shape)
        values = values.take(places.transpose(0, *(axis + 1 for axis in axes)).reshape(-1))
        shape = [shape[axis] for axis in axes]
    for size in reversed(shape):
        values = pa.FixedSizeListArray.from_arrays(values, size)
    return with_gaps(values, flat.is_valid().to_numpy(zero_copy_only=False))


def plain_column(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if types.is_primitive(kind := column.type):
        return column
    plain = plain_type(kind)
    if isinstance(kind, pa.FixedShapeTensorType):
        return pa.chunked_array(
            [_shaped(chunk.storage, kind.shape, kind.permutation) for chunk in column.chunks], plain
        )
    if types.is_dictionary(kind) and not types.is_dictionary(plain):
        values = [chunk.dictionary_decode() for chunk in column.chunks]
        return plain_column(pa.chunked_array(values, kind.value_type))
    return column if plain == kind else column.cast(plain)


def _shape_from_ray(field: pa.Field) -> list[int] | None:
    if getattr(field.type, "extension_name", "").encode() in _RAYS_TENSORS:
        return list(field.type.shape)
    notes = field.metadata or {}
    written = notes.get(b"ARROW:extension:metadata", b"")
    # Some releases of Ray pickle the shape, and a data file's pickle must not be loaded.
    if notes.get(b"ARROW:extension:name") in _RAYS_TENSORS and written.startswith(b"["):
        return list(json.loads(written))
    return None


def with_rays_tensors_shaped(table: pa.Table) -> pa.Table:
    """Ray Data writes a tensor as a flat list, and its shape beside the column's name."""
    for at, field in enumerate(table.schema):
        if (shape := _shape_from_ray(field)) and math.prod(shape):
            flat = plain_column(table[at]).combine_chunks()
            table = table.set_column(at, field.name, _shaped(flat, shape))
    return table


def wider(first: pa.DataType, second: pa.DataType) -> pa.DataType:
    """Both are plain. It raises an ArrowException if they hold different kinds of values."""
    if first == second or types.is_null(second):
        return first
    if types.is_null(first):
        return second
    if types.is_dictionary(first) and types.is_dictionary(second):
        values = wider(first.value_type, second.value_type)
        return pa.dictionary(pa.int32(), values, first.ordered and second.ordered)
    if types.is_dictionary(first) or types.is_dictionary(second):
        return wider(decoded_type(first), decoded_type(second))
    if is_list(first) and is_list(second):
        values = wider(first.value_type, second.value_type)
        if types.is_large_list(first) or types.is_large_list(second):
            return pa.large_list(values)
        sizes = {getattr(kind, "list_size", -1) for kind in (first, second)}
        return pa.list_(values, sizes.pop() if len(sizes) == 1 else -1)
    if types.is_struct(first) and types.is_struct(second):
        fields = {field.name: field.type for field in first}
        for field in second:
            fields[field.name] = wider(fields.get(field.name, pa.null()), field.type)
        return pa.struct(fields)
    pair = [pa.schema([("", kind)]) for kind in (first, second)]
    return pa.unify_schemas(pair, promote_options="permissive")[0].type
