"""Keeps one of each class and function of the user's script, although no trial imports it.

They are pickled by value. A process that has one of that name uses its own, as it would with a
plain pickle. A trial's process makes it, and puts it in `__main__`, where `torch.save` and
`Pool.map` look.
"""

import enum
import functools
import sys
import types
from collections.abc import Callable
from typing import Any

_CACHED_FUNCTION: Any = type(functools.cache(len))
# Whether this is a trial's process, whose `__main__` is there to be filled.
stands_in = False
# What was made in one, by its qualified name.
made: dict[str, Any] = {}
# The script's own definitions that a pickle has asked for.
adopted: dict[str, Any] = {}
_unfilled: set[int] = set()


def _defined_as(name: str) -> Any:
    value: Any = sys.modules["__main__"]
    for part in name.split("."):
        value = getattr(value, "__dict__", {}).get(part)
    is_it = getattr(value, "__module__", "") == "__main__"
    return value if is_it and getattr(value, "__qualname__", "") == name else None


def _define(name: str, make: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    if name in made:
        return made[name]
    if (own := _defined_as(name)) is not None:
        adopted[name] = own
        return own
    value = make(*arguments)
    value.__qualname__ = name
    _unfilled.add(id(value))
    if stands_in:
        made[name] = value
    if stands_in and "." not in name:
        vars(sys.modules["__main__"])[name] = value
    return value


def forget() -> None:
    """For a process that goes on to serve another run."""
    for name in made:
        vars(sys.modules["__main__"]).pop(name, None)
    made.clear()


def _fill(value: Any, filling: tuple[Callable[[Any, Any], Any], Any, object]) -> None:
    if id(value) in _unfilled:
        _unfilled.remove(id(value))
        filling[0](value, filling[1])


def _cached(function: Callable[..., Any], parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def _update(value: Any, attributes: dict[str, Any]) -> None:
    vars(value).update(attributes)


def reduce_definition(value: Any, by_value: Callable[[Any], Any]) -> Any:
    """`by_value` is cloudpickle's reducer, and has the say on all that the script does not name."""
    if isinstance(value, enum.Enum) and type(value).__module__ == "__main__":
        # An edit to the script may renumber the members.
        is_named = value._name_ in type(value).__members__
        return (getattr, (type(value), value._name_)) if is_named else by_value(value)
    is_cached = type(value) is _CACHED_FUNCTION
    if not (is_cached or isinstance(value, type | types.FunctionType)):
        return by_value(value)
    name = getattr(value, "__qualname__", "")
    if value.__module__ != "__main__" or _defined_as(name) is not value:
        return by_value(value)
    if is_cached:
        make, arguments = _cached, (value.__wrapped__, value.cache_parameters())
        fill, state = _update, {k: v for k, v in vars(value).items() if k != "cache_parameters"}
    else:
        make, arguments, state, _, _, fill = by_value(value)
    # A name with a dot is found only through the class around it.
    outer = _defined_as(name.rpartition(".")[0])
    return _define, (name, make, arguments), (fill, state, outer), None, None, _fill


def _functions_of(target: Any) -> list[Any]:
    while isinstance(target, functools.partial):
        target = target.func
    if isinstance(target, types.FunctionType | types.MethodType):
        return [target]
    return list(vars(target if isinstance(target, type) else type(target)).values())


def publish_script_names(target: Any) -> None:
    """The script's other globals, some of which are pickled by their name too."""
    for function in _functions_of(target):
        names = getattr(function, "__globals__", {})
        if names.get("__name__") == "__main__":
            # With __file__ there, multiprocessing would run the script again.
            own = {name: value for name, value in names.items() if not name.startswith("__")}
            vars(sys.modules["__main__"]).update(own)
            return
