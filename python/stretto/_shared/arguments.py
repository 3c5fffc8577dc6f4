"""Checks of users' arguments, with messages that say what to write instead."""

import datetime
import functools
import inspect
import numbers
import operator
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, TypeVar, cast

from stretto import _core
from stretto._shared import as_ray

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Arguments that are often given to the wrong one of Tuner and its config classes, beside the
# settings.
_HOMES = {
    "TuneConfig": "reuse_actors",
    "RunConfig": "stop callbacks verbose checkpoint_config failure_config",
    "FailureConfig": "",
    "CheckpointConfig": "checkpoint_at_end checkpoint_frequency",
    "tune.with_resources": "resources_per_trial resources",
}
_HINTS = {
    ("Tuner", "config"): "Did you mean 'param_space'?",
    (
        "run",
        "queue_trials",
    ): "Leave it out: trials always queue, and wait for a cluster that can grow.",
}
# Other tuners' words, whose nearest spelling here means something else.
_SYNONYMS = {
    "n_trials": "num_samples",
    "num_trials": "num_samples",
    "max_trials": "num_samples",
    "max_evals": "num_samples",
    "n_iter": "num_samples",
    "n_jobs": "max_concurrent_trials",
    "direction": "mode",
    "timeout": "time_budget_s",
    "sampler": "search_alg",
    "pruner": "scheduler",
}


def unknown_argument(owner: str, name: str, known: Collection[str]) -> TypeError:
    meant = _SYNONYMS.get(name, name)
    homes = [home for home, names in _HOMES.items() if name in names.split()]
    homes += [setting.home for setting in _core.Setting.all() if setting.id == name]
    if homes and owner in (*_HOMES, "Tuner"):
        hint = f"It belongs in {homes[0]}(...)."
    elif (owner, name) in _HINTS:
        hint = _HINTS[owner, name]
    elif nearest := _core.nearest(meant if meant in known else name, list(known)):
        hint = f"Did you mean '{nearest}'?"
    else:
        hint = "It takes none."
    return TypeError(f"{owner} has no argument '{name}'. {hint}")


def spell_checked(function: _Function) -> _Function:
    """Makes a misspelt keyword suggest the right one."""
    code = function.__code__
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    known = [name for name in names if name not in ("self", "cls")]
    owner = function.__qualname__.removesuffix(".__init__")

    @functools.wraps(function)
    def checked(*args: Any, **kwargs: Any) -> Any:
        for name in kwargs:
            if name not in known:
                raise unknown_argument(owner, name, known)
        return function(*args, **kwargs)

    return cast(_Function, checked)


def refuse_ray_modules(name: str, modules: Iterable[str]) -> None:
    """A script may have a second import from Ray, whose objects would do nothing here."""
    for module in () if as_ray.is_on() else sorted(modules):
        if module.split(".")[:2] in (
            ["ray", "tune"],
            ["ray", "train"],
            ["ray", "air"],
            ["ray", "data"],
        ):
            raise TypeError(
                f"{name} uses {module}, which is Ray's. Change the script's remaining imports from "
                "ray.tune, ray.train and the like to stretto.tune, stretto.train and so on, or "
                "leave all as they are and run `python -m stretto script.py`."
            )


def refuse_ray_object(name: str, value: object) -> None:
    kind = value if isinstance(value, type) else type(value)
    refuse_ray_modules(name, (str(base.__module__) for base in kind.__mro__))


def _wrong_type(name: str, wanted: str, value: object) -> TypeError:
    refuse_ray_object(name, value)
    return TypeError(f"{name} must be {wanted}, not {type(value).__name__} ({value!r:.60}).")


def instance(name: str, value: Any, kind: type | tuple[type, ...], wanted: str) -> None:
    """Refuses a value that is neither None nor of that kind."""
    if value is not None and not isinstance(value, kind):
        raise _wrong_type(name, wanted, value)


def number(name: str, value: Any) -> float:
    if not isinstance(value, numbers.Real):
        raise _wrong_type(name, "a number", value)
    return float(value)


def whole(name: str, value: Any) -> int:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    try:
        result = operator.index(value)
    except TypeError:
        raise _wrong_type(name, "a whole number", value) from None
    return max(min(result, 2**63 - 1), -(2**63))


def at_least(least: int, name: str, value: Any) -> int:
    if (number := whole(name, value)) < least:
        raise ValueError(f"{name} must be at least {least}, not {number}.")
    return number


def seconds(name: str, value: Any) -> float:
    return value.total_seconds() if isinstance(value, datetime.timedelta) else number(name, value)


def listed(one_or_several: Any) -> list[Any]:
    return list(one_or_several) if isinstance(one_or_several, list | tuple) else [one_or_several]


def objective(metric: str | None, mode: str | None) -> _core.Objective:
    instance("metric", metric, str, "a string")
    instance("mode", mode, str, '"min" or "max"')
    return _core.Objective(metric or "", mode or "")


def refuse_class(argument: str, given: Any) -> None:
    """For a searcher or a scheduler."""
    refuse_ray_object(argument, given)
    if isinstance(given, type):
        raise TypeError(f"{argument} is the class {given.__name__}. Pass {given.__name__}().")


def class_for(algorithm: str, base: type) -> Any:
    """The subclass that stands for the native searcher or scheduler of that name, or None."""
    if vars(base).get("_algorithm") == algorithm:
        return base
    subclasses: list[type] = base.__subclasses__()
    return next(filter(None, (class_for(algorithm, it) for it in subclasses)), None)


def made_with_known(kind: Any, arguments: Mapping[str, Any]) -> Any:
    """Callers of Ray's factories pass one set of arguments, whichever class they name."""
    taken = inspect.signature(kind).parameters
    if unused := sorted(arguments.keys() - {*taken, "metric", "mode"}):
        warnings.warn(f"{kind.__name__} does not take {', '.join(unused)}.", stacklevel=3)
    return kind(**{name: value for name, value in arguments.items() if name in taken})
