"""Turns the user's stop rules into native ones, where there are such."""

from collections.abc import Iterator, Mapping
from typing import Any

from stretto import _core
from stretto._api.settings import STORED
from stretto._shared import arguments as _arguments
from stretto._shared.objects.opaque import encode_option
from stretto.tune import stopper


def _stoppers_in(stop: Any) -> Iterator[stopper.Stopper]:
    _arguments.refuse_ray_object("stop", stop)
    if type(stop) is stopper.CombinedStopper:
        yield from _stoppers_in(stop._stoppers)
    elif isinstance(stop, list | tuple):
        for member in stop:
            yield from _stoppers_in(member)
    elif isinstance(stop, stopper.Stopper):
        yield stop
    elif callable(stop) and not isinstance(stop, type):
        yield stopper.FunctionStopper(stop)
    else:
        raise TypeError(
            'stop must be a dict such as {"training_iteration": 10}, a function of trial_id and '
            f"result, or a Stopper instance, not {stop!r:.60}."
        )


def set_stop(settings: _core.Settings, stop: Any, *, has_new_budget: bool) -> list[stopper.Stopper]:
    """Returns the stoppers that only Python can evaluate.

    A timeout replaces a restored run's time budget, but gives way to a shorter one that is new too.
    """
    rules, own, timeouts = [], [], []
    if isinstance(stop, Mapping):
        for metric, limit in stop.items():
            rules.append(_core.Spec("threshold", {"metric": metric, "limit": limit}, encode_option))
        stop = []
    for member in _stoppers_in(stop):
        built_in = type(member).__module__ == stopper.__name__
        if built_in and isinstance(member, stopper._NativeStopper):
            rules.append(member._spec())
        elif built_in and isinstance(member, stopper.TimeoutStopper):
            timeouts.append(member._seconds)
        else:
            own.append(member)
    if timeouts:
        budget = STORED["time_budget_s"]
        if has_new_budget:
            timeouts.append(budget.get(settings))
        budget.set(settings, min(timeouts))
    settings.stop_rules = rules
    return own
