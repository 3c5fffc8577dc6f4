"""The user's functions, applied as the rows are read."""

import sys
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa

from stretto._shared.arguments import unknown_argument
from stretto.data._reader import convert
from stretto.data._reader.schemas import concatenated
from stretto.data._reader.source import Derived, Source, between

# Ray's arguments about where a function runs. Here it runs in the process that reads.
_PLACEMENT = frozenset(
    """compute concurrency num_cpus num_gpus memory resources accelerator_type label_selector
    fallback_strategy max_calls runtime_env ray_remote_args ray_remote_args_fn zero_copy_batch
    parallelism override_num_blocks num_blocks locality_hints""".split()  # noqa: SIM905
)
_OF_A_FUNCTION = ("fn_args", "fn_kwargs", "fn_constructor_args", "fn_constructor_kwargs")
_SECONDS_BEFORE_NOTICE = 2


def refuse_unknown(owner: str, arguments: Iterable[str], known: Sequence[str] = ()) -> None:
    for name in arguments:
        if name == "runtime_env":
            message = f"{owner} ignores runtime_env: it runs in the process that reads the data."
            warnings.warn(message, stacklevel=4)
        if name not in _PLACEMENT and name not in known:
            raise unknown_argument(owner, name, [*known, *_PLACEMENT])


class UserFunction:
    """A class is instantiated once in each process that reads."""

    def __init__(
        self, owner: str, function: Any, arguments: Mapping[str, Any], known: Sequence[str] = ()
    ) -> None:
        refuse_unknown(owner, arguments, [*_OF_A_FUNCTION, *known])
        if not callable(function):
            raise TypeError(f"{owner} takes a function or a class, not {function!r:.60}.")
        self.name = f"{owner}({getattr(function, '__name__', type(function).__name__)})"
        self._function = function
        self._given = [arguments.get(name) for name in _OF_A_FUNCTION]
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
    returned = function(convert.to_batch(table, batch_format))
    return [
        convert.to_table(batch, function.name)
        for batch in (returned if isinstance(returned, Iterator) else [returned])
    ]


def map_rows(function: UserFunction, table: pa.Table) -> list[pa.Table]:
    mapped = convert.rows_to_table([function(row) for row in convert.to_rows(table)], function.name)
    # Python has only doubles, which a model would refuse.
    narrow = {field.name for field in table.schema if field.type == pa.float32()}
    fields = [
        it.with_type(pa.float32()) if it.name in narrow and it.type == pa.float64() else it
        for it in mapped.schema
    ]
    return [mapped.cast(pa.schema(fields))]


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


class Mapped(Derived):
    def __init__(
        self,
        parent: Source,
        name: str,
        apply: Callable[[pa.Table], list[pa.Table]],
        batch_rows: int | None,
        *,
        keeps_count: bool,
    ) -> None:
        super().__init__(parent)
        self.repeatable = False
        self._name, self._apply, self._batch_rows, self._keeps_count = (
            name,
            apply,
            batch_rows,
            keeps_count,
        )
        self._counts: list[int] | None = None
        self._schema: pa.Schema | None = None

    @property
    def identity(self) -> str:  # type: ignore[override]
        # A filter may well keep each rank's own rows, so its first ones are part of what it is.
        first = None if self._keeps_count else next(self.read_all(), None)
        sample = first and first.slice(0, 8).to_string(preview_cols=64)
        return f"{self.parent.identity} {self._name} {sample}"

    def is_counted(self) -> bool:
        return self.parent.is_counted() if self._keeps_count else self._counts is not None

    def counts(self) -> Sequence[int]:
        if self._keeps_count:
            return self.parent.counts()
        if self._counts is None:
            counts, notice_at = [], time.monotonic() + _SECONDS_BEFORE_NOTICE
            for piece in range(self.piece_count()):
                counts.append(0)
                for block in self.read(piece):
                    counts[-1] += len(block)
                    if time.monotonic() > notice_at:
                        notice_at = float("inf")
                        print(
                            f"Running {self._name} over {self.label} once, to count its rows. "
                            "materialize() would keep the results; if map_batches keeps every row, "
                            "udf_modifying_row_count=False skips this.",
                            file=sys.stderr,
                        )
            self._counts = counts
        return self._counts

    def schema(self) -> pa.Schema:
        if self._schema is None:
            first = next(self.read_all(), None)
            self._schema = self.parent.schema() if first is None else first.schema
        return self._schema

    def read(self, piece: int, start: int = 0, stop: int | None = None) -> Iterator[pa.Table]:
        if self._keeps_count:
            return self._applied(self.parent.read(piece, start, stop))
        return between(self._applied(self.parent.read(piece)), start, stop)

    def _applied(self, blocks: Iterable[pa.Table]) -> Iterator[pa.Table]:
        for batch in _in_batches(blocks, self._batch_rows, self.label):
            results = self._apply(batch)
            if self._keeps_count and sum(map(len, results)) != len(batch):
                raise ValueError(
                    f"{self._name} made {sum(map(len, results))} rows of {len(batch)}. Remove "
                    "udf_modifying_row_count=False."
                )
            yield from filter(len, results)
