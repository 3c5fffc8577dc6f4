"""What a rank tells the engine about its progress; src/diagnose/ranks.cpp draws the conclusions."""

import _thread
import contextlib
import sys
import time
from collections.abc import Callable
from typing import Any

from stretto import _core

_BEAT_SECONDS = 0.5


def _collectives() -> int:
    """How many the default process group has begun. 0 where torch will not say."""
    with contextlib.suppress(Exception):
        return int(sys.modules["torch.distributed"].group.WORLD._get_sequence_number_for_group())
    return 0


def _collectives_in_all_groups() -> int | None:
    """FSDP and device meshes use groups of their own. None where torch will not say."""
    with contextlib.suppress(Exception):
        groups = sys.modules["torch.distributed.distributed_c10d"]._world.pg_map
        return sum(group._get_sequence_number_for_group() for group in groups)
    return None


class Meter:
    """It also beats from a thread of its own, to be heard while the rank is stuck."""

    def __init__(self, send: Callable[[_core.RankStats], None], rank: int) -> None:
        self.stats = _core.RankStats()
        self.stats.rank = rank
        self.rows = 0
        self.waited = 0.0
        self.suspended_seconds = 0.0
        # Set by a loader that measures itself, which Lightning's observer then leaves alone.
        self.self_measured = False
        self._send = send
        self._started = time.perf_counter()
        self._stopped = False
        self._step_hook: Any = None
        self._collectives_at_step: int | None = None
        # Unlike a threading.Thread, this leaves no frames but ours in the rank's stacks.
        _thread.start_new_thread(self._keep_beating, ())

    def beat(self) -> None:
        self.stats.time.seconds = time.perf_counter() - self._started - self.suspended_seconds
        self.stats.time.waited_for_data = self.waited
        self.stats.time.rows = self.rows
        self.stats.collectives = _collectives()
        if not self._stopped:
            self._send(self.stats)

    def stop(self) -> None:
        self.beat()
        self._stopped = True
        if self._step_hook is not None:
            self._step_hook.remove()

    def read_unsplit(self, fingerprint: int, source: str, *, is_loader: bool) -> None:
        known = self.stats.fingerprints
        if fingerprint not in known and len(known) < 16:
            self.stats.fingerprints = [*known, fingerprint]
            if not known:
                self.stats.source, self.stats.source_is_loader = source, is_loader

    def watch_optimizers(self) -> None:
        from torch.optim.optimizer import register_optimizer_step_post_hook

        if self._step_hook is None:
            self._step_hook = register_optimizer_step_post_hook(self._on_step)

    def _on_step(self, *arguments: object) -> None:
        if self.stats.exchanged_between_steps:
            return
        before, now = self._collectives_at_step, _collectives_in_all_groups()
        self._collectives_at_step = now
        self.stats.optimizer_steps += 1
        self.stats.exchanged_between_steps = now is None or before not in (None, now)

    def _keep_beating(self) -> None:
        while not self._stopped:
            time.sleep(_BEAT_SECONDS)
            self.beat()
