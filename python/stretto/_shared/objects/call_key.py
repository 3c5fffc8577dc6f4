"""A digest of a call, which is the same in all processes where the call has the same result."""

import argparse
import contextlib
import dataclasses
import enum
import hashlib
import inspect
import numbers
import pathlib
import pickle
import types
from collections.abc import Callable, Mapping
from typing import Any

from stretto._shared.objects.pickle_errors import pickled
from stretto._standalone.code import names_in, nested
from stretto._standalone.installed import is_users_file

_ADVICE = "Pass something that can be, such as a name or a path."


class _Digest:
    def __init__(self) -> None:
        self.hash = hashlib.sha256()

    def write(self, data: bytes) -> None:
        self.hash.update(data)


class _KeyPickler(pickle.Pickler):
    """Without its memo, a pickle of plain data depends on the values alone."""

    def __init__(self, stand_in: Callable[[Any], object]) -> None:
        self.digest = _Digest()
        super().__init__(self.digest, protocol=5)
        self.fast = True
        self._stand_in = stand_in

    def reducer_override(self, value: Any) -> Any:
        return NotImplemented if value is tuple else (tuple, ([self._stand_in(value)],))


class CallKey:
    def __init__(self, name: str) -> None:
        self._name = name
        self._seen: set[int] = set()

    def in_this_process(self, arguments: Mapping[str, Any]) -> object:
        """Like `functools.cache`, but it also takes arguments that have no hash."""
        key = tuple((type(value), value) for value in arguments.values())
        try:
            hash(key)
        except TypeError:
            return tuple(self._exactly(value, name) for name, value in arguments.items())
        return key

    def of(self, function: Callable[..., Any], arguments: Mapping[str, Any]) -> tuple[str, int]:
        """Returns the key, and a seed that follows from the name and the arguments alone."""
        self._seen.clear()
        given = [self._exactly(value, name) for name, value in arguments.items()]
        seed = self._exactly([self._name, given], self._name)
        return self._exactly([seed, self._code(function)], self._name), int(seed[:8], 16)

    def _exactly(self, whole: object, name: str) -> str:
        def stand_in(value: Any) -> object:
            if self._is_users_function(value):
                return self._code(value)
            blob = pickled(value, name, self._refusal(name))
            digest = hashlib.sha256()
            for part in blob.parts:
                digest.update(part)
            return digest.digest()

        pickler = _KeyPickler(stand_in)
        pickler.dump(whole)
        return pickler.digest.hash.hexdigest()

    def _refusal(self, name: str) -> str:
        return (
            f"{self._name}() is cached by its '{name}', which cannot be compared: {{}}. {_ADVICE}"
        )

    @staticmethod
    def _is_users_function(value: Any) -> bool:
        function = (
            inspect.unwrap(value) if callable(value) and not isinstance(value, type) else None
        )
        return isinstance(function, types.FunctionType) and is_users_file(
            function.__code__.co_filename
        )

    def _code(self, outer: Any) -> object:
        """A function's own text, and the variables from outside it that it reads."""
        if isinstance(outer, types.MethodType):
            return [self._code(outer.__func__), self._exactly(outer.__self__, "self")]
        function = inspect.unwrap(outer)
        if not isinstance(function, types.FunctionType):
            return self._exactly(function, self._name)
        if id(function) in self._seen:
            return function.__qualname__
        self._seen.add(id(function))
        code = function.__code__
        cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
        return [
            function.__module__,
            function.__qualname__,
            [self._text(inner) for inner in nested(code)],
            self._settings([function.__defaults__, function.__kwdefaults__]),
            [self._exactly(it.cell_contents, name) for name, it in cells if it != types.CellType()],
            [
                self._settings(function.__globals__[name])
                for name in sorted(names_in(code) & function.__globals__.keys())
            ],
        ]

    @staticmethod
    def _text(code: types.CodeType) -> object:
        constants = [
            sorted(map(repr, it)) if isinstance(it, frozenset) else repr(it)
            for it in code.co_consts
            if not isinstance(it, types.CodeType)
        ]
        return code.co_code, code.co_names, constants

    def _settings(self, whole: object) -> str:
        """Of a global, only what looks like settings counts: parsed arguments, but no logger."""

        def stand_in(value: Any) -> object:
            if self._is_users_function(value):
                return self._code(value)
            if isinstance(value, enum.Enum | pathlib.PurePath | numbers.Number):
                return repr(value)
            if isinstance(value, Mapping):
                return dict(value)
            is_record = dataclasses.is_dataclass(value) and not isinstance(value, type)
            if is_record or isinstance(value, argparse.Namespace | types.SimpleNamespace):
                return getattr(value, "__dict__", None) or repr(value)
            return type(value).__name__

        pickler = _KeyPickler(stand_in)
        # What holds itself is no setting.
        with contextlib.suppress(ValueError, RecursionError):
            pickler.dump(whole)
        return pickler.digest.hash.hexdigest()
