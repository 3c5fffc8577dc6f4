"""Imports modules before the forks, but none that reads a variable which a trial may set first."""

import contextlib
import importlib
import mmap
import os
import sys
from collections.abc import Collection
from typing import Any

from stretto import _core
from stretto._shared.objects.variables import ANY_VARIABLE


def preload(modules: list[str]) -> None:
    for name in modules:
        # A trial that needs the module meets the error itself, with its own traceback.
        with contextlib.suppress(Exception):
            importlib.import_module(name)


def _native_libraries() -> set[str]:
    with open("/proc/self/maps", errors="surrogateescape") as lines:
        rows = [line.rstrip("\n").split(maxsplit=5) for line in lines]
    return {row[5] for row in rows if "x" in row[1] and row[-1].startswith("/")}


def _mentions(library: str, variables: Collection[str]) -> bool:
    """Native code reads the environment unseen, but it must hold the variable's name."""
    if ANY_VARIABLE in variables:
        return not library.startswith(os.path.dirname(os.__file__) + "/lib-dynload")
    with open(library, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as contents:
        return any(contents.find(os.fsencode(name) + b"\0") >= 0 for name in variables)


def _first_that_reads(modules: list[str], variables: Collection[str]) -> int:
    """For a process that is thrown away. Returns their count if none does."""
    read: set[str] = set()
    environment: Any = type(os.environ)
    look_up = environment.__getitem__

    def noted(self: Any, name: str | bytes) -> Any:
        read.add(os.fsdecode(name))
        return look_up(self, name)

    environment.__getitem__ = noted
    known = _native_libraries()
    for position, name in enumerate(modules):
        if name in sys.modules:
            continue
        preload([name])
        if read.intersection(variables) or (read and ANY_VARIABLE in variables):
            return position
        added = _native_libraries() - known
        if any(_mentions(library, variables) for library in added):
            return position
        known |= added
    return len(modules)


def _ask_a_fork(modules: list[str], variables: Collection[str]) -> int:
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        try:
            _core.die_with_parent()
            os.write(writing, b"%d" % _first_that_reads(modules, variables))
        finally:
            os._exit(0)
    os.close(writing)
    os.waitpid(child, 0)
    os.set_blocking(reading, False)
    with open(reading, "rb", buffering=0) as answer:
        return int(answer.read(20) or 0)


def preload_unless_affected(modules: list[str], variables: Collection[str]) -> None:
    """An import cannot be undone, so each is tried in a fork first."""
    while modules and (position := _ask_a_fork(modules, variables)) < len(modules):
        preload(modules[:position])
        affected = modules[position]
        modules = [it for it in modules[position + 1 :] if not it.startswith(f"{affected}.")]
    preload(modules)
