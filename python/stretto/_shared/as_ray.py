"""Makes `import ray` give Stretto, for `python -m stretto`."""

import importlib
import importlib.util
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

# Tells the Pythons that this one starts to do the same; see _worker/site/sitecustomize.py.
VARIABLE = "STRETTO_AS_RAY"
SITE = os.path.join(os.path.dirname(os.path.dirname(__file__)), "_worker", "site")
# Ray ships these as users' code, so they come from the installed Ray, if there is one.
_EXAMPLES = ("ray.tune.examples", "ray.train.examples", "ray.tune.utils.mock_trainable")


def _in_installed_ray(name: str) -> ModuleSpec | None:
    installed = PathFinder.find_spec("ray")
    folders = installed.submodule_search_locations if installed else None
    return PathFinder.find_spec(
        name, [os.path.join(it, *name.split(".")[1:-1]) for it in folders or ()]
    )


class _Finder:
    @classmethod
    def find_spec(
        cls, name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        if name.partition(".")[0] != "ray":
            return None
        if name.startswith(_EXAMPLES):
            return _in_installed_ray(name)
        ours = "stretto" + name.removeprefix("ray")
        return ModuleSpec(name, cls) if importlib.util.find_spec(ours) else None  # type: ignore[arg-type]

    @staticmethod
    def create_module(spec: ModuleSpec) -> None:
        return None

    @staticmethod
    def exec_module(module: ModuleType) -> None:
        # The very module, and not a second copy with a state of its own.
        name = module.__name__
        sys.modules[name] = importlib.import_module("stretto" + name.removeprefix("ray"))


def is_on() -> bool:
    return _Finder in sys.meta_path


def turn_on() -> None:
    if not is_on():
        sys.meta_path.insert(0, _Finder)
    os.environ[VARIABLE] = "1"


def turn_off() -> None:
    """For a process that needs the real Ray, before it imports that."""
    if is_on():
        sys.meta_path.remove(_Finder)
    os.environ.pop(VARIABLE, None)
