"""`tune.run`: the older way to start a run, with all its settings in one call."""

import datetime
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from stretto import _core
from stretto._api.checkpoint import Checkpoint
from stretto._api.configs import CheckpointConfig, FailureConfig, RunConfig, SyncConfig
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
    """Does what a Tuner does, and raises TuneError at the end if a trial has failed.

    `config` is the search space. `resume=True` carries on the run called `name`, and "AUTO" does
    so if there is one; "+ERRORED" or "+RESTART_ERRORED" after it takes in the failed trials.
    `restore` is a checkpoint from which every trial starts.
    """
    options = dict(locals())
    if isinstance(run_or_experiment, Experiment):
        return run(run_or_experiment.run_identifier, **_options_of(run_or_experiment, options))
    if export_formats:
        raise ValueError("Stretto has no export_formats. Export the model in save_checkpoint().")
    options["checkpoint_config"] = _checkpoint_config(options)
    # It checks the value.
    FailureConfig(fail_fast=fail_fast or False)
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
    """Runs them one after another, each with `tune.run`, and returns all their trials."""
    if isinstance(experiments, Mapping):
        experiments = [Experiment(name, **spec) for name, spec in experiments.items()]
    listed = [experiments] if isinstance(experiments, Experiment) else experiments
    return [trial for it in listed for trial in run(it, scheduler=scheduler, **options).trials]
