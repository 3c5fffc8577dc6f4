"""The user's functions, applied as the rows are read."""

import contextlib
import inspect
import itertools
import operator
import sys
import time
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from typing import Any

import pyarrow as pa

from stretto import _core
from stretto._api.training.epochs import shared_seed
from stretto._shared.arguments import unknown_argument
from stretto.data._reader import convert, round_trip
from stretto.data._reader.concurrency import process_count
from stretto.data._reader.schemas import concatenated
from stretto.data._reader.source import Recounted, Source, Span, Stream, trimmed, whole_pieces

# Ray's arguments about where a function runs. A function names those that have an effect on it.
_PLACEMENT = frozenset(
    """compute concurrency num_cpus num_gpus memory resources accelerator_type label_selector
    fallback_strategy max_calls runtime_env ray_remote_args ray_remote_args_fn zero_copy_batch
    parallelism override_num_blocks num_blocks locality_hints""".split()  # noqa: SIM905
)
_SECONDS_BEFORE_NOTICE = 2


def refuse_unknown(
    function: Callable[..., Any], ignored: Iterable[str], more: Sequence[str] = ()
) -> None:
    """Checks the names in a function's `**ignored`, which may also be among `more`."""
    owner = function.__name__
    for name in ignored:
        if name == "runtime_env":
            message = f"{owner} ignores runtime_env: it runs beside the process that reads."
            warnings.warn(message, stacklevel=3)
        if name not in _PLACEMENT and name not in more:
            *named, _ = inspect.signature(function).parameters
            raise unknown_argument(owner, name, [*named, *more, *_PLACEMENT])


class UserFunction:
    """A class is instantiated once in each process that runs it."""

    def __init__(
        self, owner: str, function: Any, args: Any, kwargs: Any, class_args: Any, class_kwargs: Any
    ) -> None:
        if not callable(function):
            raise TypeError(f"{owner} takes a function or a class, not {function!r:.60}.")
        self.name = f"{owner}({getattr(function, '__name__', type(function).__name__)})"
        self._function = function
        self._given = [args, kwargs, class_args, class_kwargs]
        self._instance: Callable[..., Any] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_instance": None}

    def __call__(self, value: Any) -> Any:
        args, kwargs, class_args, class_kwargs = self._given
        if self._instance is None:
            is_class = isinstance(self._function, type)
            self._instance = (
                self._function(*class_args or (), **class_kwargs or {})
                if is_class
                else self._function
            )
        return self._instance(value, *args or (), **kwargs or {})


def map_batch(function: UserFunction, batch_format: str, table: pa.Table) -> list[pa.Table]:
    return round_trip.through_batch(function, table, batch_format, function.name)


def map_rows(function: UserFunction, table: pa.Table) -> list[pa.Table]:
    return [round_trip.through_rows(function, table, function.name)]


def filter_rows(function: UserFunction, table: pa.Table) -> list[pa.Table]:
    return [
        table.filter(pa.array([bool(function(row)) for row in convert.to_rows(table)], pa.bool_()))
    ]


def _in_batches(blocks: Iterable[pa.Table], rows: int | None, owner: str) -> Iterator[pa.Table]:
    rest = None
    for block in blocks:
        rest = concatenated([rest, block], owner) if rest else block
        while len(rest) >= (size := rows or len(rest)) > 0:
            yield rest.slice(0, size)
            rest = rest.slice(size)
    if rest:
        yield rest


class Mapped(Recounted):
    """`by_row` is whether `apply` makes one row of each, whatever batch that comes in."""

    # The pickles of earlier releases lack these.
    _concurrency = (1, 1)
    _by_row = False

    def __init__(
        self,
        parent: Source,
        name: str,
        apply: Callable[[pa.Table], list[pa.Table]],
        batch_rows: int | None,
        *,
        keeps_count: bool,
        concurrency: tuple[int, int],
        by_row: bool = False,
    ) -> None:
        super().__init__(parent)
        self.repeatable = False
        self._name, self._apply, self._batch_rows = name, apply, batch_rows
        self._keeps_count, self._concurrency, self._by_row = keeps_count, concurrency, by_row
        self._schema: pa.Schema | None = None

    @property
    def identity(self) -> str:  # type: ignore[override]
        # A filter may well keep each rank's own rows, so its first ones are part of what it is.
        first = None if self._keeps_count else next(self.read_all(), None)
        sample = first and first.slice(0, 8).to_string(preview_cols=64)
        return f"{self.parent.identity} {self._name} {sample}"

    def _rows_to_count(self) -> Stream:
        notice_at = time.monotonic() + _SECONDS_BEFORE_NOTICE
        for block in self.stream(whole_pieces(range(self.piece_count())), shared_seed()):
            yield block
            if time.monotonic() > notice_at:
                notice_at = float("inf")
                print(
                    f"Running {self._name} over {self.label} once, to count its rows. "
                    "materialize() would keep the results; if map_batches keeps every row, "
                    "udf_modifying_row_count=False skips this.",
                    file=sys.stderr,
                )

    def schema(self) -> pa.Schema:
        if self._schema is None:
            first = next(self.read_all(), None)
            self._schema = self.parent.schema() if first is None else first.schema
        return self._schema

    def for_batches_of(self, rows: int) -> Source:
        if self._by_row:
            # It stays the next function's parent, so that the two can share their processes.
            return self._on(self.parent.for_batches_of(rows))
        return super().for_batches_of(rows)

    def stream(self, spans: Sequence[Span], seed: int) -> Stream:
        if self._keeps_count:
            return self._applied(spans, seed)
        return trimmed(self._applied(whole_pieces(span[0] for span in spans), seed), spans)

    def _checked(self, batch: pa.Table) -> list[pa.Table]:
        results = self._apply(batch)
        if self._keeps_count and sum(map(len, results)) != len(batch):
            raise ValueError(
                f"{self._name} made {sum(map(len, results))} rows of {len(batch)}. Remove "
                "udf_modifying_row_count=False."
            )
        return results

    def _fused(self) -> tuple[Source, Callable[[pa.Table], list[pa.Table]]]:
        """Takes over the work of parents that would fork too, so their results need not travel."""
        parent = self.parent
        if not (isinstance(parent, Mapped) and parent._by_row and parent._concurrency[1] > 1):
            return parent, self._checked
        source, before = parent._fused()
        return source, lambda batch: self._checked(concatenated(before(batch), self.label))

    def _tasks(
        self, source: Source, spans: Sequence[Span], seed: int
    ) -> Iterator[tuple[int, pa.Table, int]]:
        """A batch's seed follows from its place in the data, and not from who works on it."""
        blocks = source.stream(spans, _core.derive_seed(seed, 0))
        for at, group in itertools.groupby(blocks, operator.itemgetter(0)):
            piece, row, _ = spans[at]
            of_piece = _core.derive_seed(seed, piece + 1)
            for batch in _in_batches((it for _, it in group), self._batch_rows, self.label):
                yield at, batch, _core.derive_seed(of_piece, row)
                row += len(batch)

    def _applied(self, spans: Sequence[Span], seed: int) -> Stream:
        results: Generator[tuple[int, list[pa.Table]], None, None]
        if (count := process_count(self._concurrency, self._name)) > 1:
            from stretto.data._reader.processes import in_processes

            source, apply = self._fused()
            results = in_processes(apply, self._tasks(source, spans, seed), count, self._name)
        else:
            tasks = self._tasks(self.parent, spans, seed)
            results = ((at, self._checked(batch)) for at, batch, _ in tasks)
        with contextlib.closing(results):
            for at, tables in results:
                yield from ((at, table) for table in tables if len(table))
