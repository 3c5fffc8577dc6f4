"""The interface of a searcher that is written in Python."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from stretto._shared import ray_names as _ray_names

__all__ = ["Searcher"]
_ray_names.complete(globals())


class Searcher:
    """Subclass it and write `suggest`. A run calls it from one thread, which is not the main one.

    A restore carries a searcher on from the state that `save` wrote, or else from its pickle, and
    then tells it of whatever has happened since.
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
        """Its own, or else the run's once that has started."""
        return self._metric

    @property
    def mode(self) -> Any:
        return self._mode

    def set_search_properties(
        self, metric: str | None, mode: str | None, config: Mapping[str, Any], **spec: Any
    ) -> bool:
        """Called before the first suggestion, with the run's objective and `param_space`."""
        return False

    def suggest(self, trial_id: str) -> Any:
        """A config, or None to be asked again later, or `Searcher.FINISHED`.

        Parameters that it leaves out come from `param_space`.
        """
        raise NotImplementedError(f"{type(self).__name__} has no suggest(trial_id).")

    def on_trial_result(self, trial_id: str, result: dict[str, Any]) -> None:
        """Called with each report."""

    def on_trial_complete(
        self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False
    ) -> None:
        """Called once for each trial, with its last report unless it failed or had none."""

    def add_evaluated_point(
        self,
        parameters: dict[str, Any],
        value: Any,
        error: bool = False,
        pruned: bool = False,
        intermediate_values: Sequence[float] | None = None,
    ) -> None:
        """Tells it of a trial that it did not suggest."""
        raise NotImplementedError(f"{type(self).__name__} has no add_evaluated_point().")

    def add_evaluated_trials(self, trials_or_analysis: Any, metric: Any) -> None:
        """Tells it of another run's trials: an ExperimentAnalysis, a trial, or a list of them."""
        trials = getattr(trials_or_analysis, "trials", trials_or_analysis)
        for trial in trials if isinstance(trials, Sequence) else [trials]:
            value = _value_in(trial.last_result, metric)
            if trial.status == "ERROR" or (trial.status == "TERMINATED" and value is not None):
                self.add_evaluated_point(trial.config, value, error=trial.status == "ERROR")

    def restore_from_dir(self, checkpoint_dir: "str | os.PathLike[str]") -> None:
        """Tells it of the trials in an earlier experiment's folder."""
        from stretto.tune.analysis import ExperimentAnalysis

        analysis = ExperimentAnalysis(checkpoint_dir)
        metric = self.metric or analysis.default_metric
        if not metric:
            raise ValueError("That run has no metric. Give the searcher one, as in metric='loss'.")
        self.add_evaluated_trials(analysis, metric)

    def save(self, checkpoint_path: str) -> None:
        """Writes its state to one file."""
        raise NotImplementedError(f"{type(self).__name__} has no save().")

    def restore(self, checkpoint_path: str) -> None:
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
