"""The scheduler to take unless there is a reason for another."""

from stretto._shared import arguments as _arguments
from stretto.tune.schedulers.trial_scheduler import _NativeScheduler

__all__ = ["AutoScheduler"]


class AutoScheduler(_NativeScheduler):
    """Forecasts how each trial will end, and gives each slot to what promises most for its cost.

    `scheduler="auto"` is one with the defaults. A trial that has to give way pauses if it can, and
    stops if not. No trial is judged before `grace_period`. Without `max_t`, trials must end by
    themselves or by `stop=`.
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
