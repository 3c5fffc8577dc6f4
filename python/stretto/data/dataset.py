"""A dataset: rows from somewhere, and what is to be done to them as they are read."""

import contextlib
import dataclasses
import functools
import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute

from stretto import _core
from stretto._api import context as _context
from stretto._api.training.epochs import shared_seed
from stretto._shared import arguments as _arguments
from stretto.data._reader import conditions, convert, transform
from stretto.data._reader.concurrency import Concurrency, asked_for
from stretto.data._reader.epoch_reader import PassPlan, slabs
from stretto.data._reader.iteration import IterableRows, _Reading
from stretto.data._reader.materialize import collected, held
from stretto.data._reader.schemas import concatenated, unified
from stretto.data._reader.source import (
    InMemory,
    Projected,
    Sliced,
    Source,
    between,
    require_columns,
)
from stretto.data._reader.to_arrow import to_table
from stretto.data._reader.transform import Mapped, UserFunction, refuse_unknown

__all__ = ["DataIterator", "Dataset"]

# Processes get small batches, so that all have work and few results wait.
_ROWS_FOR_A_PROCESS = 64
_BATCH_FOR_A_PROCESS = 256


def _own_share(keep_all_rows: bool) -> _core.Share | None:
    rank, world_size = _context.place()
    return _core.Share(rank, world_size, keep_all_rows) if world_size > 1 else None


def _names(columns: str | Sequence[str]) -> list[str]:
    return [columns] if isinstance(columns, str) else list(columns)


def _from_tables(tables: list[pa.Table], label: str) -> "Dataset":
    unified((f"block {index} of {label}", table.schema) for index, table in enumerate(tables))
    return Dataset(InMemory.of(concatenated(tables, label), label), _Reading())


class DataIterator(IterableRows):
    """Rows that can be read in batches, again and again.

    A `Dataset` is one, and so is a worker's part of a dataset, which is called a shard.
    """

    def materialize(self) -> "Dataset":
        """Reads the rows once, and returns them as a dataset in memory."""
        batches = list(self.iter_batches(batch_size=1 << 16, batch_format="pyarrow"))
        whole = concatenated(batches or [self.schema().empty_table()], "an Arrow table")
        return _from_tables([to_table(whole, "rows")], "an Arrow table")


class Dataset(DataIterator):
    """A table of rows for training, as `read_parquet`, `from_pandas` and the like return it.

    No method changes it: each returns a new dataset. The functions given to `map`, `map_batches`
    and `filter` run as the rows are read, in each epoch.

    Examples:
        ```python
        from stretto import data

        dataset = data.range(100).map_batches(lambda batch: {"x": batch["id"] / 100})
        training, test = dataset.train_test_split(0.2, shuffle=True, seed=0)
        for batch in training.iter_batches(batch_size=40):
            print(batch["x"].shape)
        ```
    """

    # As repartition() has set them.
    _blocks: tuple[int | None, int | None] = (None, None)

    def _with(self, source: Source, reading: _Reading | None = None) -> "Dataset":
        changed = Dataset(source, reading or self._reading)
        changed._blocks = self._blocks
        return changed

    def _block_rows(self) -> int:
        count, rows = self._blocks
        if not count:
            return rows or 0
        # Pieces are bundled by their rough counts, which a filter leaves too high.
        return math.ceil(max(self.count(), sum(self._source.rough_counts())) / count)

    # ---- Reading it in several ranks ----

    def shard(self, *, keep_all_rows: bool = False) -> DataIterator:
        """Returns this worker's part of each epoch. All workers get equally many batches.

        Args:
            keep_all_rows: By default all workers get equally many rows, and the remainder is
                skipped. If true, those rows join the last batches.
        """
        return self._read_as(share=functools.partial(_own_share, keep_all_rows))

    def iterator(self) -> DataIterator:
        """Returns all the rows, for every worker to read on purpose. No warning is then given."""
        return self._read_as(may_be_oversight=False)

    def streaming_split(self, n: int, *, equal: bool = False, **ignored: Any) -> list[DataIterator]:
        """Returns the parts that `shard` would give to a number of workers.

        Args:
            n: The number of parts.
            equal: If true, all parts have equally many rows, and the remainder is left out.
            **ignored: Ray's arguments about where the work runs, such as `num_cpus`. They have no
                effect.
        """
        refuse_unknown(self.streaming_split, ignored)
        shares = [
            functools.partial(_core.Share, rank, n, not equal)
            for rank in range(_arguments.at_least(1, "n", n))
        ]
        return [
            DataIterator(self._source, dataclasses.replace(self._reading, share=it))._seeded_as(
                self
            )
            for it in shares
        ]

    def _read_as(self, **changes: Any) -> DataIterator:
        # Its epochs are this dataset's, so that a new shard for each epoch has a new order too.
        return DataIterator(
            self._source, dataclasses.replace(self._reading, **changes), self._epochs
        )._seeded_as(self)

    # ---- Changing it ----

    def map_batches(
        self,
        fn: Any,
        *,
        batch_size: int | str | None = None,
        batch_format: str | None = "default",
        udf_modifying_row_count: bool = True,
        concurrency: Concurrency = None,
        compute: Any = None,
        num_gpus: float | None = None,
        fn_args: Iterable[Any] | None = None,
        fn_kwargs: Mapping[str, Any] | None = None,
        fn_constructor_args: Iterable[Any] | None = None,
        fn_constructor_kwargs: Mapping[str, Any] | None = None,
        **ignored: Any,
    ) -> "Dataset":
        """Returns a dataset whose rows have gone through a function, a batch at a time.

        Args:
            fn: A function that takes a batch, and returns or yields batches. It may be a class with
                `__call__`, of which each process makes one instance.
            batch_size: The most rows in a batch. By default a batch is a block, as it was read or
                as `repartition` has set it.
            batch_format: `"numpy"` or `"default"` for a dict of arrays by column, `"pandas"` for a
                DataFrame, or `"pyarrow"` for a table.
            udf_modifying_row_count: Pass `False` if the function returns as many rows as it is
                given. Dividing the result among workers then needs no extra pass to count them.
            concurrency: How many forked processes run the function: a number, or `(least, most)`.
                It is limited to the CPUs of the process that reads, where the function runs by
                default. The order of the rows stays the same.
            compute: An `ActorPoolStrategy` or a `TaskPoolStrategy`, in place of `concurrency`.
            num_gpus: Give any amount if the function uses a GPU. It then runs in the process that
                reads, whatever `concurrency` says.
            fn_args: Further positional arguments for each call.
            fn_kwargs: Further keyword arguments for each call.
            fn_constructor_args: Positional arguments for making the instance, if `fn` is a class.
            fn_constructor_kwargs: Keyword arguments for making that instance.
            **ignored: Ray's arguments about where the work runs, such as `num_cpus`. They have no
                effect.
        """
        refuse_unknown(self.map_batches, ignored)
        function = UserFunction(
            "map_batches", fn, fn_args, fn_kwargs, fn_constructor_args, fn_constructor_kwargs
        )
        if batch_size not in (None, "default", "auto"):
            rows = _arguments.at_least(1, "batch_size", batch_size)
        else:
            rows = self._block_rows()
        bounds = asked_for(concurrency, compute, num_gpus)
        source = self._source.for_batches_of(rows) if rows else self._source
        apply = functools.partial(
            transform.map_batch, function, convert.checked_format(batch_format)
        )
        return self._with(
            Mapped(
                source,
                function.name,
                apply,
                rows or (_BATCH_FOR_A_PROCESS if bounds[1] > 1 else None),
                keeps_count=not udf_modifying_row_count,
                concurrency=bounds,
            )
        )

    def map(
        self,
        fn: Any,
        *,
        concurrency: Concurrency = None,
        compute: Any = None,
        num_gpus: float | None = None,
        fn_args: Iterable[Any] | None = None,
        fn_kwargs: Mapping[str, Any] | None = None,
        fn_constructor_args: Iterable[Any] | None = None,
        fn_constructor_kwargs: Mapping[str, Any] | None = None,
        **ignored: Any,
    ) -> "Dataset":
        """Returns a dataset whose rows have gone through a function, one at a time.

        Args:
            fn: A function that takes a row as a dict, and returns one. It may be a class with
                `__call__`, of which each process makes one instance.
            concurrency: How many forked processes run the function: a number, or `(least, most)`.
                It is limited to the CPUs of the process that reads, where the function runs by
                default. The order of the rows stays the same.
            compute: An `ActorPoolStrategy` or a `TaskPoolStrategy`, in place of `concurrency`.
            num_gpus: Give any amount if the function uses a GPU. It then runs in the process that
                reads, whatever `concurrency` says.
            fn_args: Further positional arguments for each call.
            fn_kwargs: Further keyword arguments for each call.
            fn_constructor_args: Positional arguments for making the instance, if `fn` is a class.
            fn_constructor_kwargs: Keyword arguments for making that instance.
            **ignored: Ray's arguments about where the work runs, such as `num_cpus`. They have no
                effect.
        """
        refuse_unknown(self.map, ignored)
        function = UserFunction(
            "map", fn, fn_args, fn_kwargs, fn_constructor_args, fn_constructor_kwargs
        )
        apply = functools.partial(transform.map_rows, function)
        bounds = asked_for(concurrency, compute, num_gpus)
        rows = _ROWS_FOR_A_PROCESS if bounds[1] > 1 else 1024
        return self._with(
            Mapped(
                self._source,
                function.name,
                apply,
                rows,
                keeps_count=True,
                concurrency=bounds,
                by_row=True,
            )
        )

    def filter(
        self,
        fn: Any = None,
        expr: Any = None,
        *,
        concurrency: Concurrency = None,
        compute: Any = None,
        num_gpus: float | None = None,
        fn_args: Iterable[Any] | None = None,
        fn_kwargs: Mapping[str, Any] | None = None,
        fn_constructor_args: Iterable[Any] | None = None,
        fn_constructor_kwargs: Mapping[str, Any] | None = None,
        **ignored: Any,
    ) -> "Dataset":
        """Returns a dataset of the rows that meet a condition. Give either `fn` or `expr`.

        Args:
            fn: A function that takes a row as a dict, and returns whether to keep it. It may be a
                class with `__call__`.
            expr: Text such as `"x > 1 and kind in ['a', 'b']"`, or a pyarrow expression. It is much
                faster than a function, and skips the parts of Parquet files that cannot match.
            concurrency: How many forked processes run the function: a number, or `(least, most)`.
                It is limited to the CPUs of the process that reads, where the function runs by
                default. The order of the rows stays the same.
            compute: An `ActorPoolStrategy` or a `TaskPoolStrategy`, in place of `concurrency`.
            num_gpus: Give any amount if the function uses a GPU. It then runs in the process that
                reads, whatever `concurrency` says.
            fn_args: Further positional arguments for each call.
            fn_kwargs: Further keyword arguments for each call.
            fn_constructor_args: Positional arguments for making the instance, if `fn` is a class.
            fn_constructor_kwargs: Keyword arguments for making that instance.
            **ignored: Ray's arguments about where the work runs, such as `num_cpus`. They have no
                effect.
        """
        if (fn is None) == (expr is None):
            raise TypeError('filter takes either a function, or a condition as in expr="x > 1".')
        if isinstance(fn, str | pa.compute.Expression):
            raise TypeError(f"filter takes a condition by name, as in expr={fn!r:.60}.")
        refuse_unknown(self.filter, ignored)
        if expr is not None:
            return self._with(self._source.where(conditions.parsed("expr", expr)))
        function = UserFunction(
            "filter", fn, fn_args, fn_kwargs, fn_constructor_args, fn_constructor_kwargs
        )
        apply = functools.partial(transform.filter_rows, function)
        bounds = asked_for(concurrency, compute, num_gpus)
        rows = _BATCH_FOR_A_PROCESS if bounds[1] > 1 else 4096
        return self._with(
            Mapped(self._source, function.name, apply, rows, keeps_count=False, concurrency=bounds)
        )

    def select_columns(self, cols: str | Sequence[str], **ignored: Any) -> "Dataset":
        """Returns a dataset with only some of the columns.

        Args:
            cols: A column's name, or a list of names.
            **ignored: Ray's arguments about where the work runs, such as `num_cpus`. They have no
                effect.
        """
        refuse_unknown(self.select_columns, ignored)
        return self._with(self._source.select(_names(cols)))

    def drop_columns(self, cols: str | Sequence[str], **ignored: Any) -> "Dataset":
        """Returns a dataset without some of the columns.

        Args:
            cols: A column's name, or a list of names.
            **ignored: Ray's arguments about where the work runs, such as `num_cpus`. They have no
                effect.
        """
        refuse_unknown(self.drop_columns, ignored)
        require_columns(_names(cols), self.schema(), self._source.label)
        kept = [name for name in self.columns() if name not in _names(cols)]
        if self._source.repeatable:
            return self.select_columns(kept)
        return self._with(Projected(self._source, kept, kept, self.columns()))

    def rename_columns(self, names: Mapping[str, str] | Sequence[str]) -> "Dataset":
        """Returns a dataset whose columns have other names.

        Args:
            names: A dict from old names to new ones, or a list with a new name for every column.
        """
        old = self.columns()
        changes = names if isinstance(names, Mapping) else dict(zip(old, names, strict=True))
        require_columns(changes, self.schema(), self._source.label)
        return self._with(
            Projected(self._source, old, [changes.get(name, name) for name in old], old)
        )

    def random_shuffle(self, *, seed: int | None = None, **ignored: Any) -> "Dataset":
        """Returns a dataset whose rows have a new order in each epoch.

        Rows in memory are shuffled as a whole. Of files, the row groups are shuffled, and then as
        many rows at a time as the memory budget allows.

        Args:
            seed: Makes the order of each epoch repeatable.
            **ignored: Ray's arguments about where the work runs, such as `num_cpus`. They have no
                effect.
        """
        refuse_unknown(self.random_shuffle, ignored)
        chosen = shared_seed() if seed is None else _arguments.whole("seed", seed) % 2**64
        # Where a filter keeps files from being dealt anew in each epoch, they are mixed once.
        mixed = self._source.reshuffled(chosen, may_recount=True)
        return self._with(mixed or self._source, _Reading(chosen))

    def randomize_block_order(self, *, seed: int | None = None) -> "Dataset":
        """Returns a dataset whose row groups have a new order in each epoch, but not their rows.

        Args:
            seed: Makes the order of each epoch repeatable.
        """
        shuffled = self.random_shuffle(seed=seed)
        return self._with(
            shuffled._source, dataclasses.replace(shuffled._reading, only_pieces=True)
        )

    def repartition(
        self,
        num_blocks: int | None = None,
        *,
        target_num_rows_per_block: int | None = None,
        shuffle: bool = False,
        **ignored: Any,
    ) -> "Dataset":
        """Returns a dataset with other blocks, which `map_batches` gets if it has no `batch_size`.

        The workers' shares stay equal, whatever the blocks are.

        Args:
            num_blocks: The number of blocks.
            target_num_rows_per_block: The rows in a block, in place of `num_blocks`.
            shuffle: Whether the rows are also shuffled, as by `random_shuffle`.
            **ignored: Ray's arguments about where the work runs, such as `num_cpus`. They have no
                effect.
        """
        refuse_unknown(self.repartition, ignored, ["strict"])
        rows = target_num_rows_per_block
        whole = self.random_shuffle() if shuffle else self
        parted = whole._with(whole._source)
        parted._blocks = (
            None if num_blocks is None else _arguments.at_least(1, "num_blocks", num_blocks),
            None if rows is None else _arguments.at_least(1, "target_num_rows_per_block", rows),
        )
        return parted

    def materialize(self) -> "Dataset":
        """Reads the rows and runs their functions now, and returns them as a dataset in memory.

        All the trials on a machine share the one copy.
        """
        return self._with(held(self._source))

    # ---- Parts of it. Those of a shuffled dataset are cut from its first order, in memory. ----

    def limit(self, limit: int) -> "Dataset":
        """Returns a dataset of the first rows.

        Args:
            limit: The most rows.
        """
        rows = _arguments.at_least(0, "limit", limit)
        if (ordered := self._in_first_order()) and ordered.is_counted():
            return self._with(Sliced(ordered, 0, min(rows, self.count())))
        return self._with(InMemory.of(self._head(rows), self._source.label))

    def split(self, n: int, *, equal: bool = False, **ignored: Any) -> "list[Dataset]":
        """Returns a list of datasets, each with a consecutive part of the rows.

        Args:
            n: The number of parts.
            equal: If true, all parts have equally many rows, and the remainder is left out.
            **ignored: Ray's arguments about where the work runs, such as `num_cpus`. They have no
                effect.
        """
        refuse_unknown(self.split, ignored)
        size, extra = divmod(self.count(), _arguments.at_least(1, "n", n))
        ends = [part * size + (0 if equal else min(part, extra)) for part in range(n + 1)]
        return self._cut_at(ends, self._reading)

    @_arguments.spell_checked
    def train_test_split(
        self, test_size: float, *, shuffle: bool = False, seed: int | None = None
    ) -> "tuple[Dataset, Dataset]":
        """Returns two datasets: the first rows for training, and the last for testing.

        Args:
            test_size: A float below 1 for a share of the rows, or an int for a number of them.
            shuffle: Whether the rows are shuffled before the cut, which reads them into memory.
            seed: Makes that shuffle repeatable.
        """
        total = self.count()
        is_share = isinstance(test_size, float)
        if not 0 < _arguments.number("test_size", test_size) < (1 if is_share else total):
            raise ValueError(
                f"test_size must lie between 0 and 1, or 0 and {total} rows, not {test_size}."
            )
        first = math.floor(total * (1 - test_size) + 1e-9) if is_share else total - int(test_size)
        whole = self.random_shuffle(seed=seed) if shuffle else self
        train, test = whole._cut_at([0, first, total], self._reading)
        # In one order, so that predictions from one pass line up with labels from another.
        return train, Dataset(test._source, _Reading())

    def _in_first_order(self) -> Source | None:
        """None if only a pass over the rows gives that order."""
        if self._reading.seed is None:
            return self._source
        return self._source.reshuffled(_core.derive_seed(self._reading.seed, 0), may_recount=False)

    def _cut_at(self, ends: list[int], reading: _Reading) -> "list[Dataset]":
        whole = self._in_first_order() or InMemory.of(self._head(None), self._source.label)
        return [Dataset(Sliced(whole, *span), reading) for span in itertools.pairwise(ends)]

    # ---- Looking at it ----

    def count(self) -> int:
        """Returns the number of rows. After `filter` or `map_batches`, that may take a pass."""
        return sum(self._source.counts())

    def columns(self) -> list[str]:
        """Returns the names of the columns."""
        return list(self.schema().names)

    def unique(self, column: str, ignore_nulls: bool = False) -> list[Any]:
        """Returns a column's distinct values, in the order in which the files have them.

        Args:
            column: The column's name.
            ignore_nulls: Whether `None` is left out.
        """
        found: dict[Any, None] = {}
        for block in self._source.select([column]).read_all():
            if pa.types.is_nested(kind := block[column].type):
                raise TypeError(
                    f"unique needs a column of single values, but '{column}' is {kind}."
                )
            # One NaN object stands for all, since none equals another.
            values = block[column].unique().to_pylist()
            found |= dict.fromkeys(it if it == it else math.nan for it in values)
        return [value for value in found if value is not None or not ignore_nulls]

    def take(self, limit: int = 20) -> list[dict[str, Any]]:
        """Returns the first rows, as a list of dicts.

        Args:
            limit: The most rows.
        """
        return convert.to_rows(self._head(_arguments.at_least(0, "limit", limit)))

    def take_all(self) -> list[dict[str, Any]]:
        """Returns all the rows, as a list of dicts."""
        return convert.to_rows(self._head(None))

    def take_batch(self, batch_size: int = 20, *, batch_format: str | None = "default") -> Any:
        """Returns the first rows, as one batch.

        Args:
            batch_size: The most rows.
            batch_format: `"numpy"` or `"default"` for a dict of arrays by column, `"pandas"` for a
                DataFrame, or `"pyarrow"` for a table.
        """
        table = self._head(_arguments.at_least(1, "batch_size", batch_size))
        return convert.to_batch(table, convert.checked_format(batch_format))

    def show(self, limit: int = 20) -> None:
        """Prints the first rows.

        Args:
            limit: The most rows.
        """
        for row in self.take(limit):
            print(row)

    def to_pandas(self) -> Any:
        """Returns all the rows, as a pandas DataFrame."""
        return convert.to_batch(self._head(None), "pandas")

    def _head(self, rows: int | None) -> pa.Table:
        source, reading = self._source, self._reading
        if ordered := self._in_first_order():
            blocks = (
                [collected(ordered)] if rows is None else list(between(ordered.read_all(), 0, rows))
            )
        else:
            seed = _core.derive_seed(reading.seed or 0, 0)
            # A window would put whole row groups on one side of a split.
            whole = (
                InMemory.of(collected(source), source.label)
                if rows is None and not reading.only_pieces
                else source
            )
            plan = PassPlan(
                4096,
                seed=seed,
                only_pieces=reading.only_pieces,
                function_seed=seed,
                keeps_categories=True,
            )
            with contextlib.closing(slabs(whole, plan)) as shuffled:
                blocks = list(
                    between((pa.Table.from_batches([it.table]) for it in shuffled), 0, rows)
                )
        return concatenated(
            blocks or [source.schema().empty_table()], source.label
        ).combine_chunks()

    def __repr__(self) -> str:
        rows = f", {self.count()} rows" if self._source.is_counted() else ""
        return f"Dataset({self._source.label}{rows})"
