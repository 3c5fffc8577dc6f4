"""A trainer as a trainable: what each of its ranks runs."""

import dataclasses
import inspect
from collections.abc import Callable, Mapping
from typing import Any

from stretto import _core
from stretto._api import session as _session
from stretto._api.checkpoint import Checkpoint
from stretto._api.resources import ScalingConfig
from stretto._api.training.configs import BackendConfig, DataConfig
from stretto._shared.dicts import merged
from stretto._shared.objects.script import publish_script_names

_TUNABLE = ("train_loop_config", "scaling_config", "datasets")


def takes_config(function: Callable[..., Any]) -> bool:
    signature = inspect.signature(function)
    for arguments in (["config"], []):
        try:
            signature.bind(*arguments)
        except TypeError:
            continue
        return bool(arguments)
    raise TypeError(
        f"A training loop takes no argument or one, the config, but this one takes {signature}. "
        "Pass other values in train_loop_config, or with functools.partial."
    )


def request_for(scaling: ScalingConfig, config: Mapping[str, Any]) -> _core.Request:
    tuned = config.get("scaling_config", {})
    if not isinstance(tuned, ScalingConfig):
        tuned = ScalingConfig(**{**vars(scaling), **tuned})
    return tuned._request()


@dataclasses.dataclass
class TrainingLoop:
    name: str
    function: Callable[..., Any]
    config: Mapping[str, Any]
    backend: BackendConfig
    datasets: Mapping[str, Any]
    data_config: DataConfig
    metadata: Mapping[str, Any]
    start_from: Checkpoint | None
    outdated: frozenset[str] = frozenset()
    # Those of its config that a param_space may name without "train_loop_config" around them.
    top_level_keys: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        self.__name__ = self.name

    def __call__(self, config: Mapping[str, Any]) -> None:
        trial = _session.running
        if trial is None or not trial.launch.rank.world_size:
            raise RuntimeError("A trainer is run by its fit(), or by a Tuner.")
        publish_script_names(self.function)
        trial.start_from, trial.outdated = self.start_from or trial.start_from, self.outdated
        trial.metadata = dict(self.metadata)
        trial.shards = self.data_config._shards({**self.datasets, **config.get("datasets", {})})
        self.backend._join(trial)
        trial.meter()
        if takes_config(self.function):
            tuned = {key: config[key] for key in self.top_level_keys if key in config}
            self.function(merged(self.config, {**tuned, **config.get("train_loop_config", {})}))
        else:
            self.function()
        self.backend._finish()

    def _plain_space(self, space: Any) -> Any:
        """A ScalingConfig may hold domains, which are found only in dicts."""
        if not isinstance(space, Mapping):
            return space
        if unknown := [key for key in space if key not in (*_TUNABLE, *self.top_level_keys)]:
            raise ValueError(
                f"A trainer's param_space may have {', '.join(_TUNABLE)}, but not {unknown[0]!r}. "
                f'Write {{"train_loop_config": {{{unknown[0]!r}: ...}}}}.'
            )
        if isinstance(scaling := space.get("scaling_config"), ScalingConfig):
            return {**space, "scaling_config": vars(scaling)}
        return space
