"""The median stopping rule."""

from stretto._shared import arguments as _arguments
from stretto.tune.schedulers._in_python import Median
from stretto.tune.schedulers.trial_scheduler import _NativeScheduler

__all__ = ["MedianStoppingRule"]


class MedianStoppingRule(_NativeScheduler):
    """Stops a trial whose best result is worse than the median of the others' running means.

    With `hard_stop=False` it is paused instead, and finishes when there is nothing else to run.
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
