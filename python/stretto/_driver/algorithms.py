"""Turns the user's searcher, scheduler and stop rules into native ones."""

from collections.abc import Iterator, Mapping
from typing import Any

from stretto import _arguments, _core
from stretto._objects.opaque import Codec, encode_option
from stretto.tune import schedulers, stopper
from stretto.tune.search import BasicVariantGenerator
from stretto.tune.search.sample import _drawn_seed

_SEARCHERS = {"random": BasicVariantGenerator, "variant_generator": BasicVariantGenerator}
_SCHEDULERS = {
    "fifo": schedulers.FIFOScheduler,
    "asha": schedulers.ASHAScheduler,
    "async_hyperband": schedulers.ASHAScheduler,
    "asynchyperband": schedulers.ASHAScheduler,
}


def _by_name(argument: str, given: Any, known: Mapping[str, type]) -> Any:
    if isinstance(given, type):
        raise TypeError(f"{argument} is the class {given.__name__}. Pass {given.__name__}().")
    if not isinstance(given, str):
        return given
    if given.lower() not in known:
        raise ValueError(f"There is no {argument} named {given!r}. Choose from {', '.join(known)}.")
    return known[given.lower()]()


def set_searcher(settings: _core.Settings, given: Any, codec: Codec) -> None:
    searcher = _by_name("search_alg", given, _SEARCHERS)
    _arguments.instance("search_alg", searcher, BasicVariantGenerator, "one of stretto.tune.search")
    settings.searcher = _core.Spec("variants", searcher._options, codec.encode)
    if searcher.max_concurrent:
        settings.max_concurrent = _arguments.whole("max_concurrent", searcher.max_concurrent)
    if searcher._random_state is not None:
        settings.search_seed = _drawn_seed(searcher._random_state)


def set_scheduler(settings: _core.Settings, given: Any) -> None:
    scheduler = _by_name("scheduler", given, _SCHEDULERS)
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


def _stoppers_in(stop: Any) -> Iterator[stopper.Stopper]:
    if isinstance(stop, list | tuple) or type(stop) is stopper.CombinedStopper:
        for member in getattr(stop, "_stoppers", stop):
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


def set_stop(settings: _core.Settings, stop: Any) -> list[stopper.Stopper]:
    """Returns the stoppers that only Python can evaluate."""
    rules, own = [], []
    if isinstance(stop, Mapping):
        for metric, limit in stop.items():
            rules.append(_core.Spec("threshold", {"metric": metric, "limit": limit}, encode_option))
        stop = []
    for member in _stoppers_in(stop):
        built_in = type(member).__module__ == stopper.__name__
        if built_in and isinstance(member, stopper._NativeStopper):
            rules.append(member._spec())
        elif built_in and isinstance(member, stopper.TimeoutStopper):
            settings.time_budget_s = min(member._seconds, settings.time_budget_s or member._seconds)
        else:
            own.append(member)
    settings.stop_rules = rules
    return own
