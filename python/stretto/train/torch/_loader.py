import copy
import itertools
import time
from collections.abc import Iterator
from typing import Any

import torch
from torch.utils import data

from stretto import _core
from stretto._api import context as _context
from stretto._api import session as _session
from stretto._api.training.devices import get_device, on_device
from stretto._api.training.epochs import Epochs, loader_seed, own_rows, unbroken
from stretto._api.training.loader_watch import LoaderWatch, is_split


class _SharedOut(data.DistributedSampler):  # type: ignore[misc]
    """Deals out what another sampler yields. Every rank draws it under the same seed."""

    def __init__(self, whole: Any) -> None:
        rank, world_size = _context.place()
        super().__init__(range(len(whole)), world_size, rank, shuffle=False, seed=loader_seed())
        self._whole = whole
        if generator := getattr(whole, "generator", None):
            # A copy, since ours is seeded anew for each epoch.
            self.seed, self._whole = generator.initial_seed(), copy.copy(whole)
            self._whole.generator = torch.Generator()

    def _drawn(self) -> list[Any]:
        seed = _core.derive_seed(self.seed, self.epoch)
        with torch.random.fork_rng(devices=[]):
            (getattr(self._whole, "generator", None) or torch.default_generator).manual_seed(seed)
            return list(self._whole)

    def __iter__(self) -> Iterator[Any]:
        # The first are repeated until all ranks have equally many.
        drawn = itertools.cycle(self._drawn())
        return itertools.islice(drawn, self.rank, self.total_size, self.num_replicas)


class _GlobalBatches(_SharedOut):
    """A rank's part of each of the same whole batches, however many ranks there are."""

    def __init__(self, whole: Any, size: int) -> None:
        super().__init__(whole)
        self.size = size
        own_rows(size, self.rank, self.num_replicas)
        if len(whole) < size:
            raise ValueError(f"The DataLoader has {len(whole)} rows, fewer than global_batch_size.")

    def __len__(self) -> int:
        return len(self._whole) // self.size

    def __iter__(self) -> Iterator[list[Any]]:
        drawn, starts = self._drawn(), range(0, len(self) * self.size, self.size)
        return (
            drawn[start + self.rank : start + self.size : self.num_replicas] for start in starts
        )


def _with_distributed_sampler(loader: data.DataLoader, global_batch: int | None) -> data.DataLoader:
    """A copy, so that a subclass and all other settings are kept."""
    split = copy.copy(loader)
    own, batches = loader.sampler, loader.batch_sampler
    plain = type(own) is data.SequentialSampler or (
        type(own) is data.RandomSampler and not own.replacement and len(own) == len(loader.dataset)
    )
    own_batching = batches is not None and (
        type(batches) is not data.BatchSampler or batches.sampler is not own
    )
    if global_batch is not None:
        if own_batching or batches is None:
            raise ValueError("global_batch_size needs a DataLoader that batches by its batch_size.")
        sampler: Any = _GlobalBatches(own, global_batch)
        batches = sampler
    elif own_batching:
        sampler = batches = _SharedOut(batches)
    else:
        rank, world_size = _context.place()
        shuffle = type(own) is data.RandomSampler
        seed = own.generator.initial_seed() if shuffle and own.generator else loader_seed()
        sampler = (
            data.DistributedSampler(loader.dataset, world_size, rank, shuffle, seed)
            if plain
            else _SharedOut(own)
        )
        if batches is not None:
            batches = data.BatchSampler(sampler, batches.batch_size, batches.drop_last)
    # A DataLoader refuses to have these set in the usual way.
    vars(split).update(sampler=sampler, batch_sampler=batches, _iterator=None)
    return split


class _PreparedLoader(data.DataLoader):  # type: ignore[misc]
    """Stands for a DataLoader, whose attributes it has."""

    def __init__(self, loader: data.DataLoader, device: torch.device | None, epochs: Epochs | None):
        self._loader = loader
        self._device, self._epochs, self._last_epoch = device, epochs, 0
        self._watch = LoaderWatch(loader)

    def __getattr__(self, name: str) -> Any:
        if name == "_loader":
            raise AttributeError(name)
        return getattr(self._loader, name)

    def __len__(self) -> int:
        return len(self._loader)

    def __iter__(self) -> Iterator[Any]:
        batches = self._measured()
        if self._device is not None:
            batches = on_device(batches, self._device)
        if self._epochs is not None:
            batches = self._epochs.counted(batches)
        if isinstance(sampler := self._loader.sampler, _GlobalBatches):
            return unbroken(batches, len(sampler), sampler.size)
        return batches

    def _measured(self) -> Iterator[Any]:
        asked = time.perf_counter()
        sampler, epochs = self._loader.sampler, self._epochs
        # A loop that calls set_epoch itself is left to it.
        if epochs is not None and sampler.epoch != self._last_epoch:
            epochs = self._epochs = None
        if epochs is not None:
            self._last_epoch = epochs.current()
            sampler.set_epoch(self._last_epoch)
        if _session.running:
            _session.running.meter().self_measured = True
        for batch in self._loader:
            self._watch.on_batch(batch, time.perf_counter() - asked)
            yield batch
            asked = time.perf_counter()
        self._watch.on_epoch_end()


def prepare_data_loader(
    data_loader: data.DataLoader,
    add_dist_sampler: bool = True,
    move_to_device: bool = True,
    auto_transfer: bool = True,
    *,
    global_batch_size: int | None = None,
) -> data.DataLoader:
    """Divides a `DataLoader` among the workers, and moves its batches to this worker's device.

    If it shuffles, each pass has a new order, with or without `sampler.set_epoch`. A loader with an
    `IterableDataset` or a `DistributedSampler` is not divided.

    Args:
        data_loader: A loader over the whole dataset. Its batch size is each worker's.
        add_dist_sampler: With `False`, every worker reads all the rows.
        move_to_device: With `False`, the batches stay on the CPU.
        auto_transfer: It has no effect, since a batch is always copied to a GPU one step ahead.
        global_batch_size: The rows of all workers' batches together, in place of the loader's batch
            size. Training then sees the same batches however many workers there are. Rows that make
            no whole batch are left out of the epoch.

    Returns:
        A loader to use in place of the given one.
    """
    if not isinstance(data_loader, data.DataLoader):
        raise TypeError(
            f"prepare_data_loader takes a DataLoader, not a {type(data_loader).__name__}. "
            "Batches from iter_torch_batches need no preparing."
        )
    can_split = add_dist_sampler and not (
        isinstance(data_loader.dataset, data.IterableDataset) or is_split(data_loader)
    )
    if global_batch_size is not None and not can_split:
        raise ValueError(
            "global_batch_size needs to choose the rows, so the DataLoader can have neither an "
            "IterableDataset nor a DistributedSampler."
        )
    splits = can_split and (_context.place()[1] > 1 or global_batch_size is not None)
    loader = _with_distributed_sampler(data_loader, global_batch_size) if splits else data_loader
    return _PreparedLoader(
        loader, get_device() if move_to_device else None, Epochs() if splits else None
    )
