"""Where a dataset's rows come from."""

import abc
import collections
import copy
import functools
import hashlib
import pickle
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence

import pyarrow as pa
import pyarrow.compute

from stretto import _core
from stretto._api.training.epochs import shared_seed
from stretto.data._reader import conditions

#: About how much is decoded at a time.
BLOCK_BYTES = 8 << 20

#: A piece, and the first of its rows and their end. With None, the piece's rows need no counting.
Span = tuple[int, int, int | None]
#: Blocks, each with the position of its span among those that were asked for.
Stream = Iterator[tuple[int, pa.Table]]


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


def whole_pieces(pieces: Iterable[int]) -> list[Span]:
    return [(piece, 0, None) for piece in pieces]


def trimmed(stream: Stream, spans: Sequence[Span]) -> Stream:
    """Cuts the spans out of a stream of their whole pieces."""
    current, before = -1, 0
    for at, block in stream:
        if at != current:
            current, before = at, 0
        _, start, stop = spans[at]
        for part in between([block], start - before, None if stop is None else stop - before):
            yield at, part
        before += len(block)
        if at == len(spans) - 1 and stop is not None and before >= stop:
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
    def stream(self, spans: Sequence[Span], seed: int) -> Stream:
        """The seed is for the random draws of functions that run in other processes."""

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

    def where(self, condition: pa.compute.Expression) -> "Source":
        if (table := self.in_memory()) is None:
            return Filtered(self, condition)
        return InMemory.of(conditions.matching(table, condition, self.label), self.label)

    def reshuffled(self, seed: int, *, may_recount: bool) -> "Source | None":
        """All rows in a random order, if that costs nothing, as with a file for each row.

        Without `may_recount`, each piece keeps its count.
        """
        return None

    def for_batches_of(self, rows: int) -> "Source":
        """The same rows, in pieces that are large enough for such a batch."""
        if self.in_memory() is None:
            return Bundled(self, rows)
        return InMemory(self.in_memory, self.label, rows)

    def rough_counts(self) -> Sequence[int]:
        """They take no pass over the data, and do not allow for what functions do to them."""
        return self.counts()

    def read_all(self) -> Iterator[pa.Table]:
        spans = whole_pieces(range(self.piece_count()))
        return (block for _, block in self.stream(spans, shared_seed()))


class Stored(Source):
    """A source that has its rows from no other."""

    @abc.abstractmethod
    def read(self, piece: int, start: int = 0, stop: int | None = None) -> Iterator[pa.Table]: ...

    def stream(self, spans: Sequence[Span], seed: int) -> Stream:
        return ((at, block) for at, span in enumerate(spans) for block in self.read(*span))


class InMemory(Stored):
    """`load` gives the table in whichever process calls it."""

    repeatable = False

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

    def reshuffled(self, seed: int, *, may_recount: bool) -> Source | None:
        parent = self.parent.reshuffled(seed, may_recount=may_recount)
        return None if parent is None else self._on(parent)

    def _on(self, parent: Source) -> Source:
        changed = copy.copy(self)
        changed.parent = parent
        return changed


class Recounted(Derived):
    """A source whose rows may have to be counted by a pass over them."""

    _keeps_count = False
    _counts: list[int] | None = None

    @abc.abstractmethod
    def _rows_to_count(self) -> Stream:
        """A stream of all pieces."""

    def is_counted(self) -> bool:
        return self.parent.is_counted() if self._keeps_count else self._counts is not None

    def counts(self) -> Sequence[int]:
        if self._keeps_count:
            return self.parent.counts()
        if self._counts is None:
            counts = [0] * self.piece_count()
            for piece, block in self._rows_to_count():
                counts[piece] += len(block)
            self._counts = counts
        return self._counts

    def reshuffled(self, seed: int, *, may_recount: bool) -> Source | None:
        if self._keeps_count or may_recount:
            return super().reshuffled(seed, may_recount=may_recount)
        return None

    def _on(self, parent: Source) -> Source:
        changed = copy.copy(self)
        changed.parent, changed._counts = parent, None
        return changed


class Filtered(Recounted):
    """The rows that meet a condition."""

    def __init__(self, parent: Source, condition: pa.compute.Expression) -> None:
        super().__init__(parent)
        self._condition = condition
        self._columns = conditions.columns_in(condition, parent.schema(), parent.label)

    @property
    def identity(self) -> str:  # type: ignore[override]
        # Its text leaves out the middle of a long list.
        return f"{self.parent.identity} {hashlib.sha256(pickle.dumps(self._condition)).hexdigest()}"

    def _matching(self, parent: Source, spans: Sequence[Span], seed: int) -> Stream:
        for at, block in parent.stream(whole_pieces(span[0] for span in spans), seed):
            yield at, conditions.matching(block, self._condition, self.label)

    def stream(self, spans: Sequence[Span], seed: int) -> Stream:
        return trimmed(self._matching(self.parent, spans, seed), spans)

    def _rows_to_count(self) -> Stream:
        spans = whole_pieces(range(self.piece_count()))
        return self._matching(self.parent.select(self._columns), spans, shared_seed())

    def where(self, condition: pa.compute.Expression) -> Source:
        return self.parent.where(self._condition & condition)

    def select(self, columns: list[str]) -> Source:
        require_columns(columns, self.schema(), self.label)
        narrow = copy.copy(self)
        narrow.parent = self.parent.select(list(dict.fromkeys([*columns, *self._columns])))
        return Projected(narrow, columns, columns)


class Projected(Derived):
    """Some of the columns, under new names.

    A function may return a column only in later blocks. With `known`, any other column is kept.
    """

    # The pickles of earlier releases lack it.
    _known: list[str] | None = None

    def __init__(
        self, parent: Source, columns: list[str], names: list[str], known: list[str] | None = None
    ) -> None:
        super().__init__(parent)
        self._columns, self._names, self._known = columns, names, known
        if twice := [name for name, count in collections.Counter(names).items() if count > 1]:
            raise ValueError(f"{self.label} would have two columns named '{twice[0]}'.")

    @property
    def identity(self) -> str:  # type: ignore[override]
        return f"{self.parent.identity} {self._columns} {self._names}"

    def _project(self, table: pa.Table) -> pa.Table:
        for name in set(self._columns).difference(table.column_names):
            table = table.append_column(name, pa.nulls(len(table)))
        known = set(self._known or table.column_names)
        later = [name for name in table.column_names if name not in known]
        return table.select(self._columns + later).rename_columns(self._names + later)

    def stream(self, spans: Sequence[Span], seed: int) -> Stream:
        return ((at, self._project(block)) for at, block in self.parent.stream(spans, seed))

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

    def stream(self, spans: Sequence[Span], seed: int) -> Stream:
        is_whole = all(span[1:] == (0, None) for span in spans)
        counts = () if is_whole else self.parent.counts()
        inner: list[Span] = []
        places: list[int] = []
        for at, (piece, start, stop) in enumerate(spans):
            bundle = self._bundles[piece]
            if is_whole:
                inner += whole_pieces(bundle)
            else:
                sizes = [counts[it] for it in bundle]
                parts = _core.spans_between(sizes, start, sum(sizes) if stop is None else stop)
                inner += [(bundle[it], first, end) for it, first, end in parts]
            places += [at] * (len(inner) - len(places))
        return ((places[at], block) for at, block in self.parent.stream(inner, seed))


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

    def _in_parent(self, piece: int, start: int, stop: int | None) -> Span:
        of_parent, first, end = self._spans[piece]
        return of_parent, first + start, end if stop is None else first + stop

    def stream(self, spans: Sequence[Span], seed: int) -> Stream:
        return self.parent.stream([self._in_parent(*span) for span in spans], seed)

    def reshuffled(self, seed: int, *, may_recount: bool) -> None:
        """Another order of the parent would put other rows into the slice."""

    def in_memory(self) -> pa.Table | None:
        table = self.parent.in_memory()
        return None if table is None else table.slice(self._start, self._stop - self._start)
