"""Asynchronous successive halving."""

from stretto._shared import arguments as _arguments
from stretto.tune.schedulers._in_python import Halving
from stretto.tune.schedulers.trial_scheduler import _NativeScheduler

__all__ = ["ASHAScheduler", "AsyncHyperBandScheduler"]


class AsyncHyperBandScheduler(_NativeScheduler):
    """Stops trials that fall behind, by asynchronous successive halving (ASHA).

    Trials are compared at fixed times, which are called rungs. By default those are reports 1, 4,
    16 and 64, and the best quarter of the trials goes on at each. No trial waits for another.
    `ASHAScheduler` and `AsyncHyperBandScheduler` are two names for this class.

    Args:
        time_attr: The reported value that measures how far a trial has come. All times here are in
            its units. `training_iteration` counts reports, and `time_total_s` seconds.
        metric: The name of the reported value that ranks trials, if the run has no metric.
        mode: `"min"` or `"max"`, if the run has no mode.
        max_t: The most time that a trial gets.
        grace_period: The time of the first rung, which is a point at which trials are compared. No
            trial is stopped before it.
        reduction_factor: One trial in this many passes a rung, and each rung comes this many times
            later than the last.
        brackets: How many groups the trials are split into; each further group skips one more of
            the early rungs. More than 1 gives some slow starters a chance.
        stop_last_trials: Whether trials are stopped at `max_t`.
        promote: A trial that is behind pauses, and may be promoted later. It goes on if later
            trials leave it among the best at its rung.

    Examples:
        ```python
        from stretto import tune
        from stretto.tune.schedulers import ASHAScheduler

        def train(config):
            for epoch in range(1, 100):
                tune.report({"loss": config["x"] + 1 / epoch})

        scheduler = ASHAScheduler(max_t=27, grace_period=3, reduction_factor=3)
        config = tune.TuneConfig(metric="loss", mode="min", num_samples=10, scheduler=scheduler)
        results = tune.Tuner(train, param_space={"x": tune.uniform(0, 1)}, tune_config=config).fit()
        print(results.outcomes)
        ```
    """

    _algorithm = "asha"

    @_arguments.spell_checked
    def __init__(
        self,
        time_attr: str = "training_iteration",
        metric: str | None = None,
        mode: str | None = None,
        max_t: float = 100,
        grace_period: float = 1,
        reduction_factor: float = 4,
        brackets: int = 1,
        stop_last_trials: bool = True,
        *,
        promote: bool = False,
    ) -> None:
        self._describe(locals())

    def _rule_in_python(self) -> Halving | None:
        return None if self._options["promote"] else Halving(self._options)


ASHAScheduler = AsyncHyperBandScheduler
