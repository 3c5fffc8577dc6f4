"""JSON files, which pyarrow parses. A piece is a chunk of lines, or a file that cannot be cut."""

import codecs
import io
import json
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from stretto.data._reader.convert import LARGEST_EXACT
from stretto.data._reader.files import (
    COMPRESSED,
    File,
    FileSource,
    arrow_buffer,
    blaming,
    filesystem_of,
    require_unchanged,
    with_partition,
)
from stretto.data._reader.schemas import CommonSchema, conformed
from stretto.data._reader.source import BLOCK_BYTES, between

ENDINGS = tuple(
    kind + ending for kind in (".json", ".jsonl", ".ndjson") for ending in ("", *COMPRESSED)
)
# pyarrow reads blocks whose size fits 31 bits.
_MOST_BYTES = 2**31 - 2048


def _chunks(file: File) -> Iterator[bytes]:
    """Whole lines if each holds a row, and otherwise all of the file at once."""
    with io.BufferedReader(filesystem_of(file).open_input_stream(file.path)) as stream:
        data = stream.read(BLOCK_BYTES) + stream.readline()
        first = data.removeprefix(codecs.BOM_UTF8).lstrip().partition(b"\n")[0].rstrip()
        if not (first.startswith(b"{") and first.endswith(b"}")):
            data += stream.read()
        while data:
            yield data
            data = stream.read(BLOCK_BYTES) + stream.readline()


def _with_times_as_text(kind: pa.DataType) -> pa.DataType:
    """pyarrow takes text for a time if all of a chunk's looks like one, and drops its offset."""
    if pa.types.is_struct(kind):
        return pa.struct([(field.name, _with_times_as_text(field.type)) for field in kind])
    if pa.types.is_list(kind):
        return pa.list_(_with_times_as_text(kind.value_type))
    return pa.string() if pa.types.is_timestamp(kind) else kind


def _without_null_type(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_struct(kind):
        return pa.struct([(field.name, _without_null_type(field.type)) for field in kind])
    if pa.types.is_list(kind):
        return pa.list_(_without_null_type(kind.value_type))
    return pa.bool_() if pa.types.is_null(kind) else kind


def _with_null_type(array: pa.Array, kind: pa.DataType) -> pa.Array:
    """Undoes `_without_null_type`, for which Arrow has no cast."""
    if array.type == kind:
        return array
    if pa.types.is_struct(kind):
        parts = [_with_null_type(array.field(it.name), it.type) for it in kind]
        return pa.StructArray.from_arrays(parts, fields=list(kind), mask=array.is_null())
    if pa.types.is_list(kind):
        values = _with_null_type(array.values, kind.value_type)
        return pa.ListArray.from_arrays(array.offsets, values, mask=array.is_null())
    return pa.nulls(len(array))


def _read_objects(data: pa.Buffer, schema: pa.Schema, others: str) -> pa.Table:
    def read(schema: pa.Schema) -> pa.Table:
        reading = pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1024)
        parsing = pyarrow.json.ParseOptions(schema, True, others)
        return pyarrow.json.read_json(pa.BufferReader(data), reading, parsing)

    table = read(schema)
    try:
        table.validate(full=True)
    except pa.ArrowInvalid:
        # pyarrow loses the nulls that a list has before the type of its items is known.
        found = table.schema
        typed = read(pa.schema(_without_null_type(pa.struct(found))))
        columns = [_with_null_type(typed[it.name].combine_chunks(), it.type) for it in found]
        table = pa.Table.from_arrays(columns, schema=found)
        table.validate(full=True)
    return table


def _large_floats(column: pa.ChunkedArray) -> set[float]:
    if pa.types.is_struct(column.type):
        return set().union(*map(_large_floats, column.flatten()))
    if pa.types.is_list(column.type):
        return _large_floats(pc.list_flatten(column))
    if column.type != pa.float64():
        return set()
    return set(column.filter(pc.greater_equal(pc.abs(column), float(LARGEST_EXACT))).to_pylist())


def _refuse_rounded(name: str, large: set[float], data: bytes) -> None:
    """pyarrow makes a float of an integer beyond 64 bits, and of one that stands among floats."""

    def check(digits: str) -> None:
        if float(digits) in large and float(digits) != int(digits):
            raise ValueError(
                f"The column '{name}' would round {digits} to a float. Give its type, such as "
                "uint64, in parse_options=pyarrow.json.ParseOptions(explicit_schema=...)."
            )

    decoder, text, at = json.JSONDecoder(parse_int=check), data.decode(), 0
    while (at := text.find("{", at)) >= 0:
        at = decoder.raw_decode(text, at)[1]


class Json(FileSource):
    """It reads the files through once, for their rows and for types that hold every value."""

    def __init__(self, files: list[File], declared: pa.Schema | None, others: str) -> None:
        super().__init__(files)
        self._declared, self._others = pa.schema(declared or []), others
        common = CommonSchema()
        for file in files:
            start, names = 0, set()
            counts: dict[tuple[int, int] | None, int] = {}
            with blaming(file):
                for data in _chunks(file):
                    table = self._parse(data, self._declared)
                    fields = [
                        it
                        if it.name in self._declared.names
                        else it.with_type(_with_times_as_text(it.type))
                        for it in table.schema
                    ]
                    common.add(pa.schema(fields), file.path)
                    names.update(table.column_names)
                    counts[start, len(data)] = len(table)
                    start += len(data)
            if file.path.endswith(COMPRESSED):
                counts = {None: sum(counts.values())}
            own = file._replace(partition=tuple(it for it in file.partition if it[0] not in names))
            self._pieces += [(own, chunk, rows) for chunk, rows in counts.items() if rows]
        self._stored = common.schema
        self._schema = with_partition(self._stored.empty_table(), files[0], None).schema
        self.identity = repr((files, str(self._stored)))

    def _parse(self, data: bytes, schema: pa.Schema) -> pa.Table:
        data = data.removeprefix(codecs.BOM_UTF8).strip()
        if not data:
            return pa.table({})
        if len(data) > _MOST_BYTES:
            raise ValueError("It is one text of over 2 GiB. Write each row on a line of its own.")
        if is_array := data.startswith(b"["):
            # pyarrow reads only objects.
            data, schema = b'{"rows":%b}' % data, pa.schema({"rows": pa.list_(pa.struct(schema))})
        try:
            table = _read_objects(arrow_buffer(data), schema, self._others)
        except pa.ArrowInvalid as error:
            raise ValueError(
                f"{error}\nIt must hold objects in UTF-8, one after another or in one array, and "
                "each key must have one kind of value."
            ) from None
        if is_array:
            table = pa.Table.from_struct_array(table["rows"].combine_chunks().flatten())
        for name in set(table.column_names).difference(self._declared.names):
            if large := _large_floats(table[name]):
                _refuse_rounded(name, large, data)
        return table

    def _decode(self, file: File, chunk: tuple[int, int] | None) -> Iterator[pa.Table]:
        with blaming(file):
            require_unchanged(file)
            if chunk is None:
                yield from (self._parse(data, self._stored) for data in _chunks(file))
            else:
                with filesystem_of(file).open_input_file(file.path) as opened:
                    data = opened.read_at(chunk[1], chunk[0])
                yield self._parse(data, self._stored)

    def read(self, piece: int, start: int = 0, stop: int | None = None) -> Iterator[pa.Table]:
        file, chunk, _ = self._pieces[piece]
        for block in between(self._decode(file, chunk), start, stop):
            # Another file may hold a column whose value this one has from its folder.
            own = block.drop_columns(
                [key for key, _ in file.partition if key in self._stored.names]
            )
            yield conformed(with_partition(own, file, None), self._schema, file.path)
