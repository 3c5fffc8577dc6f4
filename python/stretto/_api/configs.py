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
    """Says what happens when a trial fails. Pass it as `RunConfig(failure_config=...)`.

    Args:
        max_failures: How often a failed trial is started again; -1 for no limit. It gets its newest
            checkpoint from `get_checkpoint`.
        fail_fast: `True` ends the run at the first failed trial. `"raise"` also raises that trial's
            error.
        controller_failure_limit: It has no effect, and is there for scripts written for Ray.

    Examples:
        ```python
        from stretto import tune

        config = tune.RunConfig(failure_config=tune.FailureConfig(max_failures=2))
        tune.Tuner(lambda config: {"loss": 0.5}, run_config=config).fit()
        ```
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
    """Says which checkpoints are kept. Pass it as `RunConfig(checkpoint_config=...)`.

    Without a limit, all are kept. The run's best checkpoint always stays, and so does any that a
    trial may still resume from.

    Args:
        num_to_keep: How many checkpoints each trial keeps: its newest, or its best by
            `checkpoint_score_attribute`.
        checkpoint_score_attribute: The reported metric that ranks checkpoints for both limits.
        checkpoint_score_order: `"max"` if more of that metric is better, and `"min"` if less is. If
            it is the run's own metric, the run's `mode` decides instead.
        checkpoint_frequency: A `Trainable` class saves after every this many steps; 0 for never. A
            function saves by passing a checkpoint to `report`.
        checkpoint_at_end: Whether a `Trainable` class saves after its last step. Under a `Tuner`,
            it does by default.
        num_to_keep_in_run: How many checkpoints the whole run keeps: its best by
            `checkpoint_score_attribute`, or else by the run's metric.

    Examples:
        ```python
        import tempfile
        from pathlib import Path

        from stretto import tune

        def train(config):
            for loss in [0.9, 0.3, 0.4, 0.5]:
                with tempfile.TemporaryDirectory() as folder:
                    Path(folder, "model.txt").write_text("weights")
                    tune.report({"loss": loss}, checkpoint=tune.Checkpoint(folder))

        keep = tune.CheckpointConfig(
            num_to_keep=2, checkpoint_score_attribute="loss", checkpoint_score_order="min"
        )
        result = tune.Tuner(train, run_config=tune.RunConfig(checkpoint_config=keep)).fit()[0]
        print([metrics["loss"] for checkpoint, metrics in result.best_checkpoints])
        ```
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
    """Says how a trial's files reach storage. Pass it as `RunConfig(sync_config=...)`.

    Args:
        sync_period: The seconds between uploads, if the run is kept in an object store such as S3.
        sync_timeout: How many seconds a finished run waits for an object store that cannot be
            reached.
        sync_artifacts: By default, the files that a trial writes to its working folder are moved to
            its results when it ends. `False` discards them. With `True`, the trial works in its
            results folder itself.
        sync_artifacts_on_checkpoint: It has no effect, and is there for scripts written for Ray.
    """

    sync_period: float = 5
    sync_timeout: float = 1800
    sync_artifacts: bool | None = None
    sync_artifacts_on_checkpoint: bool = True


@_spell_checked
@dataclass
class RunConfig:
    """Says where a run's results go, when its trials stop, and what it shows.

    Args:
        name: The name of the run's folder. By default it is the trainable's name and the date.
        storage_path: Where that folder goes: a local or shared path, or a URI such as
            `s3://bucket/runs`. By default it is `~/ray_results`.
        storage_filesystem: A `pyarrow.fs.FileSystem` that the path lies on. A local path or a URI
            such as `s3://bucket/runs` needs none.
        failure_config: Whether failed trials are retried. By default they are not.
        checkpoint_config: Which checkpoints are kept. By default all are.
        sync_config: How the files that trials write reach storage.
        verbose: 0 turns off the progress display. Warnings about the run are still printed.
        stop: When a trial ends. A dict such as `{"training_iteration": 10}` ends it once any of
            those metrics reaches its value. It may also be a function of `(trial_id, result)` that
            returns true to stop, a `Stopper`, or a list of stoppers.
        callbacks: `Callback` objects, which are told when trials start, report and end.
        progress_reporter: A `ProgressReporter`, which chooses the columns of the progress table.
        log_to_file: Other names for the files `stdout` and `stderr`, which hold a trial's output in
            its folder: one name for both streams, or a pair of names.
        local_dir: An older name for `storage_path`.
        chdir_to_trial_dir: By default each trial has a working folder of its own. With `False`, all
            trials work in the script's current directory.
        worker_runtime_env: Environment variables for the trials, as in
            `{"env_vars": {"NAME": "value"}}`. Their values are not stored with the run.

    Examples:
        ```python
        from stretto import tune

        def train(config):
            while True:
                tune.report({"loss": 0.5})

        config = tune.RunConfig(name="first", storage_path="runs", stop={"training_iteration": 3})
        print(tune.Tuner(train, run_config=config).fit().experiment_path)
        ```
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
    """Says what a `Tuner` optimises, how it searches, and for how long.

    Args:
        mode: `"min"` if less of the metric is better, and `"max"` if more is. With several metrics,
            give a list with a mode for each.
        metric: The name of the reported value to optimise. A list of names searches for the best
            trade-offs among them.
        search_alg: The searcher, which proposes the configs: an object from `tune.search`, or a
            name such as `"tpe"`. We recommend `"auto"`. By default configs are drawn at random,
            unless there are constraints or several metrics.
        scheduler: The scheduler, which stops or pauses poor trials early: an object from
            `tune.schedulers`, or a name such as `"asha"`. We recommend `"auto"`. By default every
            trial runs to its end.
        num_samples: How many trials to run; -1 for no limit. If the space has a `grid_search`, the
            whole grid is run this many times.
        max_concurrent_trials: The most trials that run at once. By default, as many run as fit.
        time_budget_s: Ends the run after this many seconds, counted over all its starts.
        reuse_actors: If true, a process that has finished a trial runs the next one too. By default
            each trial has a fresh process.
        trial_name_creator: A function that is given a new trial and returns the name to show for
            it.
        trial_dirname_creator: A function that is given a new trial and returns its folder's name.
        chdir_to_trial_dir: The same as in `RunConfig`.
        seed: Makes the proposed configs repeatable, and with them each trial's default random state
            in `random`, NumPy and torch.
        trial_timeout_s: A trial that has run for this many seconds is killed, and counts as failed.
        silence_warning_s: A trial is never called hung before it has been silent for this many
            seconds; by default 30.
        suspended_memory: The most bytes that the processes of paused trials keep on a machine. By
            default it is half of what is free. With 0, trials pause only by checkpoint.
        cache_memory: The most bytes that the results of `stretto.cache` take on a machine. By
            default it is a quarter of the machine's memory.
        points_to_evaluate: Configs that run first, such as the one that you use today. What they
            leave out is drawn at random.
        constraints: Limits on reported values that the best result must meet, such as
            `"size < 50"`.
        rerun_best: Spends the end of the budget on running this many of the best configs again with
            other seeds. `ResultGrid.winner` then has the one with the best mean.

    Examples:
        ```python
        from stretto import tune

        def train(config):
            for epoch in range(1, 10):
                tune.report({"loss": (config["lr"] - 0.01) ** 2 + 1 / epoch})

        config = tune.TuneConfig(
            metric="loss", mode="min", num_samples=10, search_alg="auto", scheduler="auto"
        )
        space = {"lr": tune.loguniform(1e-4, 1)}
        tune.Tuner(train, param_space=space, tune_config=config).fit()
        ```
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
