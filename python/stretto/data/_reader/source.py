"""Where a dataset's rows come from."""

import abc
import functools
import itertools
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence

import pyarrow as pa

from stretto import _core

#: About how much is decoded at a time.
BLOCK_BYTES = 8 << 20


def between(blocks: Iterable[pa.Table], start: int, stop: int | None) -> Iterator[pa.Table]:
    """The rows from `start` to `stop`. No block after them is asked for."""
    before = 0
    for block in blocks:
        end = len(block) if stop is None else min(stop - before, len(block))
        if (first := max(start - before, 0)) < end:
            yield block.slice(first, end - first)
        before += len(block)
        if stop is not None and before >= stop:
            return


def require_columns(wanted: Iterable[str], schema: pa.Schema, owner: str) -> None:
    for name in wanted:
        if name not in schema.names:
            hint = _core.nearest(str(name), schema.names)
            guess = f"Did you mean '{hint}'?" if hint else "It has none."
            raise ValueError(f"{owner} has no column '{name}'. {guess}")


class Source(abc.ABC):
    """Rows in pieces, each of which can be read without the others."""

    #: For messages.
    label: str
    #: Equal for sources that have the same rows.
    identity: str
    #: Whether the identity vouches for every value, which it cannot after the user's functions.
    repeatable = True

    @abc.abstractmethod
    def counts(self) -> Sequence[int]:
        """The rows in each piece."""

    @abc.abstractmethod
    def read(self, piece: int, start: int = 0, stop: int | None = None) -> Iterator[pa.Table]: ...

    @abc.abstractmethod
    def schema(self) -> pa.Schema: ...

    def piece_count(self) -> int:
        return len(self.counts())

    def is_counted(self) -> bool:
        """Whether counts() is free."""
        return True

    def name_of(self, piece: int) -> str:
        return self.label

    def in_memory(self) -> pa.Table | None:
        return None

    def select(self, columns: list[str]) -> "Source":
        require_columns(columns, self.schema(), self.label)
        return Projected(self, columns, columns)

    def for_batches_of(self, rows: int) -> "Source":
        """The same rows, in pieces that are large enough for such a batch."""
        if self.in_memory() is None:
            return Bundled(self, rows)
        return InMemory(self.in_memory, self.label, rows)

    def rough_counts(self) -> Sequence[int]:
        """They take no pass over the data, and do not allow for what functions do to them."""
        return self.counts()

    def read_all(self) -> Iterator[pa.Table]:
        return itertools.chain.from_iterable(map(self.read, range(self.piece_count())))


class InMemory(Source):
    """`load` gives the table in whichever process calls it."""

    def __init__(self, load: Callable[[], pa.Table], label: str, grain: int = 1) -> None:
        self._load, self._grain = load, grain
        self.label = label

    def __reduce__(self) -> tuple[object, ...]:
        return InMemory, (self._load, self.label, self._grain)

    @classmethod
    def of(cls, table: pa.Table, label: str) -> "InMemory":
        return cls(functools.partial(pa.table, table), label)

    @functools.cached_property
    def _table(self) -> pa.Table:
        return self._load()

    @functools.cached_property
    def _piece_rows(self) -> int:
        rows = len(self._table)
        usual = min(BLOCK_BYTES * rows // max(self._table.nbytes, 1), 1 << 14)
        return max(usual // self._grain, 1) * self._grain

    @functools.cached_property
    def identity(self) -> str:  # type: ignore[override]
        table = self._table
        rows = range(0, len(table), max(len(table) // 64, 1))
        # Pickling or printing a row would take as long as the row is wide.
        sample = zlib.crc32(
            b"".join(table.slice(row, 1).to_string(preview_cols=64).encode() for row in rows)
        )
        return f"{len(table)} rows {sample}"

    repeatable = False

    def counts(self) -> Sequence[int]:
        whole, rest = divmod(len(self._table), self._piece_rows)
        return [self._piece_rows] * whole + [rest] * (rest > 0)

    def read(self, piece: int, start: int = 0, stop: int | None = None) -> Iterator[pa.Table]:
        return between([self._table.slice(piece * self._piece_rows, self._piece_rows)], start, stop)

    def schema(self) -> pa.Schema:
        return self._table.schema

    def in_memory(self) -> pa.Table:
        return self._table


class Derived(Source):
    """A source that has its parent's pieces."""

    def __init__(self, parent: Source) -> None:
        self.parent = parent
        self.label = parent.label
        self.repeatable = parent.repeatable

    def counts(self) -> Sequence[int]:
        return self.parent.counts()

    def rough_counts(self) -> Sequence[int]:
        return self.parent.rough_counts()

    def schema(self) -> pa.Schema:
        return self.parent.schema()

    def piece_count(self) -> int:
        return self.parent.piece_count()

    def is_counted(self) -> bool:
        return self.parent.is_counted()

    def name_of(self, piece: int) -> str:
        return self.parent.name_of(piece)


class Projected(Derived):
    """Some of the columns, under new names."""

    def __init__(self, parent: Source, columns: list[str], names: list[str]) -> None:
        super().__init__(parent)
        self._columns, self._names = columns, names

    @property
    def identity(self) -> str:  # type: ignore[override]
        return f"{self.parent.identity} {self._columns} {self._names}"

    def _project(self, table: pa.Table) -> pa.Table:
        return table.select(self._columns).rename_columns(self._names)

    def read(self, piece: int, start: int = 0, stop: int | None = None) -> Iterator[pa.Table]:
        return map(self._project, self.parent.read(piece, start, stop))

    def schema(self) -> pa.Schema:
        return self._project(self.parent.schema().empty_table()).schema

    def in_memory(self) -> pa.Table | None:
        table = self.parent.in_memory()
        return None if table is None else self._project(table)


class Bundled(Derived):
    """Each piece is as many of the parent's as it takes to have `rows`."""

    def __init__(self, parent: Source, rows: int) -> None:
        super().__init__(parent)
        self._bundles: list[list[int]] = []
        held = rows
        for piece, count in enumerate(parent.rough_counts()):
            if held >= rows:
                held = 0
                self._bundles.append([])
            held += count
            self._bundles[-1].append(piece)

    @property
    def identity(self) -> str:  # type: ignore[override]
        return self.parent.identity

    def _summed(self, counts: Sequence[int]) -> list[int]:
        return [sum(counts[piece] for piece in bundle) for bundle in self._bundles]

    def counts(self) -> Sequence[int]:
        return self._summed(self.parent.counts())

    def rough_counts(self) -> Sequence[int]:
        return self._summed(self.parent.rough_counts())

    def piece_count(self) -> int:
        return len(self._bundles)

    def name_of(self, piece: int) -> str:
        bundle = self._bundles[piece]
        return self.parent.name_of(bundle[0]) if len(bundle) == 1 else self.label

    def read(self, piece: int, start: int = 0, stop: int | None = None) -> Iterator[pa.Table]:
        if len(bundle := self._bundles[piece]) == 1:
            return self.parent.read(bundle[0], start, stop)
        return between(itertools.chain.from_iterable(map(self.parent.read, bundle)), start, stop)


class Sliced(Derived):
    """The rows from `start` to `stop`."""

    def __init__(self, parent: Source, start: int, stop: int) -> None:
        super().__init__(parent)
        self._start, self._stop = start, stop
        self._spans = _core.spans_between(parent.counts(), start, stop)

    @property
    def identity(self) -> str:  # type: ignore[override]
        return f"{self.parent.identity} [{self._start}:{self._stop}]"

    def counts(self) -> Sequence[int]:
        return [stop - start for _, start, stop in self._spans]

    rough_counts = counts

    def piece_count(self) -> int:
        return len(self._spans)

    def name_of(self, piece: int) -> str:
        return self.parent.name_of(self._spans[piece][0])

    def read(self, piece: int, start: int = 0, stop: int | None = None) -> Iterator[pa.Table]:
        of_parent, first, end = self._spans[piece]
        return self.parent.read(of_parent, first + start, end if stop is None else first + stop)

    def in_memory(self) -> pa.Table | None:
        table = self.parent.in_memory()
        return None if table is None else table.slice(self._start, self._stop - self._start)
