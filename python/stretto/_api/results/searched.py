"""Finds the searched parameters in a config, from the trial's tag, which lists them in order."""

import re
from collections.abc import Iterator
from typing import Any


def _as_in_tag(value: object) -> str:
    """As `tag_text` in C++ writes it."""
    if isinstance(value, float):
        return f"{value:.4f}" if value == 0 or 1e-3 <= abs(value) < 1e9 else f"{value:.3g}"
    return re.sub(r"[^A-Za-z0-9-]+", "_", str(value)).strip("_")


def _parts(value: Any, path: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], Any]]:
    if type(value) in (dict, list, tuple):
        for key, member in value.items() if type(value) is dict else enumerate(value):
            yield from _parts(member, (*path, key))
    if path:
        yield path, value


def searched_values(config: dict[str, Any], tag: str) -> dict[str, Any]:
    """The tag has only the last key of each path, so the value tells namesakes apart."""
    parts = [(_as_in_tag(path[-1]), path, value) for path, value in _parts(config)]
    found: dict[str, Any] = {}
    for pair in filter(None, tag.partition("_")[2].split(",")):
        key, _, text = pair.partition("=")
        named = [it for it in parts if it[0] == _as_in_tag(key)]
        agreeing = (it for it in named if _as_in_tag(it[2]) in (text, _as_in_tag(text)))
        if part := next(agreeing, named[0] if named else None):
            parts = [it for it in parts if it is not part]
            found["/".join(map(str, part[1]))] = part[2]
    return found
