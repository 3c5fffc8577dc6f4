"""Ray's other names for modules, and the parts of Ray that Stretto does not have."""

import importlib
import importlib.util
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

# Each name stands for a module and for all that lies below it. as_ray.py adds "ray" itself.
ALIASES = {
    f"stretto.{alias}": module
    for module, aliases in {
        "cloudpickle": "cloudpickle",
        "stretto.air": "air.checkpoint air.config air.result",
        "stretto.air.integrations": "air.callbacks",
        "stretto.air.integrations.mlflow": "tune.integration.mlflow",
        "stretto.air.integrations.wandb": "tune.integration.wandb",
        "stretto.data.dataset": "data.iterator",
        "stretto.exceptions": "tune.error",
        "stretto.tune": "tune.tune_config tune.trainable tune.registry tune.execution "
        "tune.placement_groups tune.utils.placement_groups tune.analysis.experiment_analysis",
        "stretto.tune._driver.own_scheduler": "tune.tune_controller",
        "stretto.tune.experiment": "tune.trial tune.experiment.trial tune.experiment.experiment",
        "stretto.tune.search": "tune.suggest tune.search.suggestion",
        "stretto.tune.search.sample": "tune.sample",
        "stretto.tune.utils": "tune.utils.util",
    }.items()
    for alias in aliases.split()
}
_OUTSIDE = "Stretto tunes and trains; it has no counterpart of ray.{}."
_ABSENT = {
    **{name: _OUTSIDE.format(name) for name in ("remote", "rllib", "serve", "actor", "util")},
    **{
        f"train.{name}": "Stretto's trainers are for PyTorch and XGBoost. A Tuner runs any library."
        for name in ("tensorflow", "jax", "horovod", "lightgbm")
    },
    **{
        f"tune.search.{name}": 'Stretto does not have this searcher. Use search_alg="auto".'
        for name in ("ax", "nevergrad", "hebo", "zoopt")
    },
    "tune.integration.keras": "Stretto has no Keras callback. Call tune.report in one of your own.",
}
# Ray ships these as users' code, so they come from the installed Ray, if there is one.
_EXAMPLES = ("ray.tune.examples", "ray.train.examples", "ray.tune.utils.mock_trainable")


def _why_absent(name: str) -> str | None:
    return _ABSENT.get(name.removeprefix("stretto.")) if name.startswith("stretto.") else None


def _meant_by(name: str) -> str | None:
    alias = name
    while alias and alias not in ALIASES:
        alias = alias.rpartition(".")[0]
    return ALIASES[alias] + name.removeprefix(alias) if alias else None


def _in_installed_ray(name: str) -> ModuleSpec | None:
    installed = PathFinder.find_spec("ray")
    folders = installed.submodule_search_locations if installed else None
    return PathFinder.find_spec(
        name, [os.path.join(it, *name.split(".")[1:-1]) for it in folders or ()]
    )


def submodule(package: str, name: str, lazy: Sequence[str] = ()) -> ModuleType:
    """A package's `__getattr__`. It imports an alias, or one of the `lazy` modules."""
    if name in lazy or f"{package}.{name}" in ALIASES:
        return importlib.import_module(f"{package}.{name}")
    raise AttributeError(
        _why_absent(f"{package}.{name}") or f"module '{package}' has no attribute '{name}'"
    )


class _Finder:
    @classmethod
    def find_spec(
        cls, name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        if why := _why_absent(name):
            # `from stretto import remote` would drop the message of a ModuleNotFoundError.
            raise ImportError(why, name=name)
        if (meant := _meant_by(name)) is None:
            return None
        if name.startswith(_EXAMPLES):
            return _in_installed_ray(name)
        if not importlib.util.find_spec(meant):
            return None
        return ModuleSpec(name, cls, loader_state=meant)  # type: ignore[arg-type]

    @staticmethod
    def create_module(spec: ModuleSpec) -> None:
        return None

    @staticmethod
    def exec_module(module: ModuleType) -> None:
        assert module.__spec__ is not None
        # An alias is the very module, and not a second copy with a state of its own.
        sys.modules[module.__name__] = importlib.import_module(module.__spec__.loader_state)


# It comes first, since the others would find Ray, or load a file again under its alias.
sys.meta_path.insert(0, _Finder)
