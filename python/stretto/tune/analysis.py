"""The results of a run, as `tune.run` returns them."""

import math
import os
from typing import TYPE_CHECKING, Any

from stretto import _core
from stretto._api.checkpoint import Checkpoint
from stretto._api.results.run import Run, RunResults, dataframe
from stretto._api.results.trial import Trial
from stretto._shared.storage.location import Location

if TYPE_CHECKING:
    import pandas

__all__ = ["ExperimentAnalysis"]
# Lets _shared.ray_names give it submodules.
__path__: list[str] = []
# In a report of `tune.track.log`: the mode of a script that names none.
DEFAULT_MODE_KEY = "_default_mode"


def _best_of(trials: list[Any], metric: str, mode: str, scope: str, finite: bool) -> Any:
    scores = {}
    for place, trial in enumerate(trials):
        value = trial.metric_analysis.get(metric, {}).get(mode if scope == "all" else scope)
        if value is not None and (math.isfinite(value) or not finite):
            scores[place] = value if mode == "max" else -value
    return trials[max(scores, key=scores.__getitem__)] if scores else None


class ExperimentAnalysis(RunResults):
    """The results of a run, as `tune.run` returns them. A `Tuner` returns a `ResultGrid`.

    Args:
        experiment_checkpoint_path: The run's folder, which is `<storage_path>/<name>`.
        storage_filesystem: A `pyarrow.fs.FileSystem` that the path lies on. A local path or a URI
            such as `s3://bucket/runs` needs none.
        default_metric: The metric that the `best_` properties rank by. By default it is the run's.
        default_mode: `"min"` or `"max"` for that metric. By default it is the run's.
    """

    # FLAML's subclass has no folder, and sets `trials` to those that it has run itself.
    _given_trials: list[Any] | None = None

    def __init__(
        self,
        experiment_checkpoint_path: "str | os.PathLike[str] | Run",
        *,
        storage_filesystem: Any = None,
        default_metric: str | None = None,
        default_mode: str | None = None,
    ) -> None:
        source = experiment_checkpoint_path
        if not isinstance(source, Run):
            location = Location.of(source, "The experiment's path", storage_filesystem)
            source = Run.open(location.fetched())
        self._run = source
        own = self._run.view.objective()
        self.default_mode = default_mode or own.mode or None
        unnamed = "_metric" if self.default_mode else None
        self.default_metric = default_metric or own.metric or unnamed

    def _objective(self, metric: str | None, mode: str | None) -> _core.Objective:
        mode = mode or self.default_mode
        if not mode:
            lasts = map(self._run.last_result, self._run.indices())
            mode = next(filter(None, lasts), {}).get(DEFAULT_MODE_KEY)
        return self._run.objective(metric or self.default_metric, mode)

    @property
    def trials(self) -> list[Trial]:
        """All the trials, in the order of their creation."""
        if self._given_trials is not None:
            return self._given_trials
        return [Trial(self._run, index) for index in self._run.indices()]

    @trials.setter
    def trials(self, trials: list[Any]) -> None:
        self._given_trials = trials

    def get_best_trial(
        self,
        metric: str | None = None,
        mode: str | None = None,
        scope: str = "last",
        filter_nan_and_inf: bool = True,
    ) -> Trial | None:
        """Returns the best trial, or `None` if no trial has a value.

        Args:
            metric: The name of the reported value to rank by. By default it is the run's.
            mode: `"min"` or `"max"`, for whether less or more is better. By default it is the
                run's.
            scope: Which of a trial's values counts: its `"last"`, its best (`"all"`), or the mean
                of all (`"avg"`), of the last five (`"last-5-avg"`) or of the last ten
                (`"last-10-avg"`).
            filter_nan_and_inf: Whether to pass over values that are NaN or infinite.
        """
        if self._given_trials is not None:
            metric, mode = metric or self.default_metric, mode or self.default_mode
            if not metric or mode not in ("min", "max"):
                raise ValueError('The best needs a metric, and "min" or "max" as its mode.')
            return _best_of(self.trials, metric, mode, scope, filter_nan_and_inf)  # type: ignore[no-any-return]
        if self._run.view.trial_count() == 1 and not _core.unmet_constraints(self._run.view):
            return Trial(self._run, 0)
        best = self._run.view.best_trial(self._objective(metric, mode), scope, filter_nan_and_inf)
        return None if best is None else Trial(self._run, best)

    def get_best_config(
        self, metric: str | None = None, mode: str | None = None, scope: str = "last"
    ) -> dict[str, Any] | None:
        """Returns the config of the best trial, or `None` if no trial has a value.

        Args:
            metric: The name of the reported value to rank by. By default it is the run's.
            mode: `"min"` or `"max"`, for whether less or more is better. By default it is the
                run's.
            scope: Which of a trial's values counts: its `"last"`, its best (`"all"`), or the mean
                of all (`"avg"`), of the last five (`"last-5-avg"`) or of the last ten
                (`"last-10-avg"`).
        """
        best = self.get_best_trial(metric, mode, scope)
        return best.config if best else None

    def get_best_checkpoint(
        self, trial: Trial, metric: str | None = None, mode: str | None = None
    ) -> Checkpoint | None:
        """Returns a trial's best checkpoint, or its newest if there is no metric to rank by.

        Args:
            trial: One of `trials`.
            metric: The name of the reported value to rank by. By default it is the run's.
            mode: `"min"` or `"max"`, for whether less or more is better. By default it is the
                run's.
        """
        if not (metric or self.default_metric):
            return trial.checkpoint
        return self._run.best_checkpoint(trial._index, self._objective(metric, mode))

    def get_last_checkpoint(
        self, trial: Trial | None = None, metric: str | None = None, mode: str | None = None
    ) -> Checkpoint | None:
        """Returns a trial's newest checkpoint.

        Args:
            trial: One of `trials`. By default it is the best by `metric` and `mode`.
            metric: The name of the reported value to rank by. By default it is the run's.
            mode: `"min"` or `"max"`, for whether less or more is better. By default it is the
                run's.
        """
        if trial is None and (metric or mode):
            trial = self.get_best_trial(metric, mode)
            return trial.checkpoint if trial else None
        return (trial or self._best_trial()).checkpoint

    def get_all_configs(self, prefix: bool = False) -> dict[str, dict[str, Any]]:
        """Returns the config of each trial, by its id.

        Args:
            prefix: If true, each config is wrapped as `{"config": config}`.
        """
        return {it.trial_id: {"config": it.config} if prefix else it.config for it in self.trials}

    def _best_trial(self) -> Trial:
        if best := self.get_best_trial():
            return best
        raise ValueError(f"No trial has reported a number for '{self.default_metric}'.")

    @property
    def best_trial(self) -> Trial | None:
        """The trial with the best last value."""
        return self.get_best_trial()

    @property
    def best_config(self) -> dict[str, Any] | None:
        """The config of the best trial."""
        return self.get_best_config()

    @property
    def best_result(self) -> dict[str, Any]:
        """The last result of the best trial."""
        return self._best_trial().last_result

    @property
    def best_checkpoint(self) -> Checkpoint | None:
        """The best checkpoint of the best trial."""
        return self.get_best_checkpoint(self._best_trial())

    @property
    def best_path(self) -> str:
        """The folder of the best trial."""
        return self._best_trial().path

    best_logdir = best_path

    def get_best_logdir(
        self, metric: str | None = None, mode: str | None = None, scope: str = "last"
    ) -> str | None:
        """Returns the folder of the best trial. It is an older form of `get_best_trial().path`.

        Args:
            metric: The name of the reported value to rank by. By default it is the run's.
            mode: `"min"` or `"max"`, for whether less or more is better. By default it is the
                run's.
            scope: Which of a trial's values counts: its `"last"`, its best (`"all"`), or the mean
                of all (`"avg"`), of the last five (`"last-5-avg"`) or of the last ten
                (`"last-10-avg"`).
        """
        best = self.get_best_trial(metric, mode, scope)
        return best.path if best else None

    @property
    def best_dataframe(self) -> "pandas.DataFrame":
        """A pandas DataFrame with every report of the best trial."""
        return self._run.history(self._best_trial()._index)

    @property
    def best_result_df(self) -> "pandas.DataFrame":
        """A pandas DataFrame with the last report of the best trial."""
        return dataframe([self.best_result]).set_index("trial_id")

    @property
    def results(self) -> dict[str, dict[str, Any]]:
        """The last result of each trial, by its id."""
        return {trial.trial_id: trial.last_result for trial in self.trials}

    @property
    def results_df(self) -> "pandas.DataFrame":
        """A pandas DataFrame with the last report of each trial, indexed by its id."""
        frame = self._run.summary(None)
        return frame if frame.empty else frame.drop(columns="logdir").set_index("trial_id")

    @property
    def trial_dataframes(self) -> "dict[str, pandas.DataFrame]":
        """For each trial's id, a pandas DataFrame with all its reports."""
        return {trial.trial_id: self._run.history(trial._index) for trial in self.trials}

    def dataframe(self, metric: str | None = None, mode: str | None = None) -> "pandas.DataFrame":
        """Returns a pandas DataFrame with a row for each trial, which holds its last report.

        Args:
            metric: If given, each row holds the trial's best report by this metric instead.
            mode: `"min"` or `"max"`, for whether less or more is better. By default it is the
                run's.
        """
        return self._run.summary(self._objective(metric, mode) if metric or mode else None)
