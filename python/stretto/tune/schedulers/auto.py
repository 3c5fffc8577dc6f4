"""The scheduler to take unless there is a reason for another."""

from stretto._shared import arguments as _arguments
from stretto.tune.schedulers.trial_scheduler import _NativeScheduler

__all__ = ["AutoScheduler"]


class AutoScheduler(_NativeScheduler):
    """Forecasts how each trial will end, and trains those that promise most for their cost.

    `scheduler="auto"` is the same with the defaults, and is the one to take unless you have a
    reason for another. A trial that has to give way pauses if it can, and stops if not.

    Args:
        time_attr: The reported value that measures how far a trial has come. All times here are in
            its units. `training_iteration` counts reports, and `time_total_s` seconds.
        metric: The name of the reported value that ranks trials, if the run has no metric.
        mode: `"min"` or `"max"`, if the run has no mode.
        max_t: The most time that a trial gets. Without it, trials must end by themselves or by a
            stop rule.
        grace_period: No trial is judged before this time.
    """

    _algorithm = "auto"

    @_arguments.spell_checked
    def __init__(
        self,
        *,
        time_attr: str = "training_iteration",
        metric: str | None = None,
        mode: str | None = None,
        max_t: float | None = None,
        grace_period: float = 1,
    ) -> None:
        self._describe(locals())
