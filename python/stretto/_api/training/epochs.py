"""What makes ranks agree on the order of an epoch without talking to each other."""

import itertools
import os
import zlib
from collections.abc import Iterable, Iterator
from typing import Any

from stretto._api import session as _session

# Keeps the passes between two reports apart in the 32 bits of a seed that torch uses.
_PASS_STRIDE = 1_000_003


def shared_seed() -> int:
    """The same for all ranks and attempts of a trial, and for the ranks of one torchrun."""
    if _session.running:
        return _session.running.launch.trial_seed
    if "WORLD_SIZE" in os.environ and "MASTER_PORT" in os.environ:
        launch = (os.environ.get(name) for name in ("TORCHELASTIC_RUN_ID", "MASTER_PORT"))
        return zlib.crc32(repr(list(launch)).encode())
    return int.from_bytes(os.urandom(8), "little")


def loader_seed() -> int:
    """Without the run's `seed` it is torch's default, so that a script's orders repeat."""
    trial = _session.running
    # torch adds the epoch to it, which must not overflow.
    return trial.launch.trial_seed // 2 if trial and trial.job.seeded else 0


class Epochs:
    """Numbers passes so that a trial which resumes, or is resized, goes on with the same orders."""

    def __init__(self) -> None:
        self._chosen: int | None = None
        self._reports = 0
        self._passes = 0

    def choose(self, epoch: int) -> None:
        self._chosen, self._passes = epoch, 0

    def current(self) -> int:
        trial = _session.running
        if trial is None or self._chosen is not None:
            return (self._chosen or 0) + self._passes
        if not trial.launch.rank.world_size:
            # Of the ranks that Lightning starts, only the first knows of reports.
            return trial.launch.sequence + self._passes
        if (reports := trial.session.sequence()) != self._reports:
            self._reports, self._passes = reports, 0
        return reports + self._passes * _PASS_STRIDE

    def counted(self, batches: Iterator[Any]) -> Iterator[Any]:
        """A pass counts when the loop asks for its second batch: one rank may peek at the first."""
        yield from itertools.islice(batches, 1)
        self._passes += 1
        yield from batches


_open_passes: set[object] = set()


def unbroken(batches: Iterable[Any], count: int, global_batch: int) -> Iterator[Any]:
    """Keeps the trial from being resized until the last batch is out, or the pass is given up."""
    this_pass = object()

    def note(is_open: bool) -> None:
        (_open_passes.add if is_open else _open_passes.discard)(this_pass)
        if _session.running:
            _session.running.session.note_epoch(global_batch, bool(_open_passes))

    try:
        for taken, batch in enumerate(batches, 1):
            if taken in (1, count):
                note(taken < count)
            yield batch
    finally:
        note(False)


def own_rows(global_batch: int, rank: int, world_size: int) -> int:
    if global_batch < world_size:
        raise ValueError(f"global_batch_size={global_batch} is too small for {world_size} ranks.")
    return len(range(rank, global_batch, world_size))
