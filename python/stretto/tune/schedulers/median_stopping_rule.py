"""The median stopping rule."""

from stretto._shared import arguments as _arguments
from stretto.tune.schedulers._in_python import Median
from stretto.tune.schedulers.trial_scheduler import _NativeScheduler

__all__ = ["MedianStoppingRule"]


class MedianStoppingRule(_NativeScheduler):
    """Stops a trial whose best result is worse than the median of the others' running means.

    Args:
        time_attr: The reported value that measures how far a trial has come. All times here are in
            its units. `training_iteration` counts reports, and `time_total_s` seconds.
        metric: The name of the reported value that ranks trials, if the run has no metric.
        mode: `"min"` or `"max"`, if the run has no mode.
        grace_period: No trial is judged before this time.
        min_samples_required: How many other trials the median needs.
        min_time_slice: How long a trial runs before it may pause for others to catch up.
        hard_stop: If false, a trial that is behind pauses, and finishes last.
    """

    _algorithm = "median"

    @_arguments.spell_checked
    def __init__(
        self,
        time_attr: str = "time_total_s",
        metric: str | None = None,
        mode: str | None = None,
        grace_period: float = 60.0,
        min_samples_required: int = 3,
        min_time_slice: float = 0,
        hard_stop: bool = True,
    ) -> None:
        self._describe(locals())

    def _rule_in_python(self) -> Median | None:
        return Median(self._options) if self._options["hard_stop"] else None
