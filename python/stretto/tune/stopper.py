"""Rules that end a trial, or the whole run."""

import datetime
import time
from collections.abc import Callable
from typing import Any

from stretto import _core
from stretto._shared import arguments as _arguments
from stretto._shared import ray_names as _ray_names
from stretto._shared.objects.opaque import encode_metric, encode_option

__all__ = [
    "CombinedStopper",
    "ExperimentPlateauStopper",
    "FunctionStopper",
    "MaximumIterationStopper",
    "NoopStopper",
    "Stopper",
    "TimeoutStopper",
    "TrialPlateauStopper",
]
_ray_names.complete(globals())


class Stopper:
    """The base of a rule that ends trials, or the whole run. Pass one as `RunConfig(stop=...)`.

    It runs in the driver, which is the process that called `fit`, and sees every report.

    Examples:
        ```python
        from stretto import tune

        class GoodEnough(tune.Stopper):
            def __call__(self, trial_id, result):
                return result["loss"] < 0.3

        def train(config):
            for epoch in range(1, 100):
                tune.report({"loss": 1 / epoch})

        tune.Tuner(train, run_config=tune.RunConfig(stop=GoodEnough())).fit()
        ```
    """

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        """Returns whether a trial ends with this report.

        Args:
            trial_id: The id of the trial.
            result: The metrics that it reported, with its `config`.
        """
        raise NotImplementedError(f"{type(self).__name__} must define __call__(trial_id, result).")

    def stop_all(self) -> bool:
        """Returns whether the run ends. It is asked after each report, and in between."""
        return False


class NoopStopper(Stopper):
    """Stops nothing."""

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return False


class FunctionStopper(Stopper):
    """Ends a trial when a function says so.

    Args:
        function: It is called with a trial's id and each of its reports, and returns true to stop.
    """

    def __init__(self, function: Callable[[str, dict[str, Any]], bool]) -> None:
        self._function = function

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return self._function(trial_id, result)


class CombinedStopper(Stopper):
    """Stops when any of several stoppers does.

    Args:
        *stoppers: The stoppers. Each of them sees every report.
    """

    def __init__(self, *stoppers: Stopper) -> None:
        self._stoppers = stoppers

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        # Each sees every result, since it may keep count.
        answers = [stopper(trial_id, result) for stopper in self._stoppers]
        return any(answers)

    def stop_all(self) -> bool:
        return any(stopper.stop_all() for stopper in self._stoppers)


class TimeoutStopper(NoopStopper):
    """Ends the whole run after some time, as `TuneConfig(time_budget_s=...)` does.

    Args:
        timeout: The seconds that the run may take.
    """

    def __init__(self, timeout: float | datetime.timedelta) -> None:
        self._seconds = _arguments.seconds("timeout", timeout)
        self._first_asked: float | None = None

    def stop_all(self) -> bool:
        self._first_asked = self._first_asked or time.monotonic()
        return time.monotonic() - self._first_asked >= self._seconds


class _NativeStopper(Stopper):
    """A run evaluates these without Python. The methods serve code that calls one itself."""

    def __init__(self, name: str, **options: Any) -> None:
        self._description = (name, options)
        self._rule = _core.StopRule.make(self._spec())
        # Each trial's number, and how many results it has had.
        self._seen: dict[str, list[int]] = {}

    def _spec(self) -> _core.Spec:
        return _core.Spec(*self._description, encode_option)

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        seen = self._seen.setdefault(trial_id, [len(self._seen), 0])
        seen[1] += 1
        metrics = {name: value for name, value in result.items() if name != "config"}
        return self._rule.should_stop(seen[0], seen[1], metrics, encode_metric)

    def stop_all(self) -> bool:
        return self._rule.stops_run()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_rule"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._rule = _core.StopRule.make(self._spec())


class MaximumIterationStopper(_NativeStopper):
    """Ends each trial after a number of reports.

    Args:
        max_iter: The number of reports.
    """

    def __init__(self, max_iter: int) -> None:
        super().__init__("max_reports", max_iter=max_iter)


class TrialPlateauStopper(_NativeStopper):
    """Ends a trial whose metric has stopped changing.

    Args:
        metric: The name of the reported value to watch.
        std: The trial ends when the standard deviation of its latest values is below this.
        num_results: How many of the latest values count.
        grace_period: No trial is ended before it has made this many reports.
        metric_threshold: If given, only a trial whose value is at least this good is ended.
        mode: `"min"` or `"max"`, for whether less or more is better. `metric_threshold` needs it.
    """

    @_arguments.spell_checked
    def __init__(
        self,
        metric: str,
        std: float = 0.01,
        num_results: int = 4,
        grace_period: int = 4,
        metric_threshold: float | None = None,
        mode: str | None = None,
    ) -> None:
        super().__init__(
            "trial_plateau",
            metric=metric,
            std=std,
            num_results=num_results,
            grace_period=grace_period,
            metric_threshold=metric_threshold,
            mode=mode,
        )


class ExperimentPlateauStopper(_NativeStopper):
    """Ends the whole run once its best values are nearly equal.

    Args:
        metric: The name of the reported value to watch.
        std: They count as nearly equal when their standard deviation is at most this.
        top: How many of the best reported values count.
        mode: `"min"` or `"max"`, for whether less or more is better.
        patience: For how many reports in a row they must be nearly equal.
    """

    @_arguments.spell_checked
    def __init__(
        self, metric: str, std: float = 0.001, top: int = 10, mode: str = "min", patience: int = 0
    ) -> None:
        super().__init__(
            "run_plateau", metric=metric, std=std, top=top, mode=mode, patience=patience
        )
