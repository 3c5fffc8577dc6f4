"""Runs a study's trials in processes of their own, as a restore of its run."""

import logging
import math
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from stretto._api import runtime as _runtime
from stretto._api.asking.objective import InWorker
from stretto._api.configs import FailureConfig
from stretto._api.results.run import Run
from stretto._api.trainable import Bound
from stretto._shared.storage.location import Location
from stretto.optuna._folder import StudyFolder
from stretto.optuna.logging import get_verbosity
from stretto.tune._driver.destination import Destination, leave_if_extra_task
from stretto.tune._driver.execute import execute
from stretto.tune._driver.plan import Plan
from stretto.tune.callback import Callback


class _OnEnd(Callback):
    def __init__(self, call: Callable[[int], None]) -> None:
        self._call = call

    def on_trial_complete(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        self._call(trial._index)

    on_trial_error = on_trial_complete


@dataclass
class Limits:
    trials: int | None
    deadline: float
    jobs: int


def _shares(jobs: int) -> tuple[int, dict[str, float]]:
    """How many trials run at once, and what each has of the CPUs and GPUs."""
    runtime = _runtime.current()
    total = runtime._total()
    cpus, gpus = int(total.get("CPU", 1)), int(total.get("GPU", 0))
    if jobs == -1:
        jobs = gpus if gpus and "torch" in sys.modules else max(cpus, 1)
    # On a cluster, a share of all its CPUs might fit on none of its nodes.
    each: dict[str, float] = {
        "cpu": 1 if runtime._platform.spans_machines else max(cpus // jobs, 1)
    }
    if gpus:
        each["gpu"] = math.floor(1000 / math.ceil(jobs / gpus)) / 1000
    return jobs, each


def run_in_processes(
    folder: StudyFolder,
    trainable: Bound,
    limits: Limits,
    configure: Callable[[Any], None],
    on_end: Callable[[int], None] | None,
) -> Run:
    """`configure` is given the run's settings. It raises KeyboardInterrupt after Ctrl-C."""
    leave_if_extra_task()
    folder.close()
    jobs, each = _shares(limits.jobs)
    trainable.resources = trainable.resources or each
    options = {
        "max_concurrent_trials": jobs,
        "failure_config": FailureConfig(fail_fast=True),
        # A study has no paused trials, so a scheduler can only advise to stop them.
        "suspended_memory": 0,
        "verbose": int(get_verbosity() <= logging.INFO),
    }
    plan = Plan.restored(Destination(Location.of(folder.path, "storage")), trainable, None, options)
    configure(plan.settings)
    assert isinstance(trainable.target, InWorker)
    trainable.target.seed = plan.settings.search_seed
    if limits.trials is not None and plan.settings.num_samples == -1:
        # The total is for the display and the searcher. What ends the run is `most_trials`.
        plan.settings.num_samples = max(folder.view().trial_count() + limits.trials, 1)
    plan.most_trials = limits.trials
    plan.should_drain = lambda: time.monotonic() >= limits.deadline or folder.is_asked_to_stop()
    plan.preferences.callbacks = [_OnEnd(on_end)] if on_end else []
    folder.has_driver = True
    try:
        run, was_interrupted = execute(plan)
    finally:
        folder.has_driver = False
    if was_interrupted:
        raise KeyboardInterrupt
    return run
