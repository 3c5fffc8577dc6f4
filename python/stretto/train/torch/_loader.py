import copy
import itertools
import time
from collections.abc import Iterator
from typing import Any

import torch
from torch.utils import data

from stretto import _context, _core, _session
from stretto._training.devices import get_device, on_device
from stretto._training.epochs import Epochs, shared_seed
from stretto._training.loader_watch import LoaderWatch, is_split


class _SharedOut(data.DistributedSampler):  # type: ignore[misc]
    """Deals out what another sampler yields. Every rank draws it under the same seed."""

    def __init__(self, whole: Any) -> None:
        rank, world_size = _context.place()
        super().__init__(range(len(whole)), world_size, rank, shuffle=False, seed=shared_seed())
        self._whole = whole

    def __iter__(self) -> Iterator[Any]:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(_core.derive_seed(self.seed, self.epoch))
            drawn = list(self._whole)
        # The first are repeated until all ranks have equally many.
        return itertools.islice(
            itertools.cycle(drawn), self.rank, self.total_size, self.num_replicas
        )


def _with_distributed_sampler(loader: data.DataLoader) -> data.DataLoader:
    """A copy, so that a subclass and all other settings are kept."""
    split = copy.copy(loader)
    own, batches = loader.sampler, loader.batch_sampler
    plain = type(own) is data.SequentialSampler or (
        type(own) is data.RandomSampler and not own.replacement and len(own) == len(loader.dataset)
    )
    if batches is not None and (
        type(batches) is not data.BatchSampler or batches.sampler is not own
    ):
        sampler = batches = _SharedOut(batches)
    else:
        rank, world_size = _context.place()
        shuffle = type(own) is data.RandomSampler
        seed = own.generator.initial_seed() if shuffle and own.generator else shared_seed() >> 1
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
        return batches if self._device is None else on_device(batches, self._device)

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
        for index, batch in enumerate(self._loader):
            if index == 1 and epochs is not None:
                epochs.advance()
            self._watch.on_batch(batch, time.perf_counter() - asked)
            yield batch
            asked = time.perf_counter()
        self._watch.on_epoch_end()


def prepare_data_loader(
    data_loader: data.DataLoader,
    add_dist_sampler: bool = True,
    move_to_device: bool = True,
    auto_transfer: bool = True,
) -> data.DataLoader:
    """Splits a DataLoader between the workers, and moves its batches to this worker's device.

    Its batch size is each worker's. If it shuffles, each pass has a new order, with or without
    `sampler.set_epoch`. An IterableDataset, or a loader with a DistributedSampler, is not split.
    """
    if not isinstance(data_loader, data.DataLoader):
        raise TypeError(
            f"prepare_data_loader takes a DataLoader, not a {type(data_loader).__name__}. "
            "Batches from iter_torch_batches need no preparing."
        )
    splits = (
        add_dist_sampler
        and _context.place()[1] > 1
        and not isinstance(data_loader.dataset, data.IterableDataset)
        and not is_split(data_loader)
    )
    loader = _with_distributed_sampler(data_loader) if splits else data_loader
    return _PreparedLoader(
        loader, get_device() if move_to_device else None, Epochs() if splits else None
    )
