"""Writes and reads the pickles that a run keeps. They name no private module, which may move."""

import importlib
import io
import pickle
import types
from collections.abc import Iterable
from typing import Any, BinaryIO

import cloudpickle

from stretto._shared.objects import format1
from stretto._shared.objects.public_names import is_private, public_module


class _Call:
    """It is loaded as the result of a call."""

    def __init__(self, function: Any, *arguments: Any) -> None:
        self._reduced = function, arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return self._reduced


def reduce_to_public_name(value: Any) -> Any:
    """A reducer, which gives NotImplemented for what needs no other name."""
    if not isinstance(value, type | types.FunctionType):
        return NotImplemented
    if not is_private(str(value.__module__), value.__qualname__):
        return NotImplemented
    if (module := public_module(value)) is None:
        return NotImplemented
    found = _Call(importlib.import_module, module)
    for name in value.__qualname__.split("."):
        found = _Call(getattr, found, name)
    return found.__reduce__()


class _ByReference(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        return reduce_to_public_name(value)


class _ByValue(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        reduced = reduce_to_public_name(value)
        return super().reducer_override(value) if reduced is NotImplemented else reduced


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        moved = format1.find(module, name) if is_private(module, name) else None
        return super().find_class(module, name) if moved is None else moved


def dump(value: object, file: BinaryIO) -> None:
    _ByValue(file, 5).dump(value)


def dumps(value: object, *, by_value: bool = True) -> bytes:
    """With `by_value`, the script's own classes and functions are stored whole."""
    file = io.BytesIO()
    (_ByValue if by_value else _ByReference)(file, 5).dump(value)
    return file.getvalue()


def load(file: BinaryIO) -> Any:
    return _Unpickler(file).load()


def loads(data: bytes | memoryview, buffers: Iterable[memoryview] = ()) -> Any:
    return _Unpickler(io.BytesIO(data), buffers=buffers).load()
