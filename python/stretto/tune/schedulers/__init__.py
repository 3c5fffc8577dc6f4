"""Schedulers: they decide which trials go on."""

import functools
from typing import Any

from stretto._shared import arguments as _arguments
from stretto.tune.schedulers.async_hyperband import ASHAScheduler, AsyncHyperBandScheduler
from stretto.tune.schedulers.auto import AutoScheduler
from stretto.tune.schedulers.hb_bohb import HyperBandForBOHB
from stretto.tune.schedulers.hyperband import HyperBandScheduler
from stretto.tune.schedulers.median_stopping_rule import MedianStoppingRule
from stretto.tune.schedulers.pbt import PopulationBasedTraining
from stretto.tune.schedulers.resource_changing_scheduler import ResourceChangingScheduler
from stretto.tune.schedulers.trial_scheduler import FIFOScheduler, TrialScheduler

__all__ = [
    "ASHAScheduler",
    "AsyncHyperBandScheduler",
    "AutoScheduler",
    "FIFOScheduler",
    "HyperBandForBOHB",
    "HyperBandScheduler",
    "MedianStoppingRule",
    "PopulationBasedTraining",
    "ResourceChangingScheduler",
    "TrialScheduler",
    "create_scheduler",
]

_BY_NAME: dict[str, Any] = {
    "auto": AutoScheduler,
    "fifo": FIFOScheduler,
    "asha": ASHAScheduler,
    "async_hyperband": ASHAScheduler,
    "asynchyperband": ASHAScheduler,
    "hyperband": HyperBandScheduler,
    "hb_bohb": HyperBandForBOHB,
    "median_stopping_rule": MedianStoppingRule,
    "medianstopping": MedianStoppingRule,
    "pbt": PopulationBasedTraining,
}


def create_scheduler(scheduler: str, **kwargs: Any) -> TrialScheduler:
    """The scheduler of that name, made with these arguments."""
    known: dict[str, Any] = {
        name: kind if kind is FIFOScheduler else functools.partial(kind, **kwargs)
        for name, kind in _BY_NAME.items()
    }
    made: TrialScheduler = _arguments.by_name("scheduler", scheduler, known)
    return made
