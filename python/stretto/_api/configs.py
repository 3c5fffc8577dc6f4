"""The classes that configure a run. `tune`, `train` and `air` all offer the same ones."""

import datetime
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar

from stretto import _core
from stretto._api import settings
from stretto._shared import arguments as _arguments

if TYPE_CHECKING:
    from stretto._api.results.trial import Trial
    from stretto.tune.callback import Callback
    from stretto.tune.progress_reporter import ProgressReporter
    from stretto.tune.schedulers import TrialScheduler
    from stretto.tune.search import BasicVariantGenerator, Searcher
    from stretto.tune.stopper import Stopper

    Stop = Mapping[str, float] | Stopper | Sequence[Stopper] | Callable[[str, dict[str, Any]], bool]

_Class = TypeVar("_Class")


def _spell_checked(cls: type[_Class]) -> type[_Class]:
    cls.__init__ = _arguments.spell_checked(cls.__init__)  # type: ignore[method-assign]
    return cls


@_spell_checked
@dataclass
class FailureConfig:
    """`max_failures` is how often a trial is retried, from its newest checkpoint; -1 is always.

    `fail_fast` ends the run at the first failed trial, and "raise" raises its error.
    """

    max_failures: int = 0
    fail_fast: bool | str = False
    # For Ray Train's controller actor, which has no counterpart that could fail.
    controller_failure_limit: int = -1

    def __post_init__(self) -> None:
        if not isinstance(self.fail_fast, bool) and str(self.fail_fast).lower() != "raise":
            raise ValueError(f'fail_fast must be True, False or "raise", not {self.fail_fast!r}.')


@_spell_checked
@dataclass
class CheckpointConfig:
    """`num_to_keep` limits each trial's checkpoints, and `num_to_keep_in_run` those of all trials.

    The best by `checkpoint_score_attribute` stay; if that is the run's metric, it follows the run's
    mode. Without one, a trial keeps its newest, and the run its best by the run's metric. The run's
    best checkpoint always stays. `checkpoint_frequency` and `checkpoint_at_end` are for classes.
    """

    num_to_keep: int | None = None
    checkpoint_score_attribute: str | None = None
    checkpoint_score_order: str | None = "max"
    checkpoint_frequency: int | None = 0
    checkpoint_at_end: bool | None = None
    num_to_keep_in_run: int | None = None

    def __post_init__(self) -> None:
        settings.apply(vars(self), _core.Settings())
        self._rank_by()

    def _rank_by(self) -> _core.Objective:
        order = self.checkpoint_score_order or "max"
        return _arguments.objective(self.checkpoint_score_attribute, order)


@_spell_checked
@dataclass
class SyncConfig:
    """`sync_artifacts=False` discards the files that a trial leaves in its working folder, which
    are otherwise kept with its results. With True, the trial works in its results folder itself.

    The other arguments are for an object store: uploads begin every `sync_period` seconds, and an
    outage that keeps the run from ending is sat out for `sync_timeout`.
    """

    sync_period: float = 5
    sync_timeout: float = 1800
    sync_artifacts: bool | None = None
    sync_artifacts_on_checkpoint: bool = True


@_spell_checked
@dataclass
class RunConfig:
    """Where results go, when trials stop, and what is shown.

    With `chdir_to_trial_dir=False`, trials keep the driver's working directory.
    """

    name: str | None = None
    # This and the environment may hold credentials, and configs get printed.
    storage_path: "str | os.PathLike[str] | None" = field(default=None, repr=False)
    storage_filesystem: Any = None
    failure_config: FailureConfig | None = None
    checkpoint_config: CheckpointConfig | None = None
    sync_config: SyncConfig | None = None
    verbose: int | None = None
    stop: "Stop | None" = None
    callbacks: "Sequence[Callback] | None" = None
    progress_reporter: "ProgressReporter | None" = None
    log_to_file: bool | str | Sequence[str] = False
    local_dir: "str | os.PathLike[str] | None" = None
    chdir_to_trial_dir: bool | None = None
    worker_runtime_env: Mapping[str, Any] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        self.failure_config = self.failure_config or FailureConfig()
        self.checkpoint_config = self.checkpoint_config or CheckpointConfig()
        self.sync_config = self.sync_config or SyncConfig()


@_spell_checked
@dataclass
class TuneConfig:
    """What to optimise, and how.

    `metric` and `mode` may be lists, to search for the best trade-offs among several metrics.
    `points_to_evaluate` are configs that run first, and may be partial. `constraints`, such as
    "size < 50", are limits on reported values that the best result must meet. `rerun_best` spends
    the end of the budget on running that many of the best configs again with other seeds.
    `seed` makes the suggestions and each trial's default random state repeatable.
    `trial_timeout_s` kills a trial that has run for that long. `silence_warning_s` is the
    shortest silence of a trial that can give a finding; it is 30 unless set.
    `suspended_memory` and `cache_memory` limit the bytes that paused trials' processes and the
    results of `@stretto.cache` keep on each node.
    """

    mode: str | Sequence[str] | None = None
    metric: str | Sequence[str] | None = None
    search_alg: "Searcher | BasicVariantGenerator | str | None" = None
    scheduler: "TrialScheduler | str | None" = None
    num_samples: int = 1
    max_concurrent_trials: int | None = None
    time_budget_s: float | datetime.timedelta | None = None
    reuse_actors: bool = False
    trial_name_creator: "Callable[[Trial], str] | None" = None
    trial_dirname_creator: "Callable[[Trial], str] | None" = None
    chdir_to_trial_dir: bool | None = None
    seed: int | None = None
    trial_timeout_s: float | datetime.timedelta | None = None
    silence_warning_s: float | datetime.timedelta | None = None
    suspended_memory: float | None = None
    cache_memory: float | None = None
    points_to_evaluate: Sequence[Mapping[str, Any]] | None = None
    constraints: str | Sequence[str] | None = None
    rerun_best: int | None = None

    def __post_init__(self) -> None:
        metrics, modes = _arguments.listed(self.metric), _arguments.listed(self.mode)
        if not metrics or len(metrics) != len(modes):
            raise ValueError(
                f"metric={self.metric!r} and mode={self.mode!r} do not go together. Give a mode "
                'for each metric, as in metric=["loss", "size"], mode=["min", "min"].'
            )
        for metric, mode in zip(metrics, modes, strict=True):
            _arguments.objective(metric, mode)
