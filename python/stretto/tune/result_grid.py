"""The results of a run."""

import os
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, overload

from stretto import _core
from stretto._api.results.result import Result
from stretto._api.results.run import RunResults
from stretto._api.results.winner import Winner, winner_of
from stretto._shared import arguments as _arguments
from stretto._shared.objects.opaque import encode_option
from stretto.tune.analysis import ExperimentAnalysis

if TYPE_CHECKING:
    import pandas

__all__ = ["ResultGrid"]

_RESULTS_SHOWN = 20


class ResultGrid(RunResults):
    """The results of a run: a `Result` for each trial, in the order of their creation.

    `Tuner.fit` returns it, and `from_path` reads it from a folder. It can be indexed and iterated
    like a list.

    Examples:
        ```python
        from stretto import tune

        results = tune.Tuner(
            lambda config: {"loss": (config["x"] - 2) ** 2},
            param_space={"x": tune.grid_search([1, 2, 3])},
            tune_config=tune.TuneConfig(metric="loss", mode="min"),
        ).fit()
        for result in results:
            print(result.config, result.metrics["loss"], result.outcome)

        later = tune.ResultGrid.from_path(results.experiment_path)
        print(later.get_best_report().config)
        ```
    """

    def __init__(self, experiment_analysis: ExperimentAnalysis) -> None:
        # AutoGluon reads it.
        self._experiment_analysis = experiment_analysis
        self._run = experiment_analysis._run

    @classmethod
    def from_path(
        cls, path: "str | os.PathLike[str]", storage_filesystem: Any = None
    ) -> "ResultGrid":
        """Reads a run's results as they are now. The run may be live, moved or read-only.

        Args:
            path: The run's folder, which is `<storage_path>/<name>`.
            storage_filesystem: A `pyarrow.fs.FileSystem` that the path lies on. A local path or a
                URI such as `s3://bucket/runs` needs none.
        """
        return cls(ExperimentAnalysis(path, storage_filesystem=storage_filesystem))

    def __len__(self) -> int:
        return self._run.view.trial_count()

    @overload
    def __getitem__(self, index: int) -> Result: ...
    @overload
    def __getitem__(self, index: slice) -> list[Result]: ...
    def __getitem__(self, index: int | slice) -> Result | list[Result]:
        chosen = self._run.indices()[index]
        if isinstance(chosen, range):
            return [Result(self._run, each) for each in chosen]
        return Result(self._run, chosen)

    def __iter__(self) -> Iterator[Result]:
        return (Result(self._run, index) for index in self._run.indices())

    @property
    def outcomes(self) -> dict[str, int]:
        """How many trials have each `Result.outcome`."""
        return dict(self._run.view.outcomes())

    @property
    def filesystem(self) -> Any:
        """The pyarrow file system that `experiment_path` is on."""
        return self._run.filesystem

    @property
    def errors(self) -> list[BaseException]:
        """The exception of each failed trial."""
        errors = map(self._run.error, self._run.view.failed_trials())
        return [error for error in errors if error is not None]

    @property
    def num_errors(self) -> int:
        """How many trials have failed."""
        return len(self._run.view.failed_trials())

    @property
    def num_terminated(self) -> int:
        """How many trials have ended without failing."""
        return self._run.view.terminated_count()

    @property
    def waiting_reason(self) -> str | None:
        """What the trials that have not started wait for, or `None` if nothing waits."""
        return self._run.view.queue_summary() or None

    @property
    def winner(self) -> Winner | None:
        """What the reruns of `TuneConfig(rerun_best=...)` have shown; None without any."""
        return winner_of(self._run)

    @_arguments.spell_checked
    def get_best_result(
        self,
        metric: str | None = None,
        mode: str | None = None,
        scope: str = "last",
        filter_nan_and_inf: bool = True,
    ) -> Result:
        """Returns the best trial, with its last metrics and its newest checkpoint.

        For the metrics and checkpoint of its best epoch, use `get_best_report`.

        A pruned or failed trial is the best only if no other has the metric. Trials with equal
        configs rank by their mean. The result meets the run's constraints, and with `rerun_best` it
        is a rerun of the `winner`.

        Args:
            metric: The name of the reported value to rank by. By default it is the run's.
            mode: `"min"` or `"max"`, for whether less or more is better. By default it is the
                run's.
            scope: Which of a trial's values counts: its `"last"`, its best (`"all"`), or the mean
                of all (`"avg"`), of the last five (`"last-5-avg"`) or of the last ten
                (`"last-10-avg"`).
            filter_nan_and_inf: Whether to pass over values that are NaN or infinite.

        Raises:
            RuntimeError: No trial has a value for the metric, or none meets the constraints.
        """
        if len(self) == 1 and not _core.unmet_constraints(self._run.view):
            return self[0]
        return self[self._best(self._run.objective(metric, mode), scope, filter_nan_and_inf)]

    def get_best_report(self, metric: str | None = None, mode: str | None = None) -> Result:
        """Returns the best single report of the run, which is the model to ship.

        Trials rank by their best values, and otherwise as in `get_best_result`.

        Args:
            metric: The name of the reported value to rank by. By default it is the run's.
            mode: `"min"` or `"max"`, for whether less or more is better. By default it is the
                run's.

        Returns:
            The trial's result, with the `metrics`, `config` and `checkpoint` of that report.
            `checkpoint` is `None` if the report had none.
        """
        objective = self._run.objective(metric, mode)
        index = self._best(objective, "all", True)
        result = self[index]
        result.metrics = self._run.view.best_result(index, objective, False, self._run.decode) or {}
        result.config = result.metrics["config"]
        saved = self._run.checkpoint(index, result.metrics["checkpoint_dir_name"])
        result.checkpoint = saved if saved == self._run.best_checkpoint(index, objective) else None
        return result

    @_arguments.spell_checked
    def get_pareto_front(
        self, metrics: Sequence[str] | None = None, modes: Sequence[str] | None = None
    ) -> list[Result]:
        """Returns the best trade-offs among several metrics, ordered by the first metric.

        A trial is among them if no other's last report is better in one metric and at least as good
        in the rest.

        Args:
            metrics: The names of the metrics. By default they are those of the search.
            modes: `"min"` or `"max"` for each metric. By default they are those of the search.
        """
        wanted = _core.Spec("", {"metric": metrics, "mode": modes}, encode_option)
        return [self[index] for index in _core.pareto_trials(self._run.view, wanted)]

    def _best(self, objective: _core.Objective, scope: str, finite: bool) -> int:
        best = self._run.view.best_trial(objective, scope, finite)
        if best is not None:
            return best
        if unmet := _core.unmet_constraints(self._run.view):
            raise RuntimeError(unmet)
        names = self._run.view.metric_names()
        if not names:
            why = f"None of the {len(self)} trials reported anything; {self.num_errors} failed."
        elif objective.metric in names:
            why = "All its values are NaN, infinite or not numbers."
        else:
            nearest = _core.nearest(objective.metric, names)
            why = f"The trials reported {', '.join(names)}. Did you mean '{nearest}'?"
        raise RuntimeError(f"No trial is best by '{objective.metric}'. {why}")

    def get_dataframe(
        self, filter_metric: str | None = None, filter_mode: str | None = None
    ) -> "pandas.DataFrame":
        """Returns a pandas DataFrame with a row for each trial, which holds its last report.

        Args:
            filter_metric: If given, each row holds the trial's best report by this metric instead.
            filter_mode: `"min"` or `"max"`, for choosing that report. By default it is the run's.
        """
        filtered = filter_metric or filter_mode
        objective = self._run.objective(filter_metric, filter_mode) if filtered else None
        return self._run.summary(objective)

    def __repr__(self) -> str:
        shown = [repr(result).replace("\n", "\n  ") for result in self[:_RESULTS_SHOWN]]
        if len(self) > _RESULTS_SHOWN:
            shown.append(f"and {len(self) - _RESULTS_SHOWN} more")
        return f"ResultGrid{' (partial)' * self.is_partial}<[\n  " + ",\n  ".join(shown) + "\n]>"
