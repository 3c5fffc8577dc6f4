"""Asynchronous successive halving."""

from stretto._shared import arguments as _arguments
from stretto.tune.schedulers._in_python import Halving
from stretto.tune.schedulers.trial_scheduler import _NativeScheduler

__all__ = ["ASHAScheduler", "AsyncHyperBandScheduler"]


class AsyncHyperBandScheduler(_NativeScheduler):
    """Stops a trial that is behind the others at `grace_period * reduction_factor**k`.

    With `promote=True` such a trial is paused instead, and resumes from its checkpoint if it comes
    to be among the best at its rung.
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
