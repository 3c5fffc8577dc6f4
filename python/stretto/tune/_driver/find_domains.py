"""Finds a domain or a grid wherever it lies in an object."""

import contextlib
import sys
import types
from typing import Any

import cloudpickle

from stretto._shared.dicts import is_grid
from stretto.tune.search.sample import Domain

_ATOMS = frozenset([int, float, bool, str, bytes, type(None)])
# Code may name a space without being one.
_CODE = (type, types.FunctionType, types.ModuleType)


class _Nowhere:
    def write(self, data: object) -> None:
        pass


class _Search(cloudpickle.Pickler):  # type: ignore[misc]
    """It visits just what a trial would be sent."""

    found: object = None

    def persistent_id(self, value: Any) -> bool | None:
        kind = type(value)
        if kind in _ATOMS:
            return None
        if issubclass(kind, Domain) or (issubclass(kind, dict) and is_grid(value)):
            self.found = value
        # Pickling a tensor would copy it.
        is_tensor = issubclass(kind, getattr(sys.modules.get("torch"), "Tensor", ()))
        return self.found is not None or is_tensor or issubclass(kind, _CODE) or None


def undrawn_in(value: object) -> str:
    """Names the first domain or grid in it. Empty if there is none."""
    if type(value) in _ATOMS:
        return ""
    search = _Search(_Nowhere(), 5, buffer_callback=lambda buffer: False)
    # What cannot be pickled is refused later, with its name.
    with contextlib.suppress(Exception):
        search.dump(value)
    if search.found is None:
        return ""
    return f"tune.{search.found!r:.60}" if isinstance(search.found, Domain) else "a grid_search"


def refuse_undrawn(value: object, name: str) -> None:
    if found := undrawn_in(value):
        raise TypeError(
            f"{name} is a {type(value).__name__} that holds {found}, which a trial would get "
            "undrawn. Put the values in a dict or a list, and build the object from those: in the "
            "trial, or with tune.sample_from."
        )
