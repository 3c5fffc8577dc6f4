"""The migration of pickles in runs of journal format 1, which name private modules of that time."""

import functools
import importlib
import sys
import types
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from typing import Any

from stretto._shared.objects.public_names import PACKAGES

# The modules whose objects a config could hold, below `stretto`.
_IN_CONFIGS = frozenset(
    """_checkpoint _configs _context _data _objects _resources _results _retired _runtime _session
    _storage _trainable _training""".split()  # noqa: SIM905
)


def find(module: str, name: str) -> Any:
    """What a private module of that release had under a name, or None."""
    if module.endswith("._driver.python_searcher"):
        # Its two classes only held fields.
        return types.SimpleNamespace
    # A trainer's `report` is not a trial's.
    places = ["stretto.train"] if module == "stretto._training.calls" else PACKAGES
    for place in map(importlib.import_module, ("stretto.stored", *places)):
        if hasattr(place, name.partition(".")[0]):
            return functools.reduce(getattr, name.split("."), place)
    return None


class _PlainPickleFinder:
    """Users load `params.pkl` with plain pickle, which can only import. It gets `find`'s answer."""

    @classmethod
    def find_spec(
        cls, name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        is_old = name.startswith("stretto._") and name.split(".")[1] in _IN_CONFIGS
        return ModuleSpec(name, cls, is_package=True) if is_old else None  # type: ignore[arg-type]

    @staticmethod
    def create_module(spec: ModuleSpec) -> None:
        return None

    @staticmethod
    def exec_module(module: types.ModuleType) -> None:
        def get(name: str) -> Any:
            if name.startswith("__") or (found := find(module.__name__, name)) is None:
                raise AttributeError(f"module '{module.__name__}' has no attribute '{name}'")
            return found

        vars(module)["__getattr__"] = get


sys.meta_path.append(_PlainPickleFinder)
