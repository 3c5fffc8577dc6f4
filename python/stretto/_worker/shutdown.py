"""Writes out what a Python would at its exit, without tearing the interpreter down.

That would take longer than many a trial. What was preloaded is frozen, so `gc.get_objects()` gives
only what the trial has made.
"""

import atexit
import contextlib
import gc
import io
import logging
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterable
from types import GeneratorType
from typing import Any

from stretto import _core

# The classes that a flush leaves nothing in. Others, such as gzip's, write more when closed.
_PLAIN_STREAMS = (io.FileIO, io.BufferedWriter, io.BufferedRandom, io.TextIOWrapper)
_ANY_STREAM: Any = io.IOBase.__base__


class _WaitedEnough(BaseException):
    """Raised into a wait for threads or exit handlers."""


def flush_output() -> None:
    for stream in (sys.stdout, sys.stderr):
        # Every trial comes here, and contextlib would cost more than the flush.
        try:  # noqa: SIM105
            stream.flush()
        except Exception:
            pass
    if not _core.flush_c_streams():
        os.write(2, b"A file that a C library has open could not be written.\n")


def _attempt(call: Callable[[], object]) -> None:
    try:
        call()
    except Exception:
        traceback.print_exc()


def _is_output(value: Any) -> bool:
    # A closed or detached stream raises.
    with contextlib.suppress(Exception):
        return issubclass(type(value), _ANY_STREAM) and not value.closed and value.writable()
    return False


def _is_standard(stream: Any) -> bool:
    with contextlib.suppress(Exception):
        return type(stream) in _PLAIN_STREAMS and stream.fileno() <= 2
    return False


def _held_by(value: object) -> list[object]:
    """Its attributes, and the members of those that are containers."""
    held = found = gc.get_referents(value)
    for _ in range(2):
        found = gc.get_referents(*(it for it in found if type(it) in (dict, list, tuple, set)))
        held = held + found
    return held


def _outermost_first(values: list[Any]) -> list[Any]:
    """A writer must end before the file beneath it does."""
    left = {id(value): value for value in values}
    order: list[Any] = []
    # Streams come last unless they hold the other, since a __del__ may reach one by a global.
    for first in sorted(values, key=lambda value: not issubclass(type(value), _ANY_STREAM)):
        stack = [(first, False)]
        while stack:
            value, is_done = stack.pop()
            if is_done:
                order.append(value)
            elif left.pop(id(value), None) is not None:
                stack.append((value, True))
                stack += [(held, False) for held in _held_by(value) if id(held) in left]
    return order[::-1]


def _unfinished() -> list[Any]:
    """Streams that are being written, and other objects that do something at their end."""
    found = _core.with_finalizers(gc.get_objects())
    return found and [it for it in found if not issubclass(type(it), _ANY_STREAM) or _is_output(it)]


def _flush(values: Iterable[Any]) -> None:
    for stream in filter(_is_output, values):
        _attempt(stream.flush)


def _has_threads() -> bool:
    return len(threading._active) > 1  # type: ignore[attr-defined]


def _running_threads() -> list[str]:
    main = threading.main_thread()
    return [it.name for it in threading.enumerate() if not it.daemon and it is not main]


def _with_patience(wait: Callable[[], object]) -> None:
    """Gives up on a wait in which little is written, or when the agent is about to kill us."""
    watch = _core.WritingWatch(os.getpid())
    watch.wrote_much()

    def on_signal(number: int, frame: object) -> None:
        if number == signal.SIGTERM or not watch.wrote_much():
            raise _WaitedEnough

    signal.signal(signal.SIGALRM, on_signal)
    signal.signal(signal.SIGTERM, on_signal)
    # The agent waits twice as long, and the files must be closed before it stops waiting.
    period = _core.PATIENCE_SECONDS * 0.9
    with contextlib.suppress(_WaitedEnough):
        signal.setitimer(signal.ITIMER_REAL, period, period)
        wait()
    signal.setitimer(signal.ITIMER_REAL, 0)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)


class Shutdown:
    """Make it before the user's code runs."""

    def __init__(self) -> None:
        self._own_files = _core.files_being_written([])
        self._own_handlers = atexit._ncallbacks()
        # A preloaded module's, which are about to be frozen. A fork must not write them again.
        self._inherited = list(filter(_is_output, _unfinished())) if self._own_files else []
        _flush(_outermost_first(self._inherited))

    def note_own_file(self, descriptor: int) -> None:
        self._own_files.append(descriptor)

    def flush_for_next_trial(self) -> bool:
        """Closes nothing. Returns whether that is enough, or more is written only at the end."""
        for reference in logging._handlerList:  # type: ignore[attr-defined]
            if (handler := reference()) and handler is not logging.lastResort:
                # Like logging.shutdown(), this passes over a stream that has been closed.
                with contextlib.suppress(OSError, ValueError):
                    handler.flush()
        if self._inherited:
            _flush(_outermost_first(self._inherited))
        is_enough = not (_has_threads() and _running_threads())
        if not _core.files_being_written(self._own_files):
            return is_enough
        values = _outermost_first(_unfinished())
        _flush(values)
        files = {id(it) for it in values if type(it) in _PLAIN_STREAMS and not _is_standard(it)}
        wrappers = (value for value in values if type(value) not in _PLAIN_STREAMS)
        return is_enough and all(files.isdisjoint(map(id, _held_by(it))) for it in wrappers)

    def finish(self) -> None:
        """Takes the steps of Python's exit, in its order. Nothing of the user's may run later."""
        has_threads = _has_threads()
        may_wait = not has_threads or threading.current_thread() is threading.main_thread()
        if has_threads and may_wait:
            _with_patience(threading._shutdown)  # type: ignore[attr-defined]
            if names := _running_threads():
                print(
                    f"The trial is over, so its threads were ended: {', '.join(names)}. Join a "
                    "thread whose work must be done, and make the others daemons.",
                    file=sys.stderr,
                )
        if may_wait and (atexit._ncallbacks() > self._own_handlers or _core.has_descendants()):
            _with_patience(atexit._run_exitfuncs)
        else:
            atexit._run_exitfuncs()
        if has_threads:
            # Python would have halted them, and now they may meet a closed file.
            threading.excepthook = lambda arguments: None
        if values := _unfinished() + self._inherited:
            self._close(_outermost_first(values))
        flush_output()

    def has_files_open(self) -> bool:
        """After `finish` they are a native library's, such as HDF5's, which needs a real exit."""
        return bool(_core.files_being_written(self._own_files))

    @staticmethod
    def _close(values: list[Any]) -> None:
        for value in values:
            if not issubclass(type(value), _ANY_STREAM):
                if not (type(value) is GeneratorType and value.gi_running):
                    _core.finalize(value)
            elif _is_output(value):
                # A stream's own finalizer would hide a full disk.
                _attempt(value.flush if _is_standard(value) else value.close)
