"""The modules of Ray's that scripts import from, and that are only other names here."""

import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType

# Below `stretto`, each with the module that has its names.
_ALIASES = {
    alias: source
    for source, aliases in {
        "cloudpickle": "cloudpickle",
        "stretto.air": "air.checkpoint air.result air.callbacks",
        "stretto.air.integrations.mlflow": "air.callbacks.mlflow tune.integration.mlflow",
        "stretto.air.integrations.wandb": "air.callbacks.wandb tune.integration.wandb",
        "stretto.tune": "tune.tune_config tune.trainable tune.trainable.trainable tune.registry "
        "tune.execution tune.execution.placement_groups tune.utils.placement_groups "
        "tune.analysis.experiment_analysis",
        "stretto.tune.experiment": "tune.trial tune.experiment.trial tune.experiment.experiment",
        "stretto.tune.search.sample": "tune.sample",
        "stretto.tune.utils": "tune.utils.util",
        # Stored runs name the searcher's classes so.
        "stretto.tune._driver.python_searcher": "_driver.python_searcher",
        "stretto.tune._driver": "_driver",
        "stretto.tune._driver.own_scheduler": "tune.execution.tune_controller",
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


def why_absent(name: str) -> str | None:
    return _ABSENT.get(name)


class Finder:
    """It is asked last, and only for names below `stretto`."""

    @classmethod
    def find_spec(
        cls, name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        top, _, rest = name.partition(".")
        if top != "stretto":
            return None
        if why := why_absent(rest):
            # `from stretto import remote` would drop the message of a ModuleNotFoundError.
            raise ImportError(why, name=name)
        return ModuleSpec(name, cls, is_package=True) if rest in _ALIASES else None  # type: ignore[arg-type]

    @staticmethod
    def create_module(spec: ModuleSpec) -> None:
        return None

    @staticmethod
    def exec_module(module: ModuleType) -> None:
        source = importlib.import_module(_ALIASES[module.__name__.removeprefix("stretto.")])
        vars(module).update({k: v for k, v in vars(source).items() if not k.startswith("__")})


sys.meta_path.append(Finder)
