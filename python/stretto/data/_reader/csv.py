"""CSV files. A piece is a chunk of whole rows, which pyarrow parses."""

import collections
import contextlib
import dataclasses
import functools
import io
import itertools
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from stretto import _core
from stretto.data._reader.csv_sniffer import Sniffer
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
from stretto.data._reader.schemas import conformed, unified
from stretto.data._reader.source import BLOCK_BYTES, between, require_columns

_NO_EFFECT = ("use_threads", "block_size", "newlines_in_values", "check_utf8")
_RENAMED = {"decimal_point": "decimal", "include_columns": "columns"}
ENDINGS = tuple(kind + ending for kind in (".csv", ".tsv") for ending in ("", *COMPRESSED))
_SAMPLE_CHARACTERS = 1 << 16
# Above the header, this line tells Excel the delimiter.
_EXCEL_DELIMITER = re.compile('\ufeff?"?sep=(.)"?[\r\n]+')
_UNNAMED = "Unnamed: "
# As a number, a code would lose its leading zeros or its last digits.
_CODE = {pa.int64(): r"^\s*0[\dxX]", pa.float64(): r"^\s*(0\d|\d{19,}\s*$)"}
_ANY_CODE = r"(^|[^\d.eE+-])(0[\dxX]|\d{19})"
# A spreadsheet may show a number like this. A match leads to a message, and never to a value.
_SHOWN_NUMBER = (
    r"^[-+(\x{2212}\pZ\p{Sc}]*\pN+([,.'\pZ]\pN{3})*([,.]\pN+)?([eE][-+]?\d+)?[-)%\pZ\p{Sc}]*$"
)

#: Its start and stop in the file's text as UTF-8, and whether it has blank rows.
_Chunk = tuple[int, int, bool]


@dataclasses.dataclass(frozen=True)
class CsvOptions:
    """The arguments of read_csv that say how its files are read."""

    columns: Sequence[str] | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    skip_rows: int | None = None
    column_names: Sequence[str] | None = None
    column_types: Mapping[str, Any] | None = None
    null_values: Sequence[str] | None = None
    thousands: str | None = None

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


@contextlib.contextmanager
def _open_text(file: File, encoding: str) -> Iterator[io.TextIOWrapper]:
    stream = filesystem_of(file).open_input_stream(file.path)
    try:
        with io.TextIOWrapper(stream, encoding, newline="") as text:
            yield text
    except UnicodeError as error:
        reason = getattr(error, "reason", error)
        raise ValueError(
            f"It is not text in {encoding}: {reason}. Name its encoding, as in "
            'encoding="cp1252" or encoding="utf-16", or save it as CSV in UTF-8.'
        ) from None


@functools.lru_cache(maxsize=1)
def _whole_in_utf8(file: File, encoding: str | None) -> bytes:
    """This is for a file that cannot be entered in the middle."""
    with filesystem_of(file).open_input_stream(file.path) as stream:
        data: bytes = stream.read()
    return data.decode(encoding).encode() if encoding else data


def _matches(column: Any, pattern: str) -> int:
    return int(pc.sum(pc.match_substring_regex(column, pattern), min_count=0).as_py())


def _is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind))


class _CsvFile:
    def __init__(self, file: File, options: CsvOptions) -> None:
        self.file, self._options = file, options
        self._in_place = not (options.encoding or file.path.endswith(COMPRESSED))
        self._delimiter, self._decimal = ",", options.decimal or "."
        self.names = list(options.column_names or ())
        self._types = {
            name: pa.type_for_alias(kind) if isinstance(kind, str) else kind
            for name, kind in (options.column_types or {}).items()
        }

    def survey(self, sniffer: Sniffer) -> tuple[pa.Schema, dict[_Chunk, int]]:
        """Reads it all once, for the rows of each chunk and for types that hold every value."""
        kinds: dict[str, set[pa.DataType]] = collections.defaultdict(set)
        counts = {}
        with _open_text(self.file, self._options.encoding or "utf-8") as text:
            for chunk, data in self._chunks(text, *self._read_top(text, sniffer)):
                table = self._parse(data)
                counts[chunk] = len(table)
                self._add_kinds(kinds, table, data)
        if counts and str(table[0][-1]).lower().rstrip(":") in ("total", "grand total", "sum"):
            self._warn(f"Its last row, '{table[0][-1]}', looks like a sum and is read as data.")
        for name in self.names:
            found = kinds[name] - {pa.null()}
            widest = pa.float64() if found == {pa.int64(), pa.float64()} else pa.string()
            self._types.setdefault(name, widest if len(found) > 1 else next(iter(found), pa.null()))
        return self._schema(), counts

    def read(self, chunk: _Chunk) -> pa.Table:
        start, stop, has_blank_rows = chunk
        if self._in_place:
            with filesystem_of(self.file).open_input_file(self.file.path) as opened:
                data = opened.read_at(stop - start, start)
        else:
            data = _whole_in_utf8(self.file, self._options.encoding)[start:stop]
        return self._parse(self._without_blank_rows(data) if has_blank_rows else data)

    def _read_top(self, text: io.TextIOWrapper, sniffer: Sniffer) -> tuple[bytes, bytes]:
        """Takes the delimiter and names. Returns what it read above the rows, and of the rows."""
        options = self._options
        above = list(itertools.islice(text, options.skip_rows or 0))
        lines = text.readlines(_SAMPLE_CHARACTERS)
        if lines and "\0" in lines[0]:
            raise UnicodeError("it has NUL bytes")
        if lines and (declared := _EXCEL_DELIMITER.fullmatch(lines[0])):
            above.append(lines.pop(0))
            delimiter = options.delimiter or declared[1]
            options = dataclasses.replace(options, delimiter=delimiter, skip_rows=len(above))
        self._delimiter, skipped, has_title = sniffer.sniff(lines, options)
        if has_title:
            self._warn(
                f"What stands above line {skipped + 1} is taken for a title. If it is one, say so "
                f"with skip_rows={skipped}."
            )
        rest, size = "".join(lines[skipped:]).encode(), 0
        if rest and not self.names:
            if not (size := _core.leading_csv_rows(rest + b"\n", self._delimiter, 1)[0]):
                raise ValueError("A quote in its header is never closed.")
            names = self._read_csv(rest[:size] + b"\n").column_names
            if names[1:] and all(name.startswith(" ") for name in names[1:]):
                self._warn("A space follows each delimiter, and is kept in values that are text.")
            self.names = [name.strip() or f"{_UNNAMED}{at}" for at, name in enumerate(names)]
        if twice := [name for name, count in collections.Counter(self.names).items() if count > 1]:
            raise ValueError(
                f"It has two columns named '{twice[0]}'. Pass column_names and skip_rows."
            )
        return "".join(above + lines[:skipped]).encode() + rest[:size], rest[size:]

    def _chunks(
        self, text: io.TextIOWrapper, above: bytes, rest: bytes
    ) -> Iterator[tuple[_Chunk, bytes]]:
        start, line, wanted = len(above), above.count(b"\n") + 1, BLOCK_BYTES
        warned = False
        while rest := rest + text.read(max(wanted - len(rest), 0)).encode():
            at_end = len(rest) < wanted
            size, has_blank_rows, stray_quote = _core.leading_csv_rows(
                rest + b"\n" if at_end else rest, self._delimiter, wanted
            )
            if at_end and not size:
                raise ValueError(f"A quote that opens on line {line} is never closed.")
            if stray_quote is not None and not warned:
                warned, stray_line = True, line + rest.count(b"\n", 0, stray_quote)
                self._warn(
                    f"On line {stray_line}, text follows a closing quote, so quotes are lost and "
                    'rows may be joined. Inside quotes, write a quote as "".'
                )
            # A row may be longer than a block.
            wanted = BLOCK_BYTES if size else 2 * wanted
            data, rest = rest[:size], rest[size:]
            if rows := self._without_blank_rows(data) if has_blank_rows else data:
                yield (start, start + len(data), has_blank_rows), rows
            start, line = start + len(data), line + data.count(b"\n")

    def _without_blank_rows(self, data: bytes) -> bytes:
        return _core.without_blank_rows(data + b"\n", self._delimiter)

    def _read_csv(self, data: bytes, **conversion: Any) -> pa.Table:
        # There is one block, so that types are inferred from all of the chunk.
        reading = pyarrow.csv.ReadOptions(column_names=self.names, block_size=len(data) + 1024)
        parsing = pyarrow.csv.ParseOptions(delimiter=self._delimiter, newlines_in_values=True)
        converting = pyarrow.csv.ConvertOptions(
            decimal_point=self._decimal, null_values=self._options.null_values, **conversion
        )
        try:
            return pyarrow.csv.read_csv(arrow_buffer(data), reading, parsing, converting)
        except pa.ArrowInvalid as error:
            raise ValueError(
                f"{error}\nIt was read with delimiter={self._delimiter!r} and "
                f"decimal={self._decimal!r}, as the columns {self.names[:8]}. Mend that row, or "
                "pass one of those, skip_rows= or column_names=."
            ) from None

    def _as_text(self, data: bytes, names: list[str]) -> pa.Table:
        if not names:
            return pa.table({})
        types = dict.fromkeys(names, pa.string())
        return self._read_csv(
            data, column_types=types, include_columns=names, strings_can_be_null=True
        )

    def _parse(self, data: bytes) -> pa.Table:
        mark = self._options.thousands
        declared = [name for name in self._options.column_types or () if name in self.names]
        grouped = [name for name in declared if mark and _is_number(self._types[name])]
        table = self._read_csv(data, column_types=self._types | dict.fromkeys(grouped, pa.string()))
        for name, column in zip(grouped, self._as_text(data, grouped).columns, strict=True):
            digits = pc.replace_substring(pc.utf8_trim_whitespace(column), mark, "")
            numbers = pc.replace_substring(digits, self._decimal, ".").cast(self._types[name])
            table = table.set_column(self.names.index(name), name, numbers)
        return table

    def _add_kinds(self, kinds: dict[str, set[pa.DataType]], table: pa.Table, data: bytes) -> None:
        found = {field.name: field.type for field in table.schema if field.name not in self._types}
        for name in self._options.columns or found:
            if found.get(name) == pa.string() and pa.string() not in kinds[name]:
                self._question_text(name, table[name])
        if _matches(pa.array([data], pa.large_binary()), _ANY_CODE):
            numbers = [name for name, kind in found.items() if kind in _CODE]
            for name, written in zip(numbers, self._as_text(data, numbers).columns, strict=True):
                if _matches(written, _CODE[found[name]]):
                    found[name] = pa.string()
        for name, kind in found.items():
            kinds[name].add(kind)

    def _question_text(self, name: str, column: pa.ChunkedArray) -> None:
        """Speaks up if a column of text is mostly numbers."""
        missing = pa.array(self._options.null_values or pyarrow.csv.ConvertOptions().null_values)
        values = column.filter(pc.invert(pc.is_in(column, missing)))
        if name.startswith(_UNNAMED) or 2 * _matches(values, _SHOWN_NUMBER) <= len(values):
            return
        plain = rf"^\s*-?\d+(\{self._decimal}\d+)?([eE][-+]?\d+)?\s*$"
        odd = values[max(pc.index(pc.match_substring_regex(values, plain), False).as_py(), 0)]
        message = (
            f"The column '{name}' would be numbers but for values such as {odd.as_py()!r}. Pass "
            "decimal= or null_values=, or thousands= with its type in column_types. If it is "
            f'text, say so with column_types={{"{name}": "string"}}.'
        )
        # Where commas do not part the columns, they may well be decimal.
        if self._delimiter != "," and not self._options.decimal and "," in odd.as_py():
            raise ValueError(message)
        self._warn(message)

    def _schema(self) -> pa.Schema:
        # A delimiter at the end of each line makes a column with neither name nor values.
        names = [
            name
            for name in self.names
            if self._types[name] != pa.null() or not name.startswith(_UNNAMED)
        ]
        # pandas leaves the first columns, its index, without names. A title leaves the last ones.
        if self._options.skip_rows is None and names[1:] and names[-1].startswith(_UNNAMED):
            raise ValueError(
                f"Its header, {names[:8]}, has too few names. Pass skip_rows= with the number of "
                "lines above the true header, which may be 0."
            )
        return pa.schema([(name, self._types[name]) for name in names])

    def _warn(self, message: str) -> None:
        warnings.warn(f"{self.file.path}: {message}", stacklevel=2)


class Csv(FileSource):
    def __init__(self, files: list[File], options: CsvOptions) -> None:
        super().__init__(files)
        schemas: list[tuple[str, pa.Schema]] = []
        empty: list[tuple[str, pa.Schema]] = []
        with Sniffer() as sniffer:
            for file in files:
                with blaming(file):
                    opened = _CsvFile(file, options)
                    schema, counts = opened.survey(sniffer)
                table = with_partition(schema.empty_table(), file, options.columns)
                if options.columns and counts:
                    require_columns(options.columns, table.schema, file.path)
                    table = table.select(options.columns)
                (schemas if counts else empty).append((file.path, table.schema))
                self._pieces += [(file, (opened, chunk), rows) for chunk, rows in counts.items()]
        self._schema = unified(schemas or empty[:1])
        self.identity = repr((files, options))

    def read(self, piece: int, start: int = 0, stop: int | None = None) -> Iterator[pa.Table]:
        file, (opened, chunk), _ = self._pieces[piece]
        with blaming(file):
            require_unchanged(file)
            table = with_partition(opened.read(chunk), file, None).select(self._schema.names)
        return between([conformed(table, self._schema, file.path)], start, stop)
