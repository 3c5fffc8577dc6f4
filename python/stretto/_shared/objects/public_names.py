"""Finds the public name of a class or a function that a private module defines."""

import importlib
import sys
from typing import Any

from stretto import stored

# Those that offer what private modules define. The ones that are slow to import come last.
PACKAGES = (
    "stretto",
    "stretto.tune",
    "stretto.tune.search",
    "stretto.tune.experiment",
    "stretto.train",
    "stretto.train.torch",
)


def is_private(module: str, name: str) -> bool:
    return module.startswith("stretto.") and "._" in f"{module}.{name}"


def public_module(value: Any) -> str | None:
    """The module that offers a class or a function of Stretto's, under its qualified name."""
    name = value.__qualname__.partition(".")[0]
    outermost = getattr(sys.modules.get(value.__module__), name, None)
    if outermost is None or "<locals>" in value.__qualname__:
        return None
    if f"stretto.{stored._MODULES.get(name)}" == value.__module__:
        return stored.__name__
    offering = (it for it in PACKAGES if getattr(importlib.import_module(it), name, 0) is outermost)
    return next(offering, None)
