"""Ray's other names for modules and objects, and the parts of Ray that Stretto does not have."""

import functools
import importlib
import importlib.util
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

# Each name stands for a module and for all that lies below it. as_ray.py adds "ray" itself.
ALIASES = {
    f"stretto.{alias}": module
    for module, aliases in {
        "cloudpickle": "cloudpickle",
        "stretto._ray.checkpoints": "train.torch.torch_checkpoint train.xgboost.xgboost_checkpoint",
        "stretto._ray.constants": "air.constants train.constants tune.constants tune.utils.log",
        "stretto._ray.runtime": "runtime_context runtime_env",
        "stretto._ray.track": "tune.track",
        "stretto._ray.trainers": "train.backend train.base_trainer train.trainer",
        "stretto._ray.util": "util",
        "stretto.air": "air.checkpoint air.config air.result",
        "stretto.air.integrations": "air.callbacks",
        "stretto.air.integrations.mlflow": "tune.integration.mlflow",
        "stretto.air.integrations.wandb": "tune.integration.wandb",
        "stretto.data.dataset": "data.iterator",
        "stretto.exceptions": "train.error tune.error",
        "stretto.train": "train.context train.v2 train.v2.api train.v2.api.callback "
        "train.v2.api.config train.v2.api.exceptions train.v2.api.result",
        "stretto.train.collective": "train.collective.collectives",
        "stretto.train.torch": "train.torch.config train.torch.torch_trainer "
        "train.torch.train_loop_utils",
        "stretto.train.xgboost": "train.xgboost.config train.xgboost.xgboost_trainer",
        "stretto.tune": "tune.tune_config tune.trainable tune.registry tune.execution "
        "tune.placement_groups tune.utils.placement_groups tune.analysis.experiment_analysis "
        "tune.context tune.syncer tune.trainable.trainable_fn_utils tune.trainable.util",
        "stretto.tune._driver.own_scheduler": "tune.tune_controller",
        "stretto.tune.experiment": "tune.trial tune.experiment.trial tune.experiment.experiment",
        "stretto.tune.logger": "tune.logger.csv tune.logger.json tune.logger.logger "
        "tune.logger.tensorboardx",
        "stretto.tune.search": "tune.suggest tune.search.suggestion tune.search.search_algorithm",
        "stretto.tune.search.sample": "tune.sample",
        "stretto.tune.stopper": "tune.stopper.experiment_plateau tune.stopper.function_stopper "
        "tune.stopper.maximum_iteration tune.stopper.noop tune.stopper.stopper "
        "tune.stopper.timeout tune.stopper.trial_plateau",
        "stretto.tune.utils": "tune.utils.util",
    }.items()
    for alias in aliases.split()
}
# Ray's lesser classes and functions, under the module that defines them by the same name.
NAMES = {
    f"stretto.{name}": f"stretto.{module}"
    for module, names in {
        "_ray.checkpoints": "train.torch.TorchCheckpoint train.xgboost.XGBoostCheckpoint",
        "_ray.constants": "tune.search.UNDEFINED_METRIC_MODE tune.search.UNDEFINED_SEARCH_SPACE "
        "tune.search.UNRESOLVED_SEARCH_SPACE",
        "_ray.helpers": "tune.logger.pretty_print tune.utils.date_str tune.utils.deep_update "
        "tune.utils.unflatten_dict tune.utils.unflattened_lookup",
        "_ray.logging_config": "LoggingConfig",
        "_ray.reported": "train.CheckpointConsistencyMode train.ReportedCheckpoint "
        "train.ReportedCheckpointStatus train.get_all_reported_checkpoints",
        "_ray.runtime": "get_runtime_context nodes",
        "tune.search": "tune.search.searcher.ConcurrencyLimiter",
    }.items()
    for name in names.split()
}
# Ray's errors, and the one that is raised here in their place.
RENAMED = {
    "stretto.exceptions.RayError": "TuneError",
    "stretto.exceptions.RayActorError": "TrialError",
    "stretto.exceptions.RayTaskError": "TrialError",
    "stretto.train.ControllerError": "TrainingFailedError",
}
_OUTSIDE = "Stretto tunes and trains; it has no counterpart of ray.{}."
# docs/from-ray.md lists these too.
ABSENT = {
    name: why
    for names, why in (
        *((it, _OUTSIDE.format(it)) for it in ("remote", "rllib", "serve", "actor", "wait")),
        (
            "train.tensorflow train.jax train.horovod train.lightgbm train.torch.xla",
            "Stretto's trainers are for PyTorch and XGBoost. A Tuner runs any library.",
        ),
        (
            "tune.search.ax tune.search.nevergrad tune.search.hebo tune.search.zoopt "
            "tune.search.bohb.BOHB",
            'Stretto does not have this searcher. Use search_alg="auto".',
        ),
        (
            "tune.integration.keras air.integrations.keras",
            "Stretto has no Keras callback. Call tune.report in one of your own.",
        ),
        ("tune.logger.aim", "Stretto has no Aim callback. Write a tune.logger.LoggerCallback."),
        ("tune.register_env", "Stretto has no RLlib, and so no environments to register."),
        ("train.lightning.RayDeepSpeedStrategy", "Stretto has no DeepSpeed. Use RayFSDPStrategy."),
        (
            "train.torch.accelerate train.torch.backward train.torch.prepare_optimizer",
            "Stretto does not wrap mixed precision. Use torch.autocast.",
        ),
        (
            "train.ValidationConfig train.ValidationFn train.ValidationTaskConfig",
            "Stretto has no validation tasks. Validate in the training loop.",
        ),
        (
            "train.health train.NCCLHangError train.PreemptionError train.PreemptionInfo "
            "train.get_preemption_info",
            "Stretto finds hangs and lost nodes itself, and raises TrainingFailedError.",
        ),
        ("train.DatasetCheckpointConfig", "Stretto stores no position in a dataset's epoch."),
        ("train.LoggingConfig train.annotate", "Stretto's workers log as the script has set up."),
        ("exceptions.SessionMisuseError", "Stretto only warns of a report outside a trial."),
        ("tune.ResumeConfig", "Stretto takes these choices as arguments of Tuner.restore."),
        (
            "tune.schedulers.PopulationBasedTrainingReplay "
            "tune.schedulers.pbt.PopulationBasedTrainingReplay",
            "Stretto does not replay population based training.",
        ),
        ("tune.utils.diagnose_serialization", "Stretto names what it cannot pickle by itself."),
        (
            "air.AcquiredResources air.DataBatchType air.ResourceRequest air.execution "
            "tune.FunctionTrainable tune.wrap_function tune.search.SearchGenerator "
            "tune.utils.UtilMonitor tune.utils.validate_warmstart tune.utils.warn_if_slow",
            "Stretto has no counterpart of this part of Ray's internals.",
        ),
    )
    for name in names.split()
}
# Ray ships these as users' code, so they come from the installed Ray, if there is one.
_EXAMPLES = ("ray.tune.examples", "ray.train.examples", "ray.tune.utils.mock_trainable")


def _why_absent(name: str) -> str | None:
    package, _, last = name.rpartition(".")
    if package == "stretto._ray.util" and last != "annotations" and not last.startswith("_"):
        return _OUTSIDE.format(f"util.{last}")
    return ABSENT.get(name.removeprefix("stretto.")) if name.startswith("stretto.") else None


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


def submodule(package: str, name: str, lazy: Sequence[str] = ()) -> Any:
    """A package's `__getattr__`. It imports one of Ray's names, or one of the `lazy` modules."""
    if home := NAMES.get(f"{package}.{name}"):
        return getattr(importlib.import_module(home), name)
    if ours := RENAMED.get(f"{package}.{name}"):
        return getattr(sys.modules[package], ours)
    if name in lazy or f"{package}.{name}" in ALIASES:
        return importlib.import_module(f"{package}.{name}")
    raise AttributeError(
        _why_absent(f"{package}.{name}") or f"module '{package}' has no attribute '{name}'"
    )


def complete(module: dict[str, Any]) -> None:
    """Gives a module's globals what the tables have below it, which takes a package."""
    module.setdefault("__path__", [])
    module["__getattr__"] = functools.partial(submodule, module["__name__"])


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
