"""The percentile rule."""

from stretto._shared import arguments as _arguments
from stretto.tune.schedulers.trial_scheduler import _NativeScheduler

__all__ = ["PercentileRule"]


class PercentileRule(_NativeScheduler):
    """Stops a trial whose best result is not among the best `percentile` percent of what the
    completed trials had at the same time."""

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
