"""The interface of a searcher that is written in Python."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from stretto._shared import ray_names as _ray_names

__all__ = ["Searcher"]
_ray_names.complete(globals())


class Searcher:
    """The base of a searcher of your own. Write `suggest`, and learn in `on_trial_complete`.

    A run calls it from one thread, which is not the main one. A restore goes on from the state that
    `save` wrote, or else from the searcher's pickle, and tells it what has happened since.

    Args:
        metric: The name of the reported value to optimise, or a list of names to search for the
            best trade-offs. By default it is the run's.
        mode: `"min"` or `"max"`, or a list with one for each metric. By default it is the run's.

    Examples:
        ```python
        from stretto import tune

        class Halves(tune.search.Searcher):
            lr = 1.0

            def suggest(self, trial_id):
                self.lr /= 2
                return {"lr": self.lr}

        config = tune.TuneConfig(metric="loss", mode="min", num_samples=3, search_alg=Halves())
        tune.Tuner(lambda config: {"loss": config["lr"]}, tune_config=config).fit()
        ```
    """

    FINISHED = "FINISHED"
    # For a subclass that does not call our constructor.
    _metric: Any = None
    _mode: Any = None

    def __init__(
        self, metric: str | Sequence[str] | None = None, mode: str | Sequence[str] | None = None
    ) -> None:
        self._metric, self._mode = metric, mode

    @property
    def metric(self) -> Any:
        """The metric that it optimises: its own, or else the run's once that has started."""
        return self._metric

    @property
    def mode(self) -> Any:
        """Whether less or more of the metric is better: "min" or "max"."""
        return self._mode

    def set_search_properties(
        self, metric: str | None, mode: str | None, config: Mapping[str, Any], **spec: Any
    ) -> bool:
        """Is called before the first suggestion, with the run's settings.

        Args:
            metric: The run's metric.
            mode: The run's mode.
            config: The run's `param_space`.
            **spec: The run's `num_samples`, and `total_num_samples`, which counts each point of a
                grid.

        Returns:
            Whether the searcher has taken them on.
        """
        return False

    def suggest(self, trial_id: str) -> Any:
        """Proposes the config of a new trial.

        Args:
            trial_id: The id of the trial.

        Returns:
            A config, or `None` to be asked again later, or `Searcher.FINISHED` if there are no
            more. Parameters that a config leaves out come from `param_space`.
        """
        raise NotImplementedError(f"{type(self).__name__} has no suggest(trial_id).")

    def on_trial_result(self, trial_id: str, result: dict[str, Any]) -> None:
        """Is called with each report of a trial.

        Args:
            trial_id: The id of the trial.
            result: The metrics that it reported, with its `config`.
        """

    def on_trial_complete(
        self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False
    ) -> None:
        """Is called once for each trial, when it has ended.

        Args:
            trial_id: The id of the trial.
            result: Its last report, or `None` if it failed or had none.
            error: Whether it failed.
        """

    def add_evaluated_point(
        self,
        parameters: dict[str, Any],
        value: Any,
        error: bool = False,
        pruned: bool = False,
        intermediate_values: Sequence[float] | None = None,
    ) -> None:
        """Tells the searcher of a trial that it did not suggest.

        Args:
            parameters: The trial's config.
            value: Its value of the metric, or a list with one for each metric.
            error: Whether it failed.
            pruned: Whether it was stopped early. Stretto's own searchers do not use this.
            intermediate_values: Its earlier values. Without a `value`, the last of them counts.
        """
        raise NotImplementedError(f"{type(self).__name__} has no add_evaluated_point().")

    def add_evaluated_trials(self, trials_or_analysis: Any, metric: Any) -> None:
        """Tells the searcher of the trials of another run.

        Args:
            trials_or_analysis: An `ExperimentAnalysis`, a trial, or a list of trials.
            metric: The name of the reported value to learn from.
        """
        trials = getattr(trials_or_analysis, "trials", trials_or_analysis)
        for trial in trials if isinstance(trials, Sequence) else [trials]:
            value = _value_in(trial.last_result, metric)
            if trial.status == "ERROR" or (trial.status == "TERMINATED" and value is not None):
                self.add_evaluated_point(trial.config, value, error=trial.status == "ERROR")

    def restore_from_dir(self, checkpoint_dir: "str | os.PathLike[str]") -> None:
        """Tells the searcher of the trials of an earlier run.

        Args:
            checkpoint_dir: That run's folder.
        """
        from stretto.tune.analysis import ExperimentAnalysis

        analysis = ExperimentAnalysis(checkpoint_dir)
        metric = self.metric or analysis.default_metric
        if not metric:
            raise ValueError("That run has no metric. Give the searcher one, as in metric='loss'.")
        self.add_evaluated_trials(analysis, metric)

    def save(self, checkpoint_path: str) -> None:
        """Writes the searcher's state to a file.

        Args:
            checkpoint_path: The file to write.
        """
        raise NotImplementedError(f"{type(self).__name__} has no save().")

    def restore(self, checkpoint_path: str) -> None:
        """Goes back to the state that `save` wrote.

        Args:
            checkpoint_path: The file to read.
        """
        raise NotImplementedError(f"{type(self).__name__} has no restore().")


def _value_in(result: Mapping[str, Any] | None, metric: str | Sequence[str]) -> Any:
    """A metric's value or a list of several metrics' values; None if any is missing."""
    if not isinstance(metric, str):
        values = [_value_in(result, each) for each in metric]
        return None if any(value is None for value in values) else values
    if not isinstance(result, Mapping) or metric in result:
        return result[metric] if isinstance(result, Mapping) else None
    head, _, rest = metric.partition("/")
    return _value_in(result.get(head), rest)
