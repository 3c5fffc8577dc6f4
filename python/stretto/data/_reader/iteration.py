"""Reading a dataset, or a rank's part of one, in batches."""

import dataclasses
import functools
import time
import zlib
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from stretto import _core
from stretto._api import context as _context
from stretto._api import session as _session
from stretto._api.training.batch_stream import BatchStream
from stretto._api.training.epochs import Epochs, own_rows, shared_seed, unbroken
from stretto._shared import arguments as _arguments
from stretto.data._reader import convert
from stretto.data._reader.batches import TorchBatches, plain_batches
from stretto.data._reader.epoch_reader import ALL_ROWS, DEFAULT_BUDGET, PassPlan, Slab, slabs
from stretto.data._reader.source import Source

_Rows = TypeVar("_Rows", bound="IterableRows")
_ROWS_WITHOUT_BATCH_SIZE = 4096
_LEAST_BUDGET = 1 << 20


@dataclasses.dataclass(frozen=True)
class _Reading:
    """How a source is read."""

    seed: int | None = None
    only_pieces: bool = False
    #: Gives the rank's part, or None for all of it.
    share: Callable[[], _core.Share | None] | None = None
    #: Whether reading all of it in every rank may be an oversight.
    may_be_oversight: bool = True


class IterableRows:
    """The methods of a DataIterator that iterate."""

    def __init__(self, source: Source, reading: _Reading, epochs: Epochs | None = None) -> None:
        self._source, self._reading = source, reading
        self._epochs = epochs or Epochs()
        self._local_seed = shared_seed()

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Whatever passes the driver has made, a trial's are counted from the first.
        vars(self).update(state, _epochs=Epochs())
        if _session.running:
            self._local_seed = shared_seed()

    def set_epoch(self, epoch: int) -> None:
        """Gives the next pass over the rows the order of a certain epoch.

        Args:
            epoch: The epoch's number. Without this call, the passes are counted.
        """
        self._epochs.choose(_arguments.whole("epoch", epoch))

    def schema(self) -> Any:
        """Returns an Arrow schema, which has the columns' `names` and `types`."""
        return self._source.schema()

    @_arguments.spell_checked
    def iter_batches(
        self,
        *,
        batch_size: int | None = 256,
        global_batch_size: int | None = None,
        batch_format: str | None = "default",
        drop_last: bool = False,
        local_shuffle_buffer_size: int | None = None,
        local_shuffle_seed: int | None = None,
        prefetch_batches: int = 1,
        memory_budget: int = DEFAULT_BUDGET,
    ) -> BatchStream:
        """Returns the rows in batches. Each loop over the result is a new epoch.

        Args:
            batch_size: The rows in each of this worker's batches.
            global_batch_size: The rows of all workers' batches together, in place of `batch_size`.
                Training then sees the same batches however many workers there are. Rows that make
                no whole batch are left out of the epoch.
            batch_format: `"numpy"` or `"default"` for a dict of arrays by column, `"pandas"` for a
                DataFrame, or `"pyarrow"` for a table.
            drop_last: Whether a last batch that is too short is left out.
            local_shuffle_buffer_size: If given, rows are shuffled within windows of this many.
            local_shuffle_seed: The seed of that shuffle.
            prefetch_batches: How many batches are prepared ahead, at least.
            memory_budget: About how many bytes the reading of files may hold at once.
        """
        plan = self._plan(
            batch_size,
            drop_last,
            local_shuffle_buffer_size,
            local_shuffle_seed,
            prefetch_batches,
            memory_budget,
            global_batch_size,
        )
        chosen = convert.checked_format(batch_format)
        plan = dataclasses.replace(plan, keeps_categories=chosen != "numpy")
        return self._stream(plan, functools.partial(plain_batches, chosen))

    @_arguments.spell_checked
    def iter_torch_batches(
        self,
        *,
        batch_size: int | None = 256,
        global_batch_size: int | None = None,
        dtypes: Any = None,
        device: Any = "auto",
        collate_fn: Callable[[dict[str, Any]], Any] | None = None,
        drop_last: bool = False,
        local_shuffle_buffer_size: int | None = None,
        local_shuffle_seed: int | None = None,
        prefetch_batches: int = 1,
        pin_memory: bool = False,
        memory_budget: int = DEFAULT_BUDGET,
    ) -> BatchStream:
        """Returns the rows as dicts of tensors. Each loop over the result is a new epoch.

        Text, and lists of unequal lengths, come as lists.

        Args:
            batch_size: The rows in each of this worker's batches.
            global_batch_size: The rows of all workers' batches together, in place of `batch_size`.
                Training then sees the same batches however many workers there are. Rows that make
                no whole batch are left out of the epoch.
            dtypes: A torch dtype for all columns, or a dict of them by column.
            device: Where the tensors go. `"auto"` is the worker's device in a trainer, and
                otherwise the CPU.
            collate_fn: A function that is given a dict of NumPy arrays, and makes the batch itself.
                `dtypes` and `device` cannot be set with it.
            drop_last: Whether a last batch that is too short is left out.
            local_shuffle_buffer_size: If given, rows are shuffled within windows of this many.
            local_shuffle_seed: The seed of that shuffle.
            prefetch_batches: How many batches are prepared ahead, at least.
            pin_memory: Whether tensors that stay on the CPU are in pinned memory. Those bound for a
                GPU always are.
            memory_budget: About how many bytes the reading of files may hold at once.
        """
        import torch

        from stretto._api.training.devices import get_device, on_device

        if collate_fn is not None and (dtypes is not None or device != "auto"):
            raise ValueError(
                "collate_fn makes the tensors itself, so dtypes and device cannot be set."
            )
        if device == "auto":
            in_gang = _session.running is not None and _session.running.launch.rank.world_size > 0
            device = get_device() if in_gang else "cpu"
        device = torch.device(device or "cpu")
        plan = self._plan(
            batch_size,
            drop_last,
            local_shuffle_buffer_size,
            local_shuffle_seed,
            prefetch_batches,
            memory_budget,
            global_batch_size,
        )
        pins = device.type == "cuda" or (pin_memory and torch.cuda.is_available())
        tensors = TorchBatches(dtypes, pins=pins)

        def cut(slab: Slab) -> Iterator[Any]:
            return (
                map(collate_fn, plain_batches("numpy", slab)) if collate_fn else tensors.cut(slab)
            )

        if collate_fn is None:
            plan = dataclasses.replace(
                plan, check=tensors.check, allocate=tensors.pinned if pins else None
            )
        return self._stream(plan, cut, functools.partial(on_device, device=device))

    def iter_rows(self) -> BatchStream:
        """Returns the rows one at a time, each as a dict."""
        plan = self._plan(1, False, None, None, 1, DEFAULT_BUDGET)
        return self._stream(plan, lambda slab: iter(convert.to_rows(slab.table)))

    def _plan(
        self,
        batch_size: int | None,
        drop_last: bool,
        buffer_rows: int | None,
        seed: int | None,
        prefetch: int,
        budget: int,
        global_batch_size: int | None = None,
    ) -> PassPlan:
        if global_batch_size is not None:
            batch_size = global_batch_size
        rows = (
            _ROWS_WITHOUT_BATCH_SIZE
            if batch_size is None
            else _arguments.at_least(1, "batch_size", batch_size)
        )
        if _arguments.whole("memory_budget", budget) < _LEAST_BUDGET:
            raise ValueError(f"memory_budget is in bytes, and must be at least {_LEAST_BUDGET}.")
        reading = self._reading
        plan = PassPlan(
            rows,
            rows if global_batch_size is not None else 0,
            bool(drop_last),
            seed=reading.seed,
            only_pieces=reading.only_pieces,
            budget=int(budget),
            prefetch_batches=_arguments.whole("prefetch_batches", prefetch),
        )
        if buffer_rows is None:
            return plan
        given = None if seed is None else _arguments.whole("local_shuffle_seed", seed) % 2**64
        if reading.seed is not None and not reading.only_pieces:
            mixed = reading.seed if given is None else _core.derive_seed(reading.seed, given)
            return dataclasses.replace(plan, seed=mixed)
        return dataclasses.replace(
            plan,
            seed=self._local_seed if given is None else given,
            only_pieces=False,
            window_rows=_arguments.whole("local_shuffle_buffer_size", buffer_rows),
        )

    def _seeded_as(self: _Rows, other: "IterableRows") -> _Rows:
        self._local_seed = other._local_seed
        return self

    def _share(self) -> _core.Share | None:
        return self._reading.share() if self._reading.share else None

    def _stream(
        self,
        plan: PassPlan,
        cut: Callable[[Slab], Iterator[Any]],
        deliver: Callable[[Iterator[Any]], Iterator[Any]] = iter,
    ) -> BatchStream:
        def length() -> int | None:
            share = self._share()
            if share is None and not self._source.is_counted():
                return None
            total = sum(self._source.counts())
            if plan.global_batch:
                return total // plan.global_batch
            return (share or ALL_ROWS).batches(total, plan.batch_rows, plan.drop_last)

        def one_pass() -> Iterator[Any]:
            if not plan.global_batch:
                return self._epochs.counted(deliver(self._one_pass(plan, cut)))
            share = self._share()
            if share is None and _context.place()[1] > 1:
                raise ValueError(
                    "global_batch_size is for a dataset that is split: use ds.shard()."
                )
            rank, ranks = (share.rank, share.world_size) if share else (0, 1)
            own = dataclasses.replace(plan, batch_rows=own_rows(plan.global_batch, rank, ranks))
            if (count := sum(self._source.counts()) // plan.global_batch) == 0:
                raise ValueError(f"{self._source.label} has fewer rows than global_batch_size.")
            batches = self._epochs.counted(deliver(self._one_pass(own, cut)))
            return unbroken(batches, count, plan.global_batch)

        return BatchStream(one_pass, length)

    def _one_pass(self, plan: PassPlan, cut: Callable[[Slab], Iterator[Any]]) -> Iterator[Any]:
        asked = time.perf_counter()
        epoch, share = self._epochs.current(), self._share()
        seed = None if plan.seed is None else _core.derive_seed(plan.seed, epoch % 2**64)
        meter = self._announce(share)
        draws = _core.derive_seed(self._local_seed, epoch % 2**64) if seed is None else seed
        plan = dataclasses.replace(plan, seed=seed, function_seed=draws, share=share)
        for slab in slabs(self._source, plan):
            for batch, (start, stop) in zip(cut(slab), slab.spans, strict=True):
                if meter:
                    meter.rows += stop - start
                    meter.waited += time.perf_counter() - asked
                yield batch
                asked = time.perf_counter()

    def _announce(self, share: _core.Share | None) -> Any:
        """Tells the trial's meter, if there is a trial, what is being read."""
        if _session.running is None:
            return None
        meter = _session.running.meter()
        meter.self_measured = True
        if share is not None:
            meter.stats.read_a_shard = True
        elif (
            self._reading.may_be_oversight
            and _context.place()[1] > 1
            and not meter.stats.read_a_shard
        ):
            meter.read_unsplit(self._fingerprint, self._source.label, is_loader=False)
        return meter

    @functools.cached_property
    def _fingerprint(self) -> int:
        return zlib.crc32(self._source.identity.encode())
