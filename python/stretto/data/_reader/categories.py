"""Carries categories past the feed, which moves only plain values."""

import bisect

import pyarrow as pa
import pyarrow.compute as pc


class Categories:
    """Each column's, in the order in which one pass meets them. So a value keeps its code.

    One thread notes blocks, and another encodes their rows later.
    """

    def __init__(self) -> None:
        # A column's categories, and how many there were after each block that brought new ones.
        self._known: dict[str, tuple[pa.Array, list[int]]] = {}
        self._used: dict[str, int] = {}

    def note(self, block: pa.Table, schema: pa.Schema) -> None:
        """`schema` has the types that the block's columns are to get."""
        for name, kind in zip(schema.names, schema.types, strict=True):
            if not pa.types.is_dictionary(kind):
                continue
            values, sizes = self._known.get(name, (pa.array([], kind.value_type), [0]))
            has_them = name in block.column_names and pa.types.is_dictionary(block[name].type)
            for chunk in block[name].chunks if has_them else ():
                if not values.equals(chunk.dictionary):
                    both = [it.cast(kind.value_type) for it in (values, chunk.dictionary)]
                    values = pc.unique(pa.concat_arrays(both)).drop_null()
            self._known[name] = values, sizes if sizes[-1] == len(values) else [*sizes, len(values)]

    def encoded(self, column: pa.Array, field: pa.Field) -> pa.Array:
        if not pa.types.is_dictionary(field.type):
            return column
        values, sizes = self._known[field.name]
        codes = pc.index_in(column.cast(values.type), values)
        # Leaving out what has been read ahead makes the result independent of timing.
        used = max(self._used.get(field.name, 0), (pc.max(codes).as_py() or 0) + 1)
        self._used[field.name] = used
        size = sizes[min(bisect.bisect_left(sizes, used), len(sizes) - 1)]
        return pa.DictionaryArray.from_arrays(
            codes, values[:size].cast(column.type), ordered=field.type.ordered
        )
