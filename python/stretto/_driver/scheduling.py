"""Turns the user's scheduler into a native one."""

from typing import Any

from stretto import _arguments, _core
from stretto._objects.opaque import encode_option
from stretto.tune import schedulers

_SCHEDULERS = {
    "fifo": schedulers.FIFOScheduler,
    "asha": schedulers.ASHAScheduler,
    "async_hyperband": schedulers.ASHAScheduler,
    "asynchyperband": schedulers.ASHAScheduler,
}


def set_scheduler(settings: _core.Settings, given: Any) -> None:
    scheduler = _arguments.by_name("scheduler", given, _SCHEDULERS)
    if getattr(scheduler, "_spec", None) is None or hasattr(scheduler, "on_trial_result"):
        raise TypeError(
            f"scheduler must be one of stretto.tune.schedulers, not a {type(scheduler).__name__}."
        )
    settings.scheduler = scheduler._spec


def set_max_t(settings: _core.Settings, max_t: float) -> None:
    options = settings.scheduler.options or {}
    if "max_t" not in options:
        raise ValueError("max_t belongs to a scheduler such as ASHA, and this run has none.")
    options["max_t"] = _arguments.number("max_t", max_t)
    settings.scheduler = _core.Spec(settings.scheduler.name, options, encode_option)
