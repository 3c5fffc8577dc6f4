"""The default random generators of `random`, NumPy and torch, in a trial."""

import contextlib
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

from stretto import _core
from stretto._worker import imports

if TYPE_CHECKING:
    from stretto._worker.resumed_draws import ResumedDraws

GENERATORS = ("random", "numpy.random", "torch")


class Seeds:
    """Each start of a trial has the same seed, also for a library that it imports later."""

    def __init__(self, *, seeded: bool) -> None:
        self._seeded = seeded
        self._seed = 0
        self._on_devices = False
        self.resumed: ResumedDraws | None = None
        for name in GENERATORS:
            imports.call_after_import(name, self._set)

    def begin(self, launch: _core.Launch) -> None:
        self.end()
        self._seed, self._on_devices = launch.seed, self._seeded or bool(launch.gpu_names)
        if launch.sequence:
            from stretto._worker.resumed_draws import ResumedDraws

            seed = _core.derive_seed(launch.seed, launch.sequence)
            self.resumed = ResumedDraws(seed, self._seed_generator)
        for name in GENERATORS:
            if name in sys.modules:
                self._set(name)

    def end(self) -> None:
        if self.resumed:
            self.resumed.stop_watching()
            self.resumed = None

    @contextlib.contextmanager
    def lent(self, seed: int) -> Iterator[None]:
        """A library that is imported meanwhile gets this seed, and the trial's only afterwards."""
        missing = [name for name in GENERATORS if name not in sys.modules]
        own_seed, resumed = self._seed, self.resumed
        self._seed, self.resumed = seed, None
        try:
            with resumed.unwatched() if resumed else contextlib.nullcontext():
                yield
        finally:
            self._seed, self.resumed = own_seed, resumed
            for name in filter(sys.modules.__contains__, missing):
                self._set(name)

    def _seed_generator(self, name: str, seed: int) -> None:
        module = sys.modules[name]
        if name == "torch":
            # Seeding the devices' generators is slow.
            (module if self._on_devices else module.default_generator).manual_seed(seed)
        else:
            module.seed(seed if name == "random" else seed % 2**32)

    def _set(self, name: str) -> None:
        self._seed_generator(name, self._seed)
        if self.resumed:
            self.resumed.watch(name)
