"""Notices what an objective has written to variables that only its own process has."""

import collections
import functools
import sys
import types
from collections.abc import Iterator, Mapping
from typing import Any

from stretto._standalone.code import names_in
from stretto._standalone.installed import is_library

# A larger container is compared by its length alone.
_MOST_COMPARED = 100
_is_library = functools.cache(is_library)


def _is_users(value: Any) -> bool:
    module = getattr(value, "__module__", None) or "builtins"
    return module.partition(".")[0] not in sys.stdlib_module_names and not _is_library(module)


def _mark_of(value: Any) -> object:
    """It differs once the variable is bound to another object, or its container has changed."""
    if isinstance(value, dict | list | set | collections.deque):
        members = value.values() if isinstance(value, dict) else value
        return id(value), len(value), len(value) <= _MOST_COMPARED and list(map(id, members))
    return value if isinstance(value, int | float | str | None) else id(value)


def _variables_of(value: Any, seen: set[int]) -> Iterator[tuple[str, Any]]:
    if id(value) in seen:
        return
    seen.add(id(value))
    own: dict[str, Any] = {}
    if isinstance(value, functools.partial):
        yield from _variables_of(value.func, seen)
        own = {**{f"argument {at}": it for at, it in enumerate(value.args)}, **value.keywords}
    elif isinstance(value, types.MethodType):
        yield from _variables_of(value.__func__, seen)
        yield from _variables_of(value.__self__, seen)
    elif isinstance(value, types.FunctionType) and _is_users(value):
        code = value.__code__
        own = {name: value.__globals__.get(name) for name in sorted(names_in(code))}
        for name, cell in zip(code.co_freevars, value.__closure__ or (), strict=True):
            try:
                own[name] = cell.cell_contents
            except ValueError:
                own[name] = None
    elif _is_users(type(value)):
        yield from _variables_of(type(value).__dict__.get("__call__"), seen)
        own = {
            f"{type(value).__name__}.{k}": it for k, it in getattr(value, "__dict__", {}).items()
        }
    for name, member in own.items():
        yield name, member
        yield from _variables_of(member, seen)


def marks_of(objective: Any) -> dict[str, object]:
    """For the variables that the objective, and the user's functions that it names, can reach."""
    return {name: _mark_of(value) for name, value in _variables_of(objective, set())}


def changed_since(before: Mapping[str, object], objective: Any) -> list[str]:
    return [
        name for name, mark in marks_of(objective).items() if repr(before.get(name)) != repr(mark)
    ]
