"""Nested dicts, such as configs, spaces and results."""

from collections.abc import Iterator, Mapping
from typing import Any


def flattened(values: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, dict):
            yield from flattened(value, f"{prefix}{key}/")
        else:
            yield f"{prefix}{key}", value


def is_grid(value: Any) -> bool:
    return isinstance(value, Mapping) and "grid_search" in value and len(value) == 1


def merged(base: Any, changes: Any) -> Any:
    """A grid counts as one value, though it is written as a dict."""
    if not all(isinstance(it, Mapping) and not is_grid(it) for it in (base, changes)):
        return changes
    return {**base, **{key: merged(base.get(key), value) for key, value in changes.items()}}
