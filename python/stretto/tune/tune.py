"""`tune.run`: the older way to start a run, with all its settings in one call."""

import datetime
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from stretto import _core
from stretto._api.checkpoint import Checkpoint
from stretto._api.configs import CheckpointConfig, RunConfig, SyncConfig
from stretto._api.resources import Request
from stretto._api.trainable import Bound, with_resources
from stretto._shared import arguments as _arguments
from stretto.exceptions import TuneError
from stretto.tune._driver.destination import choose_destination
from stretto.tune._driver.execute import execute
from stretto.tune._driver.plan import Plan
from stretto.tune.analysis import ExperimentAnalysis
from stretto.tune.callback import Callback
from stretto.tune.experiment import Experiment, Trial
from stretto.tune.progress_reporter import ProgressReporter

__all__ = ["run"]

# Whether to resume unfinished trials, resume failed ones, and restart failed ones.
_RESUME_CHOICES = {
    "": (True, False, False),
    "ERRORED": (True, True, False),
    "RESTART_ERRORED": (True, False, True),
    "ERRORED_ONLY": (False, True, False),
    "RESTART_ERRORED_ONLY": (False, False, True),
}


def _resume_choice(resume: bool | str | None, folder: str) -> tuple[bool, bool, bool] | None:
    if not resume:
        return None
    when, _, which = ("LOCAL" if resume is True else str(resume)).partition("+")
    if when in _RESUME_CHOICES:
        when, which = "LOCAL", when
    if when not in ("AUTO", "LOCAL") or which not in _RESUME_CHOICES:
        raise ValueError(
            f'resume is {resume!r}. Use True, "AUTO", "AUTO+ERRORED" or "AUTO+RESTART_ERRORED".'
        )
    return None if when == "AUTO" and _core.newest_run(folder) == 0 else _RESUME_CHOICES[which]


def _checkpoint_config(options: Mapping[str, Any]) -> CheckpointConfig | None:
    changes = {
        "num_to_keep": options["keep_checkpoints_num"],
        "checkpoint_frequency": options["checkpoint_freq"],
        "checkpoint_at_end": options["checkpoint_at_end"],
    }
    if attribute := options["checkpoint_score_attr"]:
        changes["checkpoint_score_attribute"] = attribute.removeprefix("min-")
        changes["checkpoint_score_order"] = "min" if attribute.startswith("min-") else "max"
    changes = {name: value for name, value in changes.items() if value is not None}
    config: CheckpointConfig | None = options["checkpoint_config"]
    return replace(config or CheckpointConfig(), **changes) if changes else config


def _options_of(experiment: Experiment, options: Mapping[str, Any]) -> dict[str, Any]:
    given = {name: value for name, value in options.items() if value is not None}
    del given["run_or_experiment"]
    return {**given, **experiment.spec, "name": experiment.name}


@_arguments.spell_checked
def run(
    run_or_experiment: Any,
    *,
    config: Mapping[str, Any] | None = None,
    metric: str | Sequence[str] | None = None,
    mode: str | Sequence[str] | None = None,
    num_samples: int | None = None,
    name: str | None = None,
    search_alg: Any = None,
    scheduler: Any = None,
    stop: Any = None,
    resources_per_trial: Request | None = None,
    reuse_actors: bool | None = None,
    storage_path: "str | os.PathLike[str] | None" = None,
    storage_filesystem: Any = None,
    local_dir: "str | os.PathLike[str] | None" = None,
    sync_config: SyncConfig | None = None,
    chdir_to_trial_dir: bool | None = None,
    log_to_file: bool | str | Sequence[str] = False,
    checkpoint_config: CheckpointConfig | None = None,
    keep_checkpoints_num: int | None = None,
    checkpoint_score_attr: str | None = None,
    checkpoint_freq: int | None = None,
    checkpoint_at_end: bool | None = None,
    resume: bool | str | None = None,
    restore: "Checkpoint | str | os.PathLike[str] | None" = None,
    export_formats: Sequence[str] | None = None,
    raise_on_failed_trial: bool = True,
    callbacks: Sequence[Callback] | None = None,
    verbose: int | None = None,
    progress_reporter: ProgressReporter | None = None,
    trial_name_creator: Callable[[Any], str] | None = None,
    trial_dirname_creator: Callable[[Any], str] | None = None,
    seed: int | None = None,
    max_concurrent_trials: int | None = None,
    time_budget_s: float | datetime.timedelta | None = None,
    trial_timeout_s: float | datetime.timedelta | None = None,
    silence_warning_s: float | datetime.timedelta | None = None,
    rerun_best: int | None = None,
    suspended_memory: float | None = None,
    cache_memory: float | None = None,
    max_failures: int | None = None,
    fail_fast: bool | str | None = None,
    num_to_keep: int | None = None,
    num_to_keep_in_run: int | None = None,
) -> ExperimentAnalysis:
    """Does what a `Tuner` does, with all the settings as arguments of one call.

    Args:
        run_or_experiment: A function, a `Trainable` class, a name from `register_trainable`, or an
            `Experiment`.
        config: The search space, as `param_space` is for a `Tuner`.
        metric: The name of the reported value to optimise. A list of names searches for the best
            trade-offs among them.
        mode: `"min"` if less of the metric is better, and `"max"` if more is. With several metrics,
            give a list with a mode for each.
        num_samples: How many trials to run; by default 1, and -1 for no limit. If the space has a
            `grid_search`, the whole grid is run this many times.
        name: The name of the run's folder. By default it is the trainable's name and the date.
        search_alg: The searcher, which proposes the configs: an object from `tune.search`, or a
            name such as `"tpe"`. We recommend `"auto"`. By default configs are drawn at random,
            unless there are constraints or several metrics.
        scheduler: The scheduler, which stops or pauses poor trials early: an object from
            `tune.schedulers`, or a name such as `"asha"`. We recommend `"auto"`. By default every
            trial runs to its end.
        stop: When a trial ends, as in `RunConfig`.
        resources_per_trial: What each trial needs, such as `{"cpu": 2, "gpu": 1}`.
        reuse_actors: If true, a process that has finished a trial runs the next one too. By default
            each trial has a fresh process.
        storage_path: Where that folder goes: a local or shared path, or a URI such as
            `s3://bucket/runs`. By default it is `~/ray_results`.
        storage_filesystem: A `pyarrow.fs.FileSystem` that the path lies on. A local path or a URI
            such as `s3://bucket/runs` needs none.
        local_dir: An older name for `storage_path`.
        sync_config: How the files that trials write reach storage.
        chdir_to_trial_dir: The same as in `RunConfig`.
        log_to_file: Other names for the files `stdout` and `stderr`, which hold a trial's output in
            its folder: one name for both streams, or a pair of names.
        checkpoint_config: Which checkpoints are kept. By default all are.
        keep_checkpoints_num: An older name for `num_to_keep`.
        checkpoint_score_attr: The metric that ranks checkpoints. Write `"min-loss"` if less of
            `loss` is better.
        checkpoint_freq: A `Trainable` class saves after every this many steps.
        checkpoint_at_end: Whether a `Trainable` class saves after its last step.
        resume: `True` goes on with the run called `name`, and `"AUTO"` does so if there is one.
            With `"AUTO+ERRORED"` failed trials go on too, and with `"AUTO+RESTART_ERRORED"` they
            start again.
        restore: A checkpoint, or its folder, from which every trial starts.
        export_formats: It is refused. Export the model in `save_checkpoint`.
        raise_on_failed_trial: Whether to raise at the end if any trial has failed.
        callbacks: `Callback` objects, which are told when trials start, report and end.
        verbose: 0 turns off the progress display.
        progress_reporter: A `ProgressReporter`, which chooses the columns of the progress table.
        trial_name_creator: A function that is given a new trial and returns the name to show for
            it.
        trial_dirname_creator: A function that is given a new trial and returns its folder's name.
        seed: Makes the proposed configs repeatable, and with them each trial's default random state
            in `random`, NumPy and torch.
        max_concurrent_trials: The most trials that run at once.
        time_budget_s: Ends the run after this many seconds, counted over all its starts.
        trial_timeout_s: A trial that has run for this many seconds is killed, and counts as failed.
        silence_warning_s: A trial is never called hung before it has been silent for this many
            seconds.
        rerun_best: How many of the best configs are run again with other seeds at the end.
        suspended_memory: The most bytes that the processes of paused trials keep on a machine.
        cache_memory: The most bytes that the results of `stretto.cache` take on a machine.
        max_failures: How often a failed trial is started again; -1 for no limit.
        fail_fast: `True` ends the run at the first failed trial. `"raise"` also raises its error.
        num_to_keep: How many checkpoints each trial keeps.
        num_to_keep_in_run: How many checkpoints the whole run keeps.

    Raises:
        TuneError: A trial has failed, and `raise_on_failed_trial` is true.

    Examples:
        ```python
        from stretto import tune

        analysis = tune.run(
            lambda config: {"loss": (config["x"] - 2) ** 2},
            config={"x": tune.uniform(0, 5)},
            metric="loss",
            mode="min",
            num_samples=4,
        )
        print(analysis.best_config)
        ```
    """
    options = dict(locals())
    if isinstance(run_or_experiment, Experiment):
        return run(run_or_experiment.run_identifier, **_options_of(run_or_experiment, options))
    if export_formats:
        raise ValueError("Stretto has no export_formats. Export the model in save_checkpoint().")
    options["checkpoint_config"] = _checkpoint_config(options)
    trainable = Bound(run_or_experiment)
    if resources_per_trial:
        trainable = with_resources(trainable, resources_per_trial)
    if resume and not name:
        raise ValueError("resume needs the run's name, since the default one has the date in it.")

    destination = choose_destination(
        trainable.__name__, RunConfig(name, storage_path, storage_filesystem, local_dir=local_dir)
    )
    choice = _resume_choice(resume or destination.was_begun, destination.location.folder)
    plan = (Plan.restored if choice else Plan.new)(destination, trainable, config, options)
    plan.resume = choice
    finished, _ = execute(plan)

    failed = finished.view.failed_trials()
    if failed and raise_on_failed_trial and finished.view.state() != "interrupted":
        first = finished.view.info(failed[0])
        raise TuneError(
            f"{len(failed)} of {finished.view.trial_count()} trials failed; the first, {first.id}, "
            f"with {first.failure.summary if first.failure else ''}\nThe results are in "
            f"{destination.location.address}. Pass raise_on_failed_trial=False to get them "
            "returned."
        )
    return ExperimentAnalysis(finished)


def run_experiments(
    experiments: Experiment | Mapping[str, Mapping[str, Any]] | Sequence[Experiment],
    scheduler: Any = None,
    concurrent: bool = True,
    **options: Any,
) -> list[Trial]:
    """Runs several experiments one after another, and returns all their trials.

    Args:
        experiments: An `Experiment`, a list of them, or a dict from each name to the other
            arguments of its `Experiment`.
        scheduler: The scheduler for each of them.
        concurrent: It has no effect, since they always run one after another.
        **options: Any arguments of `run`, for all of them.
    """
    if isinstance(experiments, Mapping):
        experiments = [Experiment(name, **spec) for name, spec in experiments.items()]
    listed = [experiments] if isinstance(experiments, Experiment) else experiments
    return [trial for it in listed for trial in run(it, scheduler=scheduler, **options).trials]
