"""Schedulers, which stop or pause poor trials. Pass one as `TuneConfig(scheduler=...)`.

A scheduler measures "time" by the reported value that `time_attr` names. With `training_iteration`,
a time of 9 is a trial's ninth report.
"""

from typing import Any

from stretto import _core
from stretto._shared import arguments as _arguments
from stretto._shared import ray_names as _ray_names
from stretto.tune.schedulers.async_hyperband import ASHAScheduler, AsyncHyperBandScheduler
from stretto.tune.schedulers.auto import AutoScheduler
from stretto.tune.schedulers.hb_bohb import HyperBandForBOHB
from stretto.tune.schedulers.hyperband import HyperBandScheduler
from stretto.tune.schedulers.median_stopping_rule import MedianStoppingRule
from stretto.tune.schedulers.pb2 import PB2
from stretto.tune.schedulers.pbt import PopulationBasedTraining
from stretto.tune.schedulers.percentile import PercentileRule
from stretto.tune.schedulers.resource_changing_scheduler import ResourceChangingScheduler
from stretto.tune.schedulers.trial_scheduler import FIFOScheduler, TrialScheduler

__all__ = [
    "PB2",
    "ASHAScheduler",
    "AsyncHyperBandScheduler",
    "AutoScheduler",
    "FIFOScheduler",
    "HyperBandForBOHB",
    "HyperBandScheduler",
    "MedianStoppingRule",
    "PercentileRule",
    "PopulationBasedTraining",
    "ResourceChangingScheduler",
    "TrialScheduler",
    "create_scheduler",
]
_ray_names.complete(globals())


def create_scheduler(scheduler: str, **kwargs: Any) -> TrialScheduler:
    """Returns the scheduler of a name.

    Args:
        scheduler: The name, such as `"asha"` or `"median"`.
        **kwargs: The arguments of that scheduler's class. One that it does not take gives a
            warning.
    """
    name = _core.parse_scheduler(scheduler).name
    kind = FIFOScheduler if name == "fifo" else _arguments.class_for(name, TrialScheduler)
    made: TrialScheduler = _arguments.made_with_known(kind, kwargs)
    return made
