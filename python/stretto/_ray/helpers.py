"""Ray's lesser helpers for dicts and logs."""

import pprint
import time
from collections.abc import Mapping
from typing import Any

_NO_DEFAULT = object()


def unflatten_dict(dt: Mapping[str, Any], delimiter: str = "/") -> dict[str, Any]:
    nested: dict[str, Any] = {}
    for name, value in dt.items():
        *parents, last = name.split(delimiter)
        place = nested
        for parent in parents:
            place = place.setdefault(parent, {})
            if not isinstance(place, dict):
                raise TypeError(f"{name!r} lies below {parent!r}, which has a value of its own.")
        place[last] = value
    return nested


def unflattened_lookup(
    flat_key: str, lookup: Any, delimiter: str = "/", default: Any = _NO_DEFAULT
) -> Any:
    """The value at a path such as "layers/0/width"."""
    if flat_key in lookup:
        return lookup[flat_key]
    try:
        for key in flat_key.split(delimiter):
            lookup = lookup[key if isinstance(lookup, Mapping) else int(key)]
    except (LookupError, TypeError, ValueError):
        if default is _NO_DEFAULT:
            raise KeyError(flat_key) from None
        return default
    return lookup


def deep_update(
    original: dict[str, Any], new_dict: Mapping[str, Any], new_keys_allowed: bool = False
) -> dict[str, Any]:
    """Lays `new_dict` over `original`, in place."""
    for key, value in new_dict.items():
        if key not in original and not new_keys_allowed:
            raise KeyError(f"{key!r} is a new key. Pass new_keys_allowed=True to add it.")
        if isinstance(original.get(key), dict) and isinstance(value, Mapping):
            deep_update(original[key], value, new_keys_allowed)
        else:
            original[key] = value
    return original


def date_str() -> str:
    return time.strftime("%Y-%m-%d_%H-%M-%S")


def pretty_print(result: Mapping[str, Any], exclude: Any = None) -> str:
    """A result as text, without its config."""
    left_out = {"config", *(exclude or ())}
    return pprint.pformat({k: v for k, v in result.items() if k not in left_out and v is not None})
