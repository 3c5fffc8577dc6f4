"""Finds and closes what a Python would close as it tears itself down."""

import contextlib
import gc
import io
import sys
import traceback
from collections.abc import Callable, Iterable
from types import CoroutineType, GeneratorType
from typing import Any

# The classes that a flush leaves nothing in. Others, such as gzip's, write more when closed.
PLAIN_STREAMS = (io.FileIO, io.BufferedWriter, io.BufferedRandom, io.TextIOWrapper)
_ANY_STREAM: Any = io.IOBase.__base__


def _attempt(call: Callable[[], object]) -> None:
    try:
        call()
    except Exception:
        traceback.print_exc()


def is_output(value: Any) -> bool:
    # A closed or detached stream raises.
    with contextlib.suppress(Exception):
        return issubclass(type(value), _ANY_STREAM) and not value.closed and value.writable()
    return False


def is_standard(stream: Any) -> bool:
    with contextlib.suppress(Exception):
        return type(stream) in PLAIN_STREAMS and stream.fileno() <= 2
    return False


def held_by(value: object) -> list[object]:
    """Its attributes, and the members of those that are containers."""
    held = found = gc.get_referents(value)
    for _ in range(2):
        found = gc.get_referents(*(it for it in found if type(it) in (dict, list, tuple, set)))
        held = held + found
    return held


def outermost_first(values: list[Any]) -> list[Any]:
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
                stack += [(held, False) for held in held_by(value) if id(held) in left]
    return order[::-1]


def unfinished_among(with_finalizers: Iterable[Any]) -> list[Any]:
    """Streams that are being written, and other objects that do something at their end."""
    return [it for it in with_finalizers if not issubclass(type(it), _ANY_STREAM) or is_output(it)]


def flush(values: Iterable[Any]) -> None:
    for stream in filter(is_output, values):
        _attempt(stream.flush)


def _without_running_loops(values: list[Any]) -> list[Any]:
    """A daemon thread's event loop holds its tasks for good, so Python never finalises them."""
    asyncio: Any = sys.modules.get("asyncio")
    loops = [it for it in values if asyncio and issubclass(type(it), asyncio.AbstractEventLoop)]
    if not any(loop.is_running() for loop in loops):
        return values
    parts = (asyncio.AbstractEventLoop, asyncio.Future, CoroutineType)
    return [it for it in values if not issubclass(type(it), parts)]


def close(values: list[Any], finalize: Callable[[Any], object]) -> None:
    """`finalize` calls an object's finalizer, and marks it as called."""
    for value in outermost_first(_without_running_loops(values)):
        if not issubclass(type(value), _ANY_STREAM):
            if not (type(value) is GeneratorType and value.gi_running):
                finalize(value)
        elif is_output(value):
            # A stream's own finalizer would hide a full disk.
            _attempt(value.flush if is_standard(value) else value.close)
