"""Writes out what a Python would at its exit, without tearing the interpreter down.

That would take longer than many a trial. What was preloaded is frozen, so `gc.get_objects()` gives
only what the trial has made.
"""

import atexit
import contextlib
import gc
import logging
import os
import signal
import sys
import threading
from collections.abc import Callable
from typing import Any

from stretto import _core
from stretto._standalone.unfinished import (
    PLAIN_STREAMS,
    close,
    flush,
    held_by,
    is_output,
    is_standard,
    outermost_first,
    unfinished_among,
)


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


def _unfinished() -> list[Any]:
    found = _core.with_finalizers(gc.get_objects())
    return found and unfinished_among(found)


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
        # A preloaded module's, which are about to be frozen. A fork must not write them again. The
        # file for stacks is always open.
        self._inherited = list(filter(is_output, _unfinished())) if len(self._own_files) > 1 else []
        flush(outermost_first(self._inherited))

    def flush_for_next_trial(self) -> bool:
        """Closes nothing. Returns whether that is enough, or more is written only at the end."""
        for reference in logging._handlerList:  # type: ignore[attr-defined]
            if (handler := reference()) and handler is not logging.lastResort:
                # Like logging.shutdown(), this passes over a stream that has been closed.
                with contextlib.suppress(OSError, ValueError):
                    handler.flush()
        if self._inherited:
            flush(outermost_first(self._inherited))
        is_enough = not (_has_threads() and _running_threads())
        if not _core.files_being_written(self._own_files):
            return is_enough
        values = outermost_first(_unfinished())
        flush(values)
        files = {id(it) for it in values if type(it) in PLAIN_STREAMS and not is_standard(it)}
        wrappers = (value for value in values if type(value) not in PLAIN_STREAMS)
        return is_enough and all(files.isdisjoint(map(id, held_by(it))) for it in wrappers)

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
            close(values, _core.finalize)
        flush_output()

    def has_files_open(self) -> bool:
        """After `finish` they are a native library's, such as HDF5's, which needs a real exit."""
        return bool(_core.files_being_written(self._own_files))
