"""Starts a run, or carries one on."""

import dataclasses
import datetime
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from stretto import _core
from stretto._api.configs import FailureConfig, RunConfig, SyncConfig, TuneConfig
from stretto._api.results.run import Run
from stretto._api.settings import STORED
from stretto._api.trainable import Bound
from stretto._shared import arguments as _arguments
from stretto._shared.storage.location import Location
from stretto.tune._driver.destination import Destination, choose_destination, leave_if_extra_task
from stretto.tune._driver.execute import execute
from stretto.tune._driver.plan import Plan, stored_settings
from stretto.tune.analysis import ExperimentAnalysis
from stretto.tune.callback import Callback
from stretto.tune.result_grid import ResultGrid

__all__ = ["Tuner"]


class Tuner:
    """Runs `trainable`, a function, Trainable class or trainer, on configs from `param_space`."""

    @_arguments.spell_checked
    def __init__(
        self,
        trainable: Any,
        *,
        param_space: Mapping[str, Any] | None = None,
        tune_config: TuneConfig | None = None,
        run_config: RunConfig | None = None,
        _tuner_kwargs: Mapping[str, Any] | None = None,
    ) -> None:
        _arguments.instance("tune_config", tune_config, TuneConfig, "a TuneConfig")
        _arguments.instance("run_config", run_config, RunConfig, "a RunConfig")
        if _tuner_kwargs:
            # AutoGluon passes TuneConfig's arguments this way.
            tune_config = dataclasses.replace(tune_config or TuneConfig(), **_tuner_kwargs)
        self._trainable = Bound(trainable)
        self._param_space = param_space
        trainers_own = getattr(trainable, "run_config", None) if self._trainable.is_gang else None
        self._configs = (tune_config or TuneConfig(), run_config or trainers_own or RunConfig())
        self._restore: Callable[[], Plan] | None = None
        self._restored: Location | None = None
        self._run: Run | None = None

    @classmethod
    def can_restore(cls, path: "str | os.PathLike[str]", storage_filesystem: Any = None) -> bool:
        """Whether `path`, which is `<storage_path>/<name>`, holds a run."""
        leave_if_extra_task()
        location = Location.of(path, "path", storage_filesystem).for_a_driver()
        return _core.newest_run(location.fetched().folder) > 0

    @classmethod
    @_arguments.spell_checked
    def restore(
        cls,
        path: "str | os.PathLike[str]",
        trainable: Any,
        resume_unfinished: bool = True,
        resume_errored: bool = False,
        restart_errored: bool = False,
        param_space: Mapping[str, Any] | None = None,
        storage_filesystem: Any = None,
        *,
        domains: Mapping[str, Any] | None = None,
        max_t: float | None = None,
        num_samples: int | None = None,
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
        failure_config: FailureConfig | None = None,
        stop: Any = None,
        scheduler: Any = None,
        callbacks: Sequence[Callback] | None = None,
        verbose: int | None = None,
        trial_name_creator: Callable[[Any], str] | None = None,
        trial_dirname_creator: Callable[[Any], str] | None = None,
        sync_config: SyncConfig | None = None,
        worker_runtime_env: Mapping[str, Any] | None = None,
    ) -> "Tuner":
        """A Tuner whose `fit` carries on the run in `path`, with all the settings that it had.

        Failed trials go on from a checkpoint with `resume_errored`, or start again with
        `restart_errored`. `param_space` is needed only to replace references from `put`. `domains`
        are new ones for some parameters, such as {"lr": tune.loguniform(1e-5, 1)}. The other
        arguments replace the stored setting; `num_samples`, `max_t` and `time_budget_s` are totals
        for the whole run, so raising one extends it.
        """
        changes = {
            "domains": domains,
            "max_t": max_t,
            "num_samples": num_samples,
            "max_concurrent_trials": max_concurrent_trials,
            "time_budget_s": time_budget_s,
            "trial_timeout_s": trial_timeout_s,
            "silence_warning_s": silence_warning_s,
            "rerun_best": rerun_best,
            "suspended_memory": suspended_memory,
            "cache_memory": cache_memory,
            "max_failures": max_failures,
            "fail_fast": fail_fast,
            "num_to_keep": num_to_keep,
            "num_to_keep_in_run": num_to_keep_in_run,
            "failure_config": failure_config,
            "stop": stop,
            "scheduler": scheduler,
            "callbacks": callbacks,
            "verbose": verbose,
            "trial_name_creator": trial_name_creator,
            "trial_dirname_creator": trial_dirname_creator,
            "sync_config": sync_config,
            "worker_runtime_env": worker_runtime_env,
        }
        tuner = cls(trainable)
        leave_if_extra_task()
        location = Location.of(path, "path", storage_filesystem).for_a_driver().fetched()
        tuner._restored = location
        stored_settings(location.run_path, tuner._trainable)

        def plan() -> Plan:
            destination = Destination(location.fetched(to_write=True))
            restored = Plan.restored(destination, tuner._trainable, param_space, changes)
            restored.resume = (bool(resume_unfinished), bool(resume_errored), bool(restart_errored))
            return restored

        tuner._restore = plan
        return tuner

    def fit(self) -> ResultGrid:
        """Runs the trials. Failed ones do not make it raise: see the results' `errors`."""
        plan = self._restore() if self._restore else self._new_plan()
        execute(plan, on_start=lambda run: setattr(self, "_run", run))
        return self.get_results()

    def get_results(self) -> ResultGrid:
        """The results so far. It may be called from another thread while `fit` runs."""
        source = self._run or (Run.open(self._restored) if self._restored else None)
        if source is None:
            raise RuntimeError("There are no results yet. Call fit(), or use Tuner.restore.")
        return ResultGrid(ExperimentAnalysis(source))

    def _new_plan(self) -> Plan:
        options: dict[str, Any] = {"classes_save": True}
        for config in self._configs:
            options.update({k: v for k, v in vars(config).items() if v is not None})
        destination = choose_destination(self._trainable.__name__, self._configs[1])
        if not destination.was_begun:
            return Plan.new(destination, self._trainable, self._param_space, options)
        # The same script has been started again by Slurm, and must not undo what was steered.
        options.update({name: None for name, setting in STORED.items() if setting.is_live})
        return Plan.restored(destination, self._trainable, self._param_space, options)
