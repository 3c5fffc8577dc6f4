"""The base of the schedulers."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from stretto import _core
from stretto._shared import arguments as _arguments
from stretto._shared.objects.opaque import encode_option

if TYPE_CHECKING:
    from stretto._api.results.trial import Trial

__all__ = ["FIFOScheduler", "TrialScheduler"]


class TrialScheduler:
    """The base of a scheduler of your own. As it stands, it lets every trial run to its end.

    Its methods are given a `tune_controller`, which has `get_trials()`, `get_live_trials()`,
    `get_trial(trial_id)`, `stop_trial(trial)` and `pause_trial(trial)`. A restore makes all the
    `on_` calls again, on the scheduler as it was before the run, and drops the answers.

    Examples:
        ```python
        from stretto import tune
        from stretto.tune.schedulers import TrialScheduler

        class StopDiverged(TrialScheduler):
            def on_trial_result(self, tune_controller, trial, result):
                return self.STOP if result["loss"] > 100 else self.CONTINUE

        def train(config):
            for epoch in range(10):
                tune.report({"loss": 10**epoch})

        tune.Tuner(train, tune_config=tune.TuneConfig(scheduler=StopDiverged())).fit()
        ```
    """

    CONTINUE = "CONTINUE"
    PAUSE = "PAUSE"
    STOP = "STOP"
    NOOP = "NOOP"

    _metric: str | None = None

    @property
    def metric(self) -> str | None:
        """The metric that ranks trials: its own, or else the run's once that has started."""
        return self._metric

    def set_search_properties(self, metric: str | None, mode: str | None, **spec: Any) -> bool:
        """Is called before the run, with its metric and mode.

        Args:
            metric: The run's metric.
            mode: The run's mode.
            **spec: Accept it, so that your method still works if arguments are added.

        Returns:
            False if they conflict with the scheduler's own.
        """
        if metric and self._metric and metric != self._metric:
            return False
        self._metric = metric or self._metric
        return True

    def on_trial_add(self, tune_controller: Any, trial: "Trial") -> None:
        """Is called for a new trial, and for one that is to run again after it failed or ended.

        Args:
            tune_controller: The run, as the class describes it.
            trial: The trial that this concerns.
        """

    def on_trial_result(self, tune_controller: Any, trial: "Trial", result: dict[str, Any]) -> str:
        """Decides what a trial does after a report that no stop rule has ended it at.

        Args:
            tune_controller: The run, as the class describes it.
            trial: The trial that this concerns.
            result: The metrics that it reported, with its `config`.

        Returns:
            `CONTINUE`, `PAUSE` or `STOP`, which are attributes of this class.
        """
        return self.CONTINUE

    def on_trial_complete(
        self, tune_controller: Any, trial: "Trial", result: dict[str, Any]
    ) -> None:
        """Is called when a trial has returned, or was stopped at a report.

        Args:
            tune_controller: The run, as the class describes it.
            trial: The trial that this concerns.
            result: Its last report.
        """

    def on_trial_error(self, tune_controller: Any, trial: "Trial") -> None:
        """Is called when a trial has failed.

        Args:
            tune_controller: The run, as the class describes it.
            trial: The trial that this concerns.
        """

    def on_trial_remove(self, tune_controller: Any, trial: "Trial") -> None:
        """Is called when a trial has ended in any other way, such as while it was paused.

        Args:
            tune_controller: The run, as the class describes it.
            trial: The trial that this concerns.
        """

    def choose_trial_to_run(self, tune_controller: Any) -> "Trial | None":
        """Chooses what runs next, when there is room for a trial.

        Args:
            tune_controller: The run, as the class describes it.

        Returns:
            A pending or paused trial. With `None`, only pending ones start.
        """
        trials: list[Trial] = tune_controller.get_live_trials()
        waiting = (t for status in ("PENDING", "PAUSED") for t in trials if t.status == status)
        return next(waiting, None)


class FIFOScheduler(TrialScheduler):
    """Lets every trial run to its end, which is what a run does if it is given no scheduler."""


class _NativeScheduler(TrialScheduler):
    """Names a native scheduler and holds its options. A run keeps no state in it."""

    # The class's arguments are the options of the native scheduler of this name.
    _algorithm = ""
    # These serve only when Python calls it, for a subclass or for another library's loop.
    _mode: str | None = None
    _rule: Any = None

    def _describe(self, arguments: Mapping[str, Any]) -> None:
        _arguments.objective(arguments["metric"], arguments["mode"])
        names = ("metric", "mode", *_core.scheduler_options(self._algorithm))
        self._metric, self._options = arguments["metric"], {name: arguments[name] for name in names}
        _core.check_scheduler(self._spec())

    def _spec(self) -> _core.Spec:
        return _core.Spec(self._algorithm, self._options, encode_option)

    def _rule_in_python(self) -> Any:
        """None if only the engine can run it."""
        return None

    def set_search_properties(self, metric: str | None, mode: str | None, **spec: Any) -> bool:
        own = self._options["metric"], self._options["mode"]
        self._metric, self._mode, self._rule = own[0] or metric, own[1] or mode, None
        return (metric or self._metric, mode or self._mode) == (self._metric, self._mode)

    def on_trial_result(self, tune_controller: Any, trial: Any, result: Any) -> str:
        name, mode = type(self).__name__, self._mode or self._options["mode"]
        self._rule = self._rule or self._rule_in_python()
        if self._rule is None:
            raise TypeError(
                f"{name} runs inside the engine, so Python cannot call it. Pass it as the run's "
                "scheduler, and put rules of your own in stop=."
            )
        if not mode:
            raise ValueError(f'{name} needs a metric and a mode, as in metric="loss", mode="min".')
        time, metric = result.get(self._options["time_attr"]), self._metric or "_metric"
        score = None
        if metric in result:
            score = math.nan if result[metric] is None else float(result[metric])
            score *= 1 if mode == "max" else -1
        stops = time is not None and self._rule.stops(trial.trial_id, time, score)
        return self.STOP if stops else self.CONTINUE
