"""What makes ranks agree on the order of an epoch without talking to each other."""

import os
import zlib

from stretto import _session


def shared_seed() -> int:
    """The same for all ranks and attempts of a trial, and for the ranks of one torchrun."""
    if _session.running:
        return _session.running.launch.trial_seed
    if "WORLD_SIZE" in os.environ and "MASTER_PORT" in os.environ:
        launch = (os.environ.get(name) for name in ("TORCHELASTIC_RUN_ID", "MASTER_PORT"))
        return zlib.crc32(repr(list(launch)).encode())
    return int.from_bytes(os.urandom(8), "little")


class Epochs:
    """Counts passes, and keeps up with the reports so that a resumed trial repeats no order."""

    def __init__(self) -> None:
        self._next = 0
        self._chosen = False

    def choose(self, epoch: int) -> None:
        self._next, self._chosen = epoch, True

    def current(self) -> int:
        trial = _session.running
        if trial and not self._chosen:
            # Of the ranks that Lightning starts, only the first knows of reports.
            in_gang = trial.launch.rank.world_size > 0
            self._next = max(
                self._next, trial.session.sequence() if in_gang else trial.launch.sequence
            )
        return self._next

    def advance(self) -> None:
        """Call it at a pass's second batch: one rank alone may look at the first."""
        self._next += 1
