"""Spaces as other libraries write them."""

from collections.abc import Mapping
from typing import Any

from stretto.tune.search import sample


def library_of(value: object) -> str:
    return type(value).__module__.partition(".")[0]


def holds_objects_of(library: str, space: Any) -> bool:
    if isinstance(space, Mapping):
        return any(holds_objects_of(library, member) for member in space.values())
    return library_of(space) == library


def refuse_objects_of(library: str, space: Any) -> None:
    if holds_objects_of(library, space):
        raise TypeError(
            f"The space is written with {library}, which Stretto does not read. Write it with "
            "tune.uniform, tune.choice and the like, and pass it as param_space."
        )


def from_bounds(space: Any, *, whole: bool) -> Any:
    """Reads (low, high) as a range: of ints, if `whole` and both are. A list is then a choice."""
    if isinstance(space, Mapping):
        return {key: from_bounds(member, whole=whole) for key, member in space.items()}
    if whole and isinstance(space, list):
        return sample.choice(space)
    if not isinstance(space, tuple | list):
        return space
    low, high, *prior = space
    log = prior == ["log-uniform"]
    if prior not in ([], ["uniform"], ["log-uniform"]) or isinstance(low, str):
        return sample.choice(space)
    if whole and isinstance(low, int) and isinstance(high, int):
        return (sample.lograndint if log else sample.randint)(low, high + 1)
    return (sample.loguniform if log else sample.uniform)(low, high)
