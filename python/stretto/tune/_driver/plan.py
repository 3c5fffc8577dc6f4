"""All that a run needs, gathered from the user's arguments and, for a restore, its journal."""

import os
import sys
import warnings
from collections.abc import Callable, Mapping
from typing import Any

from stretto import _core
from stretto._api import runtime as _runtime
from stretto._api import settings as _settings
from stretto._api.asking.objective import Evaluation, InWorker, asks_for_parameters
from stretto._api.checkpoint import Checkpoint
from stretto._api.configs import CheckpointConfig, FailureConfig, SyncConfig
from stretto._api.resources import to_request
from stretto._api.trainable import Bound, overrides
from stretto._shared import arguments as _arguments
from stretto._shared.objects import script
from stretto._shared.objects.opaque import Codec
from stretto.tune._driver import allocation, goals, scheduling, searching, stopping
from stretto.tune._driver.destination import Destination
from stretto.tune._driver.preferences import Preferences
from stretto.tune._driver.space import (
    named_domains,
    refuse_searched_parameters,
    to_space,
    trainers_space,
)
from stretto.tune.callback import Callback
from stretto.tune.progress_reporter import ProgressReporter
from stretto.tune.search.sample import _drawn_seed


def stored_settings(folder: str, trainable: Bound) -> _core.Settings:
    settings = _core.Settings.read(folder)
    if settings.tunes_program:
        raise ValueError(f"The run in {folder} tunes a program. Use: stretto resume {folder}")
    if settings.training:
        raise ValueError(
            f"The run in {folder} is a trainer's, not a Tuner's. To go on with it, call the "
            f'trainer\'s fit() again with RunConfig(name="{settings.name}").'
        )
    if settings.trainable != trainable.__name__:
        raise ValueError(
            f"The run in {folder} tunes '{settings.trainable}', not '{trainable.__name__}'. "
            "Pass the same trainable."
        )
    return settings


def with_objective_wrapped(trainable: Bound, settings: _core.Settings) -> Bound:
    """An objective that asks for its parameters gets a trial in place of a config."""
    if not settings.defined_by_trials or isinstance(trainable.target, InWorker):
        return trainable
    metrics = [it.metric for it in _core.search_objectives(settings)] or ["_metric"]
    wrapped, evaluation = Bound(trainable), Evaluation(trainable.target)
    wrapped.target = InWorker(evaluation, trainable.__name__, metrics, settings.search_seed)
    return wrapped


class Plan:
    """Making one checks the arguments, and neither starts nor writes anything."""

    def __init__(
        self, destination: Destination, trainable: Bound, settings: _core.Settings
    ) -> None:
        self.destination = destination
        self.folder = destination.location.folder
        self.environment: dict[str, str] = {}
        self.trainable = trainable
        self.settings = settings
        self.codec = Codec(self.folder)
        self.preferences = Preferences.stored_in(settings, self.codec)
        # Whether to resume unfinished trials, resume failed ones, and restart failed ones.
        self.resume: tuple[bool, bool, bool] | None = None
        # The domains that a restore changes.
        self.change: _core.SetInstruction | None = None
        # With these two, the run at some point starts no more trials, and lets the rest end.
        self.most_trials: int | None = None
        self.should_drain: Callable[[], bool] | None = None
        # The script's classes and functions in a stored space, as they are now.
        self.definitions: list[Any] = []
        trainable.check_signature()
        refuse_searched_parameters(trainable.parameters)
        if self.preferences.resized_by_scheduler:
            # The stored request has the scheduler's range, which the trainable's would replace.
            return
        if callable(trainable.resources):
            settings.request, self.preferences.resources = _core.Request(), trainable.resources
        elif trainable.resources is not None:
            settings.request, self.preferences.resources = to_request(trainable.resources), None

    @classmethod
    def new(
        cls, destination: Destination, trainable: Bound, space: Any, options: Mapping[str, Any]
    ) -> "Plan":
        folder = destination.location.folder
        settings = _core.Settings()
        settings.name = os.path.basename(folder)
        settings.trainable = trainable.__name__
        settings.id_prefix = _core.new_id_prefix()
        settings.request = to_request({"cpu": 1})
        # Scripts count on np.random.seed to make the suggestions repeat.
        settings.search_seed = _drawn_seed(sys.modules.get("numpy.random"))
        # Its low half is Python's hash seed, which runs must share to be forked from one Python.
        settings.trial_seed = _drawn_seed(None) >> 32 << 32
        settings.strict_metric = os.environ.get("TUNE_DISABLE_STRICT_METRIC_CHECKING") != "1"
        plan = cls(destination, trainable, settings)
        is_function = not trainable.is_class and not trainable.is_gang
        settings.defined_by_trials = (
            not space and is_function and asks_for_parameters(trainable.target)
        )
        if {**os.environ, **_runtime.current()._environment}.get("RAY_CHDIR_TO_TRIAL_DIR") == "0":
            plan.preferences.working_directory = "driver"
        space = trainers_space(trainable, {} if space is None else space)
        if trainable.is_gang and callable(trainable.resources) and "scaling_config" not in space:
            # All trials are alike, so one that can never fit is refused before anything starts.
            settings.request, plan.preferences.resources = to_request(trainable.resources({})), None
        search = searching.Search(options.get("search_alg") or goals.default_searcher(options))
        settings.space = to_space(search.whole_space(space), plan.codec)
        plan._apply(options)
        goals.add_constraints(options, settings)
        more = goals.searcher_options(options)
        if settings.defined_by_trials and "points_to_evaluate" in more:
            raise ValueError(
                "An objective that asks for its parameters has no space for points_to_evaluate. "
                "Use stretto.optuna.create_study, and its enqueue_trial."
            )
        search.apply(settings, plan.preferences, plan.codec, folder, space, more)
        plan.trainable = with_objective_wrapped(trainable, settings)
        plan.preferences.store_in(settings, plan.codec)
        return plan

    @classmethod
    def restored(
        cls, destination: Destination, trainable: Bound, space: Any, options: Mapping[str, Any]
    ) -> "Plan":
        settings = stored_settings(destination.location.run_path, trainable)
        plan = cls(destination, trainable, settings)
        plan.resume = (True, False, False)
        if space is not None:
            plan._rebind(trainers_space(trainable, space))
        if domains := options.get("domains"):
            changes = named_domains(domains, plan.codec)
            plan.change = _core.domain_changes(destination.location.run_path, changes)
        script.adopted.clear()
        settings.space.decode_constants(plan._require_usable)
        plan.definitions = list(script.adopted.values())
        plan._apply({**options, "seed": None})
        plan.trainable = with_objective_wrapped(trainable, settings)
        plan.preferences.store_in(settings, plan.codec)
        return plan

    def _rebind(self, space: Any) -> None:
        """The stored space stays, so that old and new trials compare, but takes the new objects."""
        given = to_space(space, self.codec).with_mutated_parameters(self.settings.mutations)
        rebound, changed = self.settings.space.match(given)
        self.codec.rebound.update(rebound)
        if changed:
            warnings.warn(
                f"param_space differs from the stored one in {', '.join(changed)}. The run keeps "
                "its stored space; to change it, pass domains= to Tuner.restore.",
                stacklevel=5,
            )

    def _require_usable(self, payload: bytes, shown: object) -> None:
        if problem := self.codec.why_unusable(payload, shown):
            raise ValueError(f"{shown} in the run's space {problem}. Pass param_space= again.")

    def _apply(self, options: Mapping[str, Any]) -> None:
        """`options` are named as in the config classes. What is None stays as it is."""
        given = {name: value for name, value in options.items() if value is not None}
        given = goals.with_first_metric(given)
        self._apply_settings(given)
        self._apply_search(given)
        self._apply_environment(given)
        self._apply_files(given)
        self._apply_display(given)
        if "checkpoint_config" in given:
            self._apply_checkpoints(given["checkpoint_config"], given.get("classes_save", False))
        for name in ("trial_name_creator", "trial_dirname_creator"):
            if name in given:
                if not callable(given[name]):
                    raise TypeError(f"{name} must be a function that takes a trial.")
                setattr(self.preferences, name, given[name])
        self.preferences.reuse_actors = bool(
            given.get("reuse_actors", self.preferences.reuse_actors)
        )

    def _apply_settings(self, given: Mapping[str, Any]) -> None:
        failures, checkpoints = given.get("failure_config"), given.get("checkpoint_config")
        _arguments.instance("failure_config", failures, FailureConfig, "a FailureConfig")
        _arguments.instance(
            "checkpoint_config", checkpoints, CheckpointConfig, "a CheckpointConfig"
        )
        flat = {
            **getattr(failures, "__dict__", {}),
            **getattr(checkpoints, "__dict__", {}),
            **given,
        }
        # In Ray, 0 means no limit.
        if flat.get("max_concurrent_trials") == 0:
            flat["max_concurrent_trials"] = self.settings.max_concurrent = None
        _settings.apply(flat, self.settings, restores=self.resume is not None)
        self.preferences.seeded |= "seed" in flat
        if "fail_fast" in flat:
            # It checks the value, which `run` and `restore` take by itself.
            FailureConfig(fail_fast=flat["fail_fast"] or False)
            self.preferences.raise_first_error = isinstance(flat["fail_fast"], str)
        if "stop" in given:
            self.preferences.stop = stopping.set_stop(
                self.settings, given["stop"], has_new_budget="time_budget_s" in given
            )

    def _apply_search(self, given: Mapping[str, Any]) -> None:
        settings = self.settings
        if "scheduler" in given:
            self.preferences.allocator = None
            scheduler = allocation.base_scheduler(given["scheduler"], settings, self.preferences)
            self.preferences.scheduler = scheduling.set_scheduler(settings, scheduler, self.codec)
            self.preferences.resized_by_scheduler = scheduler is not given["scheduler"]
        if "max_t" in given:
            settings.change_max_t(_arguments.number("max_t", given["max_t"]))
        scheduling.check_trainable(settings, self.trainable)

    def _apply_environment(self, given: Mapping[str, Any]) -> None:
        runtime_env = dict(given.get("worker_runtime_env") or {})
        self.environment = {str(k): str(v) for k, v in runtime_env.pop("env_vars", {}).items()}
        if runtime_env:
            raise ValueError(f"worker_runtime_env can have env_vars, but not {min(runtime_env)!r}.")
        if "worker_runtime_env" in given:
            self.preferences.variables = list(self.environment)
        known = {**os.environ, **_runtime.current()._environment, **self.environment}
        if missing := [name for name in self.preferences.variables if name not in known]:
            raise ValueError(
                f"The run's trials had {', '.join(missing)} from worker_runtime_env, whose values "
                "are not stored. Pass worker_runtime_env= to Tuner.restore, or set the variables."
            )

    def _apply_checkpoints(self, config: CheckpointConfig, classes_save: bool) -> None:
        self.settings.rank_checkpoints_by(config._rank_by())
        frequency = _arguments.whole("checkpoint_frequency", config.checkpoint_frequency or 0)
        name = "checkpoint_frequency" if frequency else "checkpoint_at_end"
        if frequency or config.checkpoint_at_end:
            if not self.trainable.is_class:
                raise ValueError(
                    f"{name} is for Trainable classes. A function decides for itself, with "
                    "tune.report(metrics, checkpoint=...)."
                )
            if not overrides(self.trainable.target, "save_checkpoint"):
                raise ValueError(f"{name} needs {self.trainable.__name__}.save_checkpoint().")
        self.preferences.checkpoint_frequency = frequency
        at_end = config.checkpoint_at_end
        self.preferences.checkpoint_at_end = classes_save if at_end is None else bool(at_end)

    def _apply_files(self, given: Mapping[str, Any]) -> None:
        preferences = self.preferences
        _arguments.instance("sync_config", given.get("sync_config"), SyncConfig, "a SyncConfig")
        if start := given.get("restore"):
            start = preferences.restore = (
                start if isinstance(start, Checkpoint) else Checkpoint(start)
            )
            start._require(start._filesystem is not None or os.path.isdir(start.path))
        if "chdir_to_trial_dir" in given:
            preferences.working_directory = "scratch" if given["chdir_to_trial_dir"] else "driver"
        if sync := given.get("sync_config"):
            preferences.sync_period = _arguments.seconds("sync_period", sync.sync_period)
            preferences.sync_timeout = _arguments.seconds("sync_timeout", sync.sync_timeout)
            if sync.sync_artifacts is not None and preferences.working_directory == "scratch":
                preferences.working_directory = "results" if sync.sync_artifacts else "temporary"
        if names := given.get("log_to_file"):
            names = [names, names] if isinstance(names, str) else names
            names = ["stdout", "stderr"] if names is True else names
            if not isinstance(names, list | tuple) or len(names) != 2:
                raise TypeError("log_to_file must be True, a file name, or a pair of file names.")
            preferences.output_files = [os.fspath(name) for name in names]

    def _apply_display(self, given: Mapping[str, Any]) -> None:
        preferences = self.preferences
        if "verbose" in given:
            preferences.verbose = _arguments.whole("verbose", given["verbose"])
        if reporter := given.get("progress_reporter"):
            _arguments.instance("progress_reporter", reporter, ProgressReporter, "a CLIReporter")
            # A subclass need not have called our constructor.
            preferences.metric_columns = getattr(reporter, "_metrics", [])
            preferences.parameter_columns = getattr(reporter, "_parameters", [])
            preferences.status_interval_s = getattr(reporter, "_interval_s", 30)
        if "callbacks" in given:
            _arguments.instance("callbacks", given["callbacks"], (list, tuple), "a list")
            for callback in given["callbacks"]:
                _arguments.instance("Each callback", callback, Callback, "a tune.Callback instance")
            preferences.callbacks = list(given["callbacks"])
