"""Chooses the modules that the warm Python imports before it forks."""

import sys
import types
from collections.abc import Iterable, Sequence

from stretto._shared.objects.blob import Blob
from stretto._standalone.code import imports_in
from stretto._standalone.packages import COMMON_NAMES, HEAVY_PACKAGES, installed_place, package_of

# What a package imports only at first use, which would be once in every trial.
_DEFERRED = {"numpy": "numpy.random", "torch": "torch._dynamo"}
# Our other modules may import a package that the user wants left out.
_OURS_THAT_ARE_LIGHT = ("stretto", "stretto.tune", "stretto.train")
# Importing these does something.
_NEVER = frozenset(["antigravity", "this", "idlelib", "turtledemo", "readline"])


def named_by(blobs: Iterable[Blob]) -> set[str]:
    names: set[str] = set()
    scanned: set[int] = set()
    for blob in blobs:
        names |= blob.modules
        for function in blob.functions:
            if package_of(str(function.__module__)) in (*HEAVY_PACKAGES, "cloudpickle"):
                continue
            names |= imports_in(function.__code__)
            # A worker imports the whole of a module of the user's, but never the script.
            if function.__module__ != "__main__" and id(function.__globals__) not in scanned:
                scanned.add(id(function.__globals__))
                values = list(function.__globals__.values())
                names.update(v.__name__ for v in values if type(v) is types.ModuleType)
    return names


def not_yet_imported(modules: list[str]) -> list[str]:
    """In plain Python, a variable that a trial sets would still reach these."""
    return [
        name
        for name in modules
        if name not in sys.modules and package_of(name) not in sys.stdlib_module_names
    ]


def modules_to_preload(
    blobs: Iterable[Blob], extra: Sequence[str], excluded: Sequence[str]
) -> list[str]:
    heavy = HEAVY_PACKAGES - {name for name in COMMON_NAMES if not installed_place(name)}
    loaded = [n for n in list(sys.modules) if package_of(n) in heavy and "._" not in n]
    named = [
        name
        for name in sorted(named_by(blobs))
        if package_of(name) in heavy or package_of(name) in sys.stdlib_module_names
    ]
    # A package is listed after its modules, and importing one of those first can meet a cycle.
    names = [*sorted({package_of(name) for name in (*loaded, *named)}), *loaded, *named]
    names += [deferred for name, deferred in _DEFERRED.items() if name in names]
    unwanted = _NEVER.union(excluded)
    if excluded:
        names = [it for it in names if package_of(it) != "stretto" or it in _OURS_THAT_ARE_LIGHT]
    return [name for name in dict.fromkeys([*extra, *names]) if package_of(name) not in unwanted]
