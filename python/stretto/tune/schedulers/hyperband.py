"""Hyperband."""

from stretto._shared import arguments as _arguments
from stretto.tune.schedulers.trial_scheduler import _NativeScheduler

__all__ = ["HyperBandScheduler"]


class HyperBandScheduler(_NativeScheduler):
    """Hyperband: compares groups of trials at fixed times, and lets the best of each group go on.

    A group is called a bracket, and such a time a rung. The brackets run in turn, from one that
    stops no trial to one that stops most. A trial pauses at a rung only for as long as results to
    come could change its fate.

    Args:
        time_attr: The reported value that measures how far a trial has come. All times here are in
            its units. `training_iteration` counts reports, and `time_total_s` seconds.
        metric: The name of the reported value that ranks trials, if the run has no metric.
        mode: `"min"` or `"max"`, if the run has no mode.
        max_t: The most time that a trial gets.
        reduction_factor: One trial in this many passes a rung, which is a point at which trials are
            compared.
        stop_last_trials: Whether trials are stopped at `max_t`.
    """

    _algorithm = "hyperband"

    @_arguments.spell_checked
    def __init__(
        self,
        time_attr: str = "training_iteration",
        metric: str | None = None,
        mode: str | None = None,
        max_t: float = 81,
        reduction_factor: float = 3,
        stop_last_trials: bool = True,
    ) -> None:
        self._describe(locals())
