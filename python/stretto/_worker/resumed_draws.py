"""Moves a resumed trial on to new random numbers, once its set-up has drawn the old ones again.

The set-up is over when a class has loaded its checkpoint, or when a function that has asked for
its checkpoint enters the loop in which it reports; at the latest, with its first report. Asking
for the checkpoint does not end it, since many a function splits its data after that.
"""

import contextlib
import copy
import functools
import sys
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

from stretto import _core
from stretto._worker.loops import reporting_loops

# For each generator, the functions that seed it, read its state and set its state.
_CALLS = {
    "random": ("seed", "getstate", "setstate"),
    "numpy.random": ("seed", "get_state", "set_state"),
    "torch": ("manual_seed", "get_rng_state", "set_rng_state"),
}


class ResumedDraws:
    """A generator that the trial seeds or restores itself is left to it."""

    def __init__(self, seed: int, seed_generator: Callable[[str, int], None]) -> None:
        self._seed, self._seed_generator = seed, seed_generator
        # Of each generator that is still ours: how many states were read, and may be put back.
        self._states_read: dict[str, int] = {}
        self._undo = contextlib.ExitStack()
        self._awaits_checkpoint = True

    def watch(self, name: str) -> None:
        def on_read() -> None:
            if name in self._states_read:
                self._states_read[name] += 1

        def on_set() -> None:
            if self._states_read.get(name):
                self._states_read[name] -= 1
            else:
                on_seed()

        def on_seed() -> None:
            self._states_read.pop(name, None)

        self._states_read[name] = 0
        modules = (name, "torch.random") if name == "torch" else (name,)
        for module in modules:
            for call, note in zip(_CALLS[name], (on_seed, on_read, on_set), strict=True):
                self._note_calls(sys.modules[module], call, note)

    def on_checkpoint(self, caller: FrameType) -> None:
        if not self._awaits_checkpoint:
            return
        self._awaits_checkpoint = False
        if samplers := sys.modules.get("torch.utils.data.sampler"):
            self._vary_shuffles(samplers.RandomSampler)
        # A debugger's tracing is not ours to replace.
        if sys.gettrace() is None:
            self._await_loop(caller)

    def move_on(self) -> None:
        names = list(self._states_read)
        self.stop_watching()
        for name in names:
            self._seed_generator(name, self._seed)

    @contextlib.contextmanager
    def unwatched(self) -> Iterator[None]:
        """For code whose use of the generators is undone afterwards."""
        states_read, self._states_read = self._states_read, {}
        try:
            yield
        finally:
            self._states_read = states_read

    def stop_watching(self) -> None:
        self._states_read = {}
        self._awaits_checkpoint = False
        self._undo.close()

    def _replace(self, owner: object, name: str, value: object) -> None:
        self._undo.callback(setattr, owner, name, getattr(owner, name))
        setattr(owner, name, value)

    def _note_calls(self, module: object, name: str, note: Callable[[], None]) -> None:
        original = getattr(module, name)

        @functools.wraps(original)
        def noted(*arguments: Any, **named: Any) -> Any:
            note()
            return original(*arguments, **named)

        self._replace(module, name, noted)

    def _vary_shuffles(self, sampler_class: Any) -> None:
        """For a loop inside a library, such as Lightning's, which reports only after an epoch."""
        torch, original = sys.modules["torch"], sampler_class.__iter__

        def shuffled(sampler: Any) -> Iterator[int]:
            if sampler.generator is None and "torch" in self._states_read:
                # The sampler would have drawn this too, so later draws stay what they were.
                drawn = int(torch.empty((), dtype=torch.int64).random_())
                sampler = copy.copy(sampler)
                sampler.generator = torch.Generator()
                sampler.generator.manual_seed(_core.derive_seed(self._seed, drawn))
            yield from original(sampler)

        self._replace(sampler_class, "__iter__", shuffled)

    def _await_loop(self, caller: FrameType) -> None:
        frames = [caller]
        while frames[-1].f_back:
            frames.append(frames[-1].f_back)
        if not (loops := reporting_loops(frames)):
            return

        def on_line(frame: FrameType, event: str, argument: object) -> Any:
            if event == "line" and any(frame.f_lasti in loop for loop in loops[frame.f_code]):
                self.move_on()
                return None
            return on_line

        def on_call(frame: FrameType, event: str, argument: object) -> Any:
            return on_line if frame.f_code in loops else None

        def stop_tracing() -> None:
            # A debugger may have taken over meanwhile.
            if sys.gettrace() is on_call:
                sys.settrace(None)

        for frame in frames:
            if frame.f_code in loops:
                frame.f_trace = on_line
        sys.settrace(on_call)
        self._undo.callback(stop_tracing)
