"""CSV files. C++ works out how each was saved and cuts it into pieces; pyarrow parses those."""

import codecs
import contextlib
import dataclasses
import functools
import mmap
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from stretto import _core
from stretto.data._reader.csv_numbers import as_numbers, spoiler_of
from stretto.data._reader.files import File, FileSource, blaming, require_unchanged, with_partition
from stretto.data._reader.schemas import conformed, unified
from stretto.data._reader.source import BLOCK_BYTES, between, require_columns

_COMPRESSED = (".gz", ".bz2", ".zst", ".lz4")
_NO_EFFECT = ("use_threads", "block_size", "newlines_in_values", "check_utf8")
_RENAMED = {"decimal_point": "decimal", "include_columns": "columns"}
ENDINGS = tuple(kind + ending for kind in (".csv", ".tsv") for ending in ("", *_COMPRESSED))


@dataclasses.dataclass(frozen=True)
class CsvOptions:
    """What is None is worked out from the file."""

    columns: Sequence[str] | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    skip_rows: int | None = None
    column_names: Sequence[str] | None = None
    column_types: Mapping[str, Any] | None = None
    null_values: Sequence[str] | None = None

    def updated_from(self, reading: Any, parsing: Any, conversion: Any) -> "CsvOptions":
        """Takes what differs from the defaults in pyarrow's option objects."""
        changes = {}
        for given in filter(None, (reading, parsing, conversion)):
            default = type(given)()
            for name in dir(default):
                value = getattr(given, name)
                if (
                    name.startswith("_")
                    or name in _NO_EFFECT
                    or callable(value)
                    or value == getattr(default, name)
                ):
                    continue
                if (ours := _RENAMED.get(name, name)) not in self.__dataclass_fields__:
                    raise ValueError(
                        f"read_csv does not support {type(given).__name__}({name}=...)."
                    )
                changes[ours] = value
        return dataclasses.replace(self, **changes)


def _wide_encoding(start: bytes) -> str | None:
    if start.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if start.startswith((b"PK\x03\x04", b"PAR1", b"\xd0\xcf\x11\xe0")):
        raise ValueError("It is a spreadsheet, an archive or Parquet, and not CSV.")
    if start.count(0) > len(start) / 3:
        return "utf-16-le" if start[1::2].count(0) > start[::2].count(0) else "utf-16-be"
    return None


@functools.lru_cache(maxsize=1)
def _whole_in_utf8(file: File, encoding: str | None) -> bytes:
    """For a file that cannot be entered in the middle."""
    with (file.filesystem.open_input_stream if file.remote else pa.input_stream)(
        file.path
    ) as stream:
        data: bytes = stream.read()
    encoding = encoding or _wide_encoding(data[:256])
    return data.decode(encoding).encode() if encoding else data


def _narrow_encoding(text: Any) -> str:
    decoder = codecs.getincrementaldecoder("utf-8")()
    has_utf8 = False
    for start in range(0, len(text), BLOCK_BYTES):
        try:
            has_utf8 |= not decoder.decode(
                text[start : start + BLOCK_BYTES], start + BLOCK_BYTES >= len(text)
            ).isascii()
        except UnicodeDecodeError as error:
            if has_utf8 or not error.object[: error.start].isascii():
                raise ValueError(
                    f"It is UTF-8 up to byte {start + error.start}, and then is not. Repair it, or "
                    "pass encoding=."
                ) from None
            # In Western European text, such bytes stand among plain letters and not in long runs.
            if re.search(rb"[\x80-\xff]{4}", text[start : start + BLOCK_BYTES]):
                raise ValueError(
                    'It is neither UTF-8 nor Windows-1252. Name its own, as in encoding="cp1251".'
                ) from None
            return "cp1252"
    return "utf-8"


def _with_padding(*words: str) -> list[str]:
    return [*words, *(f" {word}" for word in words)]


class _CsvFile:
    """One file, and how it was saved."""

    def __init__(self, file: File, options: CsvOptions) -> None:
        self.file, self._options = file, options
        self._in_place = not (file.remote or options.encoding or file.path.endswith(_COMPRESSED))
        if not file.remote:
            with open(file.path, "rb") as opened:
                self._in_place &= not _wide_encoding(opened.read(256))
        with self._text() as text:
            self._encoding = _narrow_encoding(text)
            dialect = _core.sniff_csv(
                np.frombuffer(text, np.uint8),
                options.delimiter,
                options.decimal,
                options.skip_rows,
                not options.column_names,
            )
            self.chunks = _core.csv_chunks(np.frombuffer(text, np.uint8), dialect, BLOCK_BYTES)
        self._delimiter, self._decimal = dialect.delimiter, dialect.decimal
        self._padded = dialect.padded
        found = [
            name.decode(self._encoding) or f"Unnamed: {at}" for at, name in enumerate(dialect.names)
        ]
        self.names = list(options.column_names or found)
        if twice := [name for at, name in enumerate(self.names) if name in self.names[:at]]:
            raise ValueError(
                f"It has two columns named '{twice[0]}'. Pass column_names and skip_rows."
            )
        self._types = {
            name: pa.type_for_alias(kind) if isinstance(kind, str) else kind
            for name, kind in (options.column_types or {}).items()
        }
        self._grouped: dict[str, pa.DataType] = {}

    @contextlib.contextmanager
    def _text(self) -> Iterator[Any]:
        if not self._in_place or self.file.size == 0:
            yield _whole_in_utf8(self.file, self._options.encoding)
        else:
            with open(self.file.path, "rb") as opened:
                # It is unmapped with its last reference, which an error's traceback may hold.
                yield mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ)

    def parse(self, chunk: tuple[int, int, bool]) -> pa.Table:
        start, stop, has_blank_rows = chunk
        with self._text() as text:
            data = text[start:stop]
        if has_blank_rows:
            data = _core.without_blank_rows(data, self._delimiter)
        if self._encoding != "utf-8":
            data = data.decode(self._encoding).encode()
        if not data:
            return pa.table({name: pa.nulls(0) for name in self.names})
        conversion = pyarrow.csv.ConvertOptions(
            column_types=self._types,
            decimal_point=self._decimal,
            null_values=self._options.null_values,
            true_values=_with_padding("1", "True", "TRUE", "true"),
            false_values=_with_padding("0", "False", "FALSE", "false"),
        )
        # One block, so that types are inferred from all of the chunk.
        reading = pyarrow.csv.ReadOptions(column_names=self.names, block_size=len(data) + 1024)
        parsing = pyarrow.csv.ParseOptions(delimiter=self._delimiter, newlines_in_values=True)
        table = pyarrow.csv.read_csv(pa.py_buffer(data), reading, parsing, conversion)
        for at, name in enumerate(self.names):
            if name in self._grouped:
                if (numbers := as_numbers(table[at], self._decimal)) is None:
                    raise ValueError(f"The column '{name}' mixes ways of writing numbers.")
                table = table.set_column(at, name, numbers.cast(self._grouped[name]))
            elif self._padded and table[at].type == pa.string():
                table = table.set_column(at, name, pc.utf8_ltrim(table[at], " "))
        return table

    def survey(self) -> tuple[pa.Schema, list[int]]:
        """Parses it all once, for its rows and for types that hold all of each column."""
        kinds: dict[str, set[pa.DataType]] = {name: set() for name in self.names}
        written_as_text: set[str] = set()
        doubts: dict[str, str] = {}
        counts = []
        for table in map(self.parse, self.chunks):
            counts.append(len(table))
            for name, column in zip(self.names, table.columns, strict=True):
                kind = column.type
                if kind == pa.string() and name not in self._types and kind not in kinds[name]:
                    if (numbers := as_numbers(column, self._decimal)) is not None:
                        kind = numbers.type
                        written_as_text.add(name)
                    elif spoiler := spoiler_of(column):
                        doubts[name] = spoiler
                kinds[name].add(kind)
        if (
            counts
            and len(table)
            and re.fullmatch(r"(?i)(grand )?(total|sum|summe|gesamt):?", str(table[0][-1]))
        ):
            self._warn(
                f"Its last row, '{table[0][-1]}', looks like a sum and is read as data. Remove it."
            )
        for name, spoiler in doubts.items():
            self._warn(
                f"The column '{name}' is read as text because of values such as {spoiler!r}. Pass "
                "decimal= or null_values=, or convert it with map_batches; if it is text, say so "
                f'with column_types={{"{name}": "string"}}.'
            )
        for name, found in kinds.items():
            found.discard(pa.null())
            widest = pa.float64() if found == {pa.int64(), pa.float64()} else pa.string()
            self._types[name] = widest if len(found) > 1 else next(iter(found), pa.null())
            if name in written_as_text and self._types[name] != pa.string():
                self._grouped[name], self._types[name] = self._types[name], pa.string()
        fields = [(name, self._grouped.get(name, self._types[name])) for name in self.names]
        # A delimiter at the end of each line makes a column with neither name nor values.
        kept = [
            (name, kind)
            for name, kind in fields
            if kind != pa.null() or not name.startswith("Unnamed: ")
        ]
        return pa.schema(kept), counts

    def _warn(self, message: str) -> None:
        warnings.warn(f"{self.file.path}: {message}", stacklevel=5)


class Csv(FileSource):
    def __init__(self, files: list[File], options: CsvOptions) -> None:
        super().__init__(files)
        schemas: list[tuple[str, pa.Schema]] = []
        empty: list[tuple[str, pa.Schema]] = []
        for file in files:
            with blaming(file):
                opened = _CsvFile(file, options)
                schema, counts = opened.survey()
            table = with_partition(schema.empty_table(), file, options.columns)
            if options.columns and any(counts):
                require_columns(options.columns, table.schema, file.path)
                table = table.select(options.columns)
            (schemas if any(counts) else empty).append((file.path, table.schema))
            self._pieces += [
                (file, (opened, chunk), rows)
                for chunk, rows in zip(opened.chunks, counts, strict=True)
                if rows
            ]
        self._schema = unified(schemas or empty[:1])
        self.identity = repr((files, options))

    def read(self, piece: int, start: int = 0, stop: int | None = None) -> Iterator[pa.Table]:
        file, (opened, chunk), _ = self._pieces[piece]
        with blaming(file):
            require_unchanged(file)
            table = with_partition(opened.parse(chunk), file, None).select(self._schema.names)
        return between([conformed(table, self._schema, file.path)], start, stop)
