"""The percentile rule."""

from stretto._shared import arguments as _arguments
from stretto.tune.schedulers.trial_scheduler import _NativeScheduler

__all__ = ["PercentileRule"]


class PercentileRule(_NativeScheduler):
    """Stops a trial whose best result is worse than most completed trials had at the same time.

    Args:
        time_attr: The reported value that measures how far a trial has come. All times here are in
            its units. `training_iteration` counts reports, and `time_total_s` seconds.
        metric: The name of the reported value that ranks trials, if the run has no metric.
        mode: `"min"` or `"max"`, if the run has no mode.
        percentile: A trial goes on while it is among the best this many percent.
        startup_trials: No trial is stopped until this many have completed.
        grace_period: No trial is judged before this time.
        interval: The time between a trial's comparisons.
        min_samples_required: How many trials must have a value at that time.
    """

    _algorithm = "percentile"

    @_arguments.spell_checked
    def __init__(
        self,
        *,
        time_attr: str = "training_iteration",
        metric: str | None = None,
        mode: str | None = None,
        percentile: float = 50,
        startup_trials: int = 5,
        grace_period: float = 0,
        interval: float = 1,
        min_samples_required: int = 1,
    ) -> None:
        self._describe(locals())
