"""Asks DuckDB's sniffer for a CSV file's delimiter and header line.

The sniffer has an answer for any text, and would rather skip rows or see one column than fail. So
an answer that the sample does not bear out is refused, with the argument that decides.
"""

import itertools
import tempfile
from collections.abc import Sequence
from typing import Any, NamedTuple

import pyarrow.csv


class _Answer(NamedTuple):
    delimiter: str
    skipped: int = 0
    has_header: bool = True
    #: Only above a column of numbers or dates can a header be told from a row.
    has_typed_column: bool = False
    width: int = 1

    @property
    def is_sure(self) -> bool:
        return self.has_header and self.has_typed_column


def _require_one_delimiter(lines: Sequence[str], answer: _Answer) -> None:
    for other in ";\t|".replace(answer.delimiter, ""):
        is_common = 2 * sum(other in line for line in lines) >= len(lines)
        if is_common and (answer.width == 1 or other in lines[0]):
            raise ValueError(
                f"Its delimiter could be {answer.delimiter!r} or {other!r}. Pass delimiter=, and "
                "skip_rows= if it has a title."
            )


class Sniffer:
    """DuckDB's threads end with the `with` block, so that the process may fork afterwards."""

    def __init__(self) -> None:
        # A process that is only handed a dataset does not pay for this import.
        try:
            import duckdb
        except ImportError:
            raise ImportError("read_csv needs duckdb. Run: pip install duckdb") from None
        self._refusal = duckdb.InvalidInputException
        self._connection = duckdb.connect(config={"threads": 1, "autoload_known_extensions": False})

    def __enter__(self) -> "Sniffer":
        return self

    def __exit__(self, *_: object) -> None:
        self._connection.close()

    def sniff(self, first_lines: Sequence[str], options: Any) -> tuple[str, int, bool]:
        """Returns the delimiter, the number of lines to skip, and whether those hold a title."""
        # The codec takes a byte-order mark off.
        bare = [line.encode().decode("utf-8-sig").strip(" \r\n\x1a") for line in first_lines]
        places = [at for at, line in enumerate(bare) if line.strip(",;\t| ")]
        if not places:
            return options.delimiter or ",", len(first_lines), False
        # The sample must not end inside a quoted value.
        quotes = itertools.accumulate(bare[at].count('"') for at in places)
        whole = max((at + 1 for at, count in enumerate(quotes) if count % 2 == 0), default=None)
        lines = [bare[at] for at in places[:whole]]

        finds_header = options.skip_rows is None and not options.column_names
        answer = self._ask(lines, options, strict=True)
        if answer.width == 1 or (answer.skipped and not (finds_header and answer.is_sure)):
            answer = self._ask(lines, options, strict=False)
        if finds_header and not answer.is_sure:
            if not answer.has_header:
                raise ValueError(
                    f"Line {places[0] + 1} looks like a row. Pass column_names=[...] if the file "
                    f"has no header, skip_rows={places[0]} if that line is the header, or more if "
                    "it is a title."
                )
            if len(lines) > 2 and (below := self._ask(lines[1:], options, strict=True)).is_sure:
                first, other = places[0], places[1 + below.skipped]
                raise ValueError(
                    f"Its header could be line {first + 1} or line {other + 1}. Pass "
                    f"skip_rows={first} or skip_rows={other}."
                )
        if options.delimiter is None:
            _require_one_delimiter(lines[answer.skipped :], answer)
        return answer.delimiter, places[answer.skipped], answer.skipped > 0

    def _ask(self, lines: Sequence[str], options: Any, strict: bool) -> _Answer:
        """If strict, it skips lines until the rest agree. If not, it goes by the first line."""
        sample = "".join(f"{line}\n" for line in lines).encode()
        arguments = {
            "delim": options.delimiter,
            "decimal_separator": options.decimal,
            "nullstr": [*(options.null_values or pyarrow.csv.ConvertOptions().null_values)],
            "quote": '"',
            "escape": '"',
            "comment": "",
            "auto_type_candidates": ["DOUBLE", "DATE", "TIMESTAMP"],
            "max_line_size": len(sample) + 1024,
            "skip": None if strict else 0,
            "ignore_errors": not strict,
            "strict_mode": strict,
        }
        given = {name: value for name, value in arguments.items() if value is not None}
        call = f"sniff_csv($path, {', '.join(f'{name} = ${name}' for name in given)})"
        with tempfile.NamedTemporaryFile() as file:
            file.write(sample)
            file.flush()
            try:
                delimiter, skipped, has_header, columns = self._connection.execute(
                    f"SELECT Delimiter, SkipRows, HasHeader, Columns FROM {call}",
                    {"path": file.name, **given},
                ).fetchone()
            except self._refusal:
                # It found no dialect. pyarrow will name the row that does not fit.
                return _Answer(options.delimiter or ",")
        if len(columns) == 1:
            # It names any delimiter that it does not see. With commas, a later one is an error.
            delimiter = options.delimiter or ","
        has_typed_column = any(column["type"] != "VARCHAR" for column in columns)
        return _Answer(delimiter, skipped, has_header, has_typed_column, len(columns))
