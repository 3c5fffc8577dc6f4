"""Optuna's pruners. Those that compare trials name a scheduler of Stretto's."""

import math
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

from stretto import _core
from stretto._api.asking.trial import Trial

__all__ = [
    "BasePruner",
    "HyperbandPruner",
    "MedianPruner",
    "NopPruner",
    "PatientPruner",
    "PercentilePruner",
    "SuccessiveHalvingPruner",
    "ThresholdPruner",
]

# No trial gets that far, so a study needs to name no limit.
_MOST_STEPS = 1e12


class BasePruner:
    """The base of a pruner of your own. Write `prune`."""

    # The scheduler's name and options.
    _scheduler: tuple[str, dict[str, Any]] = ("fifo", {})

    def prune(self, study: Any, trial: Any) -> bool:
        """Returns whether to give a trial up. It is called in the trial's process.

        Args:
            study: The study.
            trial: The trial, with its `intermediate_values`.
        """
        raise NotImplementedError(f"{type(self).__name__} must define prune(study, trial).")

    def _prunes(self, trial: Trial, advice: Sequence[bool]) -> bool:
        return self.prune(trial.study, trial)


class _Scheduled(BasePruner):
    """Takes a scheduler's word, and holds to it if the objective asks only later."""

    def __init__(self, scheduler: str, /, **options: Any) -> None:
        self._scheduler = (
            scheduler,
            options if scheduler == "fifo" else {"time_attr": "step", **options},
        )

    def prune(self, study: Any, trial: Any) -> bool:
        return self._heeds(trial._advice)

    def _heeds(self, advice: Sequence[bool]) -> bool:
        return any(advice)

    def _prunes(self, trial: Trial, advice: Sequence[bool]) -> bool:
        is_ours = type(self).prune is _Scheduled.prune
        return self._heeds(advice) if is_ours else self.prune(trial.study, trial)


def _named(scheduler: str) -> BasePruner:
    spec = _core.parse_scheduler(scheduler)
    pruner = _Scheduled(spec.name, **spec.options)
    # Steps may count from 0, and a scheduler such as "auto" needs the work that has been done.
    pruner._scheduler = (spec.name, spec.options)
    return pruner


class NopPruner(_Scheduled):
    """Prunes no trial."""

    def __init__(self) -> None:
        super().__init__("fifo")


class PercentilePruner(_Scheduled):
    """Prunes a trial whose best value is worse than most completed trials had at the same step.

    Args:
        percentile: A trial goes on while it is among the best this many percent.
        n_startup_trials: No trial is pruned until this many have completed.
        n_warmup_steps: No trial is pruned before this step.
        interval_steps: The steps between a trial's checks.
        n_min_trials: How many trials must have a value at a step for it to be checked.
    """

    def __init__(
        self,
        percentile: float,
        n_startup_trials: int = 5,
        n_warmup_steps: int = 0,
        interval_steps: int = 1,
        *,
        n_min_trials: int = 1,
    ) -> None:
        super().__init__(
            "percentile",
            percentile=percentile,
            startup_trials=n_startup_trials,
            grace_period=n_warmup_steps,
            interval=interval_steps,
            min_samples_required=n_min_trials,
        )

    def _heeds(self, advice: Sequence[bool]) -> bool:
        return bool(advice) and advice[-1]


class MedianPruner(PercentilePruner):
    """Prunes a trial whose best value is worse than the completed trials' median at the same step.

    Args:
        n_startup_trials: No trial is pruned until this many have completed.
        n_warmup_steps: No trial is pruned before this step.
        interval_steps: The steps between a trial's checks.
        n_min_trials: How many trials must have a value at a step for it to be checked.
    """

    def __init__(
        self,
        n_startup_trials: int = 5,
        n_warmup_steps: int = 0,
        interval_steps: int = 1,
        *,
        n_min_trials: int = 1,
    ) -> None:
        super().__init__(
            50, n_startup_trials, n_warmup_steps, interval_steps, n_min_trials=n_min_trials
        )


class SuccessiveHalvingPruner(_Scheduled):
    """Prunes trials that are behind at certain steps, as `ASHAScheduler` does.

    Args:
        min_resource: The step of the first check. `"auto"` means 1.
        reduction_factor: One trial in this many passes each check, and each check's step is this
            many times the last one's.
        min_early_stopping_rate: How many of the first checks are skipped.
        bootstrap_count: It has no effect, and gives a warning if it is set.
    """

    def __init__(
        self,
        min_resource: int | str = "auto",
        reduction_factor: int = 4,
        min_early_stopping_rate: int = 0,
        bootstrap_count: int = 0,
    ) -> None:
        if bootstrap_count:
            warnings.warn("Stretto's ASHA does not use bootstrap_count.", stacklevel=2)
        least = 1 if min_resource == "auto" else int(min_resource)
        super().__init__(
            "asha",
            grace_period=least * reduction_factor**min_early_stopping_rate,
            reduction_factor=reduction_factor,
            max_t=_MOST_STEPS,
            stop_last_trials=False,
        )


class HyperbandPruner(SuccessiveHalvingPruner):
    """A `SuccessiveHalvingPruner` that lets some trials skip the first checks, for slow starters.

    Args:
        min_resource: The step of the first check.
        max_resource: The most steps that a trial takes, which is the latest that its first check
            can come. With `"auto"`, a trial skips at most two checks.
        reduction_factor: One trial in this many passes each check, and each check's step is this
            many times the last one's.
        bootstrap_count: It has no effect, and gives a warning if it is set.
    """

    def __init__(
        self,
        min_resource: int = 1,
        max_resource: int | str = "auto",
        reduction_factor: int = 3,
        bootstrap_count: int = 0,
    ) -> None:
        super().__init__(min_resource, reduction_factor, 0, bootstrap_count)
        span = reduction_factor**2 if max_resource == "auto" else int(max_resource) / min_resource
        self._scheduler[1]["brackets"] = 1 + int(math.log(span, reduction_factor) + 1e-9)


class ThresholdPruner(BasePruner):
    """Prunes a trial whose latest value is NaN, or lies outside given bounds.

    Args:
        lower: A value below this prunes the trial.
        upper: A value above this prunes the trial.
        n_warmup_steps: No trial is pruned before this step.
        interval_steps: The steps between a trial's checks.
    """

    def __init__(
        self,
        lower: float | None = None,
        upper: float | None = None,
        n_warmup_steps: int = 0,
        interval_steps: int = 1,
    ) -> None:
        if lower is None and upper is None:
            raise TypeError("ThresholdPruner needs lower, upper or both.")
        self._range = (-math.inf if lower is None else lower, math.inf if upper is None else upper)
        self._warmup, self._interval = n_warmup_steps, interval_steps

    def prune(self, study: Any, trial: Any) -> bool:
        *_, before, last = [-math.inf, -math.inf, *sorted(trial.intermediate_values)]
        interval_start = last - (last - self._warmup) % self._interval
        if last < self._warmup or before >= interval_start:
            return False
        return not self._range[0] <= trial.intermediate_values[last] <= self._range[1]


class PatientPruner(BasePruner):
    """Lets a trial be pruned only once it has stopped improving.

    Args:
        wrapped_pruner: The pruner that is asked then. With `None`, the trial is pruned then.
        patience: A trial has stopped improving when its last `patience + 1` values are all worse
            than an earlier one.
        min_delta: By more than how much they must be worse.
    """

    def __init__(
        self, wrapped_pruner: BasePruner | None, patience: int, min_delta: float = 0
    ) -> None:
        self._inner, self._patience, self._delta = wrapped_pruner, patience, min_delta
        self._scheduler = (wrapped_pruner or self)._scheduler

    def prune(self, study: Any, trial: Any) -> bool:
        sign = 1 if study.direction.name == "MINIMIZE" else -1
        losses = [sign * value for _, value in sorted(trial.intermediate_values.items())]
        earlier, recent = (
            min((it for it in part if not math.isnan(it)), default=math.nan)
            for part in (losses[: -self._patience - 1], losses[-self._patience - 1 :])
        )
        return earlier + self._delta < recent and (
            not self._inner or self._inner.prune(study, trial)
        )


def __getattr__(name: str) -> NoReturn:
    raise AttributeError(f"Stretto has no {name}. Its pruners are {', '.join(__all__[1:])}.")
