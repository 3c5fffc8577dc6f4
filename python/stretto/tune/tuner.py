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
    """Searches for good hyperparameters, by running a function with many configs.

    Each call of the function is a trial, and has a process of its own. Nothing runs until you call
    `fit`.

    Args:
        trainable: What a trial runs. Usually it is a function that takes the config, trains, and
            calls `report` or returns its metrics. It may also be a `Trainable` class, or a trainer
            such as `TorchTrainer`.
        param_space: The search space: a dict that becomes each trial's config. A domain, such as
            `tune.uniform(0, 1)`, is replaced by a value from it, and anything else is passed as it
            is. Dicts and lists may be nested.
        tune_config: What to optimise, how to search, and for how long. By default there is one
            trial, or one for each point of a grid.
        run_config: Where the results go, when trials stop, and what is shown.

    Examples:
        ```python
        from stretto import tune

        def train(config):
            for epoch in range(1, 10):
                tune.report({"loss": (config["lr"] - 0.01) ** 2 + 1 / epoch})

        results = tune.Tuner(
            train,
            param_space={"lr": tune.loguniform(1e-4, 1)},
            tune_config=tune.TuneConfig(metric="loss", mode="min", num_samples=10),
        ).fit()
        best = results.get_best_report()
        print(best.config, best.metrics["loss"])
        ```
    """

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
        """Returns whether a folder holds a run.

        Args:
            path: The run's folder, which is `<storage_path>/<name>`.
            storage_filesystem: A `pyarrow.fs.FileSystem` that the path lies on. A local path or a
                URI such as `s3://bucket/runs` needs none.
        """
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
        """Returns a `Tuner` whose `fit` goes on with an interrupted run, or extends a finished one.

        The run keeps all the settings that it had. Each keyword-only argument that you give
        replaces the stored setting.

        Args:
            path: The run's folder, which is `<storage_path>/<name>`.
            trainable: The same function, class or trainer as before. A run stores no code.
            resume_unfinished: Whether the trials that had not ended go on.
            resume_errored: Whether failed trials go on from their newest checkpoints.
            restart_errored: Whether failed trials start again from the beginning.
            param_space: The same space as before. It is needed only if it held references from
                `stretto.put`, or objects that can no longer be loaded.
            storage_filesystem: A `pyarrow.fs.FileSystem` that the path lies on. A local path or a
                URI such as `s3://bucket/runs` needs none.
            domains: New domains for some parameters, such as `{"lr": tune.loguniform(1e-5, 1)}`.
            max_t: The scheduler's new limit on the length of a trial. Raising it lets the trials
                that had reached the old one go on.
            num_samples: The new total of trials, which counts those that have already run.
            max_concurrent_trials: The most trials that run at once; 0 for no limit.
            time_budget_s: The new total of seconds, which counts the time that the run has already
                had.
            trial_timeout_s: A trial that has run for this many seconds is killed, and counts as
                failed.
            silence_warning_s: A trial is never called hung before it has been silent for this many
                seconds.
            rerun_best: How many of the best configs are run again with other seeds at the end.
            suspended_memory: The most bytes that the processes of paused trials keep on a machine.
            cache_memory: The most bytes that the results of `stretto.cache` take on a machine.
            max_failures: How often a failed trial is started again; -1 for no limit.
            fail_fast: `True` ends the run at the first failed trial. `"raise"` also raises its
                error.
            num_to_keep: How many checkpoints each trial keeps.
            num_to_keep_in_run: How many checkpoints the whole run keeps.
            failure_config: Whether failed trials are retried.
            stop: When a trial ends, as in `RunConfig`.
            scheduler: The scheduler to go on with.
            callbacks: `Callback` objects, which are told when trials start, report and end.
            verbose: 0 turns off the progress display.
            trial_name_creator: A function that is given a new trial and returns the name to show
                for it.
            trial_dirname_creator: A function that is given a new trial and returns its folder's
                name.
            sync_config: How the files that trials write reach storage.
            worker_runtime_env: Environment variables for the trials, as in
                `{"env_vars": {"NAME": "value"}}`. Their values are not stored with the run.

        Examples:
            ```python
            from stretto import tune

            def train(config):
                return {"loss": (config["x"] - 2) ** 2}

            first = tune.Tuner(train, param_space={"x": tune.uniform(0, 5)}).fit()
            results = tune.Tuner.restore(first.experiment_path, train, num_samples=3).fit()
            print(len(results))  # 3
            ```
        """
        changes = dict(locals())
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
        """Runs the trials, and returns their results.

        It does not raise when trials fail. Look at the results' `errors` for that.
        """
        plan = self._restore() if self._restore else self._new_plan()
        execute(plan, on_start=lambda run: setattr(self, "_run", run))
        return self.get_results()

    def get_results(self) -> ResultGrid:
        """Returns the results so far. Another thread may call it while `fit` runs."""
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
