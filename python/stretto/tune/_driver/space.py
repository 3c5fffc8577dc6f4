"""Turns a param_space into a native space."""

import functools
from collections.abc import Iterator
from typing import Any

from stretto import _core
from stretto._objects.opaque import Codec
from stretto.tune.search.sample import Categorical, Domain, Function, _Numeric, _options

# A constant with more parts than this is stored once, and not in every trial's config.
_MOST_PLAIN_PARTS = 1000


def _parts(value: Any, depth: int = 0) -> Iterator[Any]:
    if depth > _core.MAX_NESTING:
        raise ValueError(
            f"param_space is nested more than {_core.MAX_NESTING} levels deep, or contains itself."
        )
    yield value
    if isinstance(value, dict | list | tuple):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _parts(member, depth + 1)


def _is_grid(value: Any) -> bool:
    return isinstance(value, dict) and len(value) == 1 and "grid_search" in value


def _constant(value: Any, codec: Codec, name: str) -> _core.Space | None:
    encode = functools.partial(codec.encode, name=name)
    count = 0
    for part in _parts(value):
        if isinstance(part, Domain) or _is_grid(part):
            return None
        count += 1
    return _core.Space.constant(encode(value) if count > _MOST_PLAIN_PARTS else value, encode)


def _convert(value: Any, codec: Codec, name: str) -> _core.Space:
    if (constant := _constant(value, codec, name)) is not None:
        return constant
    if isinstance(value, _Numeric):
        return value._native()
    if isinstance(value, Function):
        return _core.Space.computed(value, functools.partial(codec.encode, name=name))
    if isinstance(value, Categorical):
        options = [_convert(option, codec, name) for option in value.categories]
        try:
            return _core.Space.choice(options)
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None
    if isinstance(value, Domain):
        raise TypeError(f"{name} is a {type(value).__name__}. Use tune.sample_from for it.")
    if _is_grid(value):
        values = _options("grid_search", value["grid_search"])
        return _core.Space.grid([_convert(option, codec, name) for option in values])
    if isinstance(value, dict):
        return _dict_space(value, codec, name)
    members = [_convert(member, codec, f"{name}[{at}]") for at, member in enumerate(value)]
    return (_core.Space.list_of if isinstance(value, list) else _core.Space.tuple_of)(members)


def _dict_space(value: dict[Any, Any], codec: Codec, name: str) -> _core.Space:
    members = [_convert(member, codec, f"{name}[{key!r}]") for key, member in value.items()]
    return _core.Space.dict_of(list(value), members, codec.encode)


def to_space(param_space: Any, codec: Codec) -> _core.Space:
    if _is_grid(param_space):
        return _convert(param_space, codec, "param_space")
    if not hasattr(param_space, "keys"):
        raise TypeError(
            "param_space must be a dict, such as "
            f'{{"lr": tune.loguniform(1e-4, 1e-1)}}, not {param_space!r:.60}.'
        )
    return _dict_space(dict(param_space), codec, "param_space")
