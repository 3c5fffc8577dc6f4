"""Hyperband."""

from stretto._shared import arguments as _arguments
from stretto.tune.schedulers.trial_scheduler import _NativeScheduler

__all__ = ["HyperBandScheduler"]


class HyperBandScheduler(_NativeScheduler):
    """Runs brackets of successive halving, from the one that stops no trial to the one that stops
    most. A trial pauses at a rung only for as long as results to come could change its fate.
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
