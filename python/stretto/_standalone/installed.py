"""Tells the user's own code from installed packages."""

import functools
import os
import site
import sys


@functools.cache
def _library_folders() -> tuple[str, ...]:
    ours = os.path.dirname(os.path.dirname(__file__))
    folders = (os.path.dirname(os.__file__), site.getusersitepackages(), *site.getsitepackages())
    return tuple(folder + os.sep for folder in (ours, *folders))


def is_users_file(path: str) -> bool:
    """It may also be a folder."""
    return not (path + os.sep).startswith((*_library_folders(), "<frozen "))


def places_of(name: str) -> list[str]:
    """The folders or the file that a loaded module has come from."""
    # Asking a lazy module for an attribute would load it.
    try:
        attributes = object.__getattribute__(sys.modules.get(name), "__dict__")
        places = list(attributes.get("__path__") or [attributes["__file__"]])
    except (AttributeError, KeyError, TypeError):
        return []
    return [os.path.abspath(place) for place in places if isinstance(place, str)]


def is_library(name: str) -> bool:
    return name != "__main__" and not all(map(is_users_file, places_of(name)))
