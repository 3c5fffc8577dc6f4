"""Turns a param_space into a native space."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from stretto import _core
from stretto._api.trainable import Bound
from stretto._shared import arguments as _arguments
from stretto._shared.dicts import is_grid, merged
from stretto._shared.objects.opaque import Codec
from stretto.tune._driver.find_domains import refuse_undrawn, undrawn_in
from stretto.tune.search.sample import Categorical, Domain, Function, _Numeric, _options

# A constant with more parts than this is stored once, and not in every trial's config.
_MOST_PLAIN_PARTS = 1000
_CHARACTERS_IN_A_PART = 64


def _parts(value: Any, depth: int = 0) -> Iterator[Any]:
    if depth > _core.MAX_NESTING:
        raise ValueError(
            f"param_space is nested more than {_core.MAX_NESTING} levels deep, or contains itself."
        )
    yield value
    if isinstance(value, dict | list | tuple):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _parts(member, depth + 1)


def _constant(value: Any, codec: Codec, name: str) -> _core.Space | None:
    encode = functools.partial(codec.encode, name=name)
    count = 0
    for part in _parts(value):
        if isinstance(part, Domain) or (isinstance(part, dict) and is_grid(part)):
            return None
        count += 1 + (len(part) // _CHARACTERS_IN_A_PART if type(part) is str else 0)
    if undrawn_in(value):
        return None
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
    if is_grid(value):
        values = _options("grid_search", value["grid_search"])
        return _core.Space.grid([_convert(option, codec, name) for option in values])
    if isinstance(value, Mapping):
        return _dict_space(dict(value), codec, name)
    if not isinstance(value, Sequence):
        refuse_undrawn(value, name)
    members = [_convert(member, codec, f"{name}[{at}]") for at, member in enumerate(value)]
    return (_core.Space.tuple_of if isinstance(value, tuple) else _core.Space.list_of)(members)


def _dict_space(value: dict[Any, Any], codec: Codec, name: str) -> _core.Space:
    for key in value:
        refuse_undrawn(key, f"A key of {name}")
    members = [_convert(member, codec, f"{name}[{key!r}]") for key, member in value.items()]
    return _core.Space.dict_of(list(value), members, codec.encode)


def named_domains(given: Any, codec: Codec, prefix: str = "") -> list[tuple[str, _core.Space]]:
    """The leaves of a part of a param_space, by their names."""
    _arguments.instance("domains", given, Mapping, 'a dict such as {"lr": tune.uniform(0, 1)}')
    found = []
    for key, value in given.items():
        name = f"{prefix}{key}"
        if isinstance(value, Mapping) and value and not is_grid(value):
            found += named_domains(value, codec, f"{name}/")
            continue
        domain = _convert(value, codec, name)
        if domain.has_computed:
            raise ValueError(f"{name} cannot become a sample_from once the run has begun.")
        found.append((name, domain))
    return found


def trainers_space(trainable: Bound, space: Any) -> Any:
    """With the domains that a trainer was given in its own train_loop_config."""
    space = trainable.plain_space(space)
    if not trainable.is_gang or not isinstance(space, Mapping):
        return space
    config = trainable.target.config
    own = {key: value for key, value in config.items() if undrawn_in(value)}
    on_top = {key: own.pop(key) for key in list(own) if key in trainable.target.top_level_keys}
    if not own and not on_top:
        return space
    return merged({**on_top, "train_loop_config": own} if own else on_top, space)


def refuse_searched_parameters(parameters: Mapping[str, Any]) -> None:
    for name, value in parameters.items():
        if isinstance(value, Domain) or (isinstance(value, dict) and is_grid(value)):
            raise TypeError(
                f"with_parameters passes {name}={value!r:.60} on as it is, undrawn. Put it in "
                "param_space."
            )


def to_space(param_space: Any, codec: Codec) -> _core.Space:
    if is_grid(param_space):
        return _convert(param_space, codec, "param_space")
    if not hasattr(param_space, "keys"):
        raise TypeError(
            "param_space must be a dict, such as "
            f'{{"lr": tune.loguniform(1e-4, 1e-1)}}, not {param_space!r:.60}.'
        )
    return _dict_space(dict(param_space), codec, "param_space")
