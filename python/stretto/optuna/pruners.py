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
    """Subclass it, and define `prune`."""

    # The scheduler's name and options.
    _scheduler: tuple[str, dict[str, Any]] = ("fifo", {})

    def prune(self, study: Any, trial: Any) -> bool:
        """Whether to give the trial up. It is called in the trial's process."""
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
    def __init__(self) -> None:
        super().__init__("fifo")


class PercentilePruner(_Scheduled):
    """Prunes a trial whose best value is not among the best `percentile` percent of what the
    completed trials had at the same step."""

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
    """Stretto's ASHA. A `min_resource` of "auto" is 1."""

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
    """Stretto's ASHA, with a bracket for each rung up to `max_resource`; with "auto", three."""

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
    """Prunes a trial whose latest value is NaN, below `lower` or above `upper`."""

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
    """Asks the other pruner only once the last `patience` + 1 values are all worse than an earlier
    one by more than `min_delta`. Without one, it then prunes."""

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
