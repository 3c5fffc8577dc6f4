"""Turns the user's scheduler into a native one, where there is one."""

import contextlib
from collections.abc import Callable
from typing import Any

from stretto import _core
from stretto._api.trainable import Bound, overrides
from stretto._shared import arguments as _arguments
from stretto._shared.objects.opaque import Codec, encode_option
from stretto.tune import schedulers
from stretto.tune._driver.space import to_space
from stretto.tune.schedulers.trial_scheduler import _NativeScheduler

_HOOKS = [name for name in vars(schedulers.TrialScheduler) if name.startswith(("on_", "choose_"))]


def _own_hooks(scheduler: Any, base: type) -> list[str]:
    bound = {name: getattr(scheduler, name) for name in _HOOKS}
    return [n for n in _HOOKS if getattr(bound[n], "__func__", None) is not getattr(base, n)]


def set_scheduler(settings: _core.Settings, scheduler: Any, codec: Codec) -> Any:
    """Returns the scheduler if a part of it runs in Python, else None."""
    settings.mutations = to_space({}, codec)
    if isinstance(scheduler, str):
        settings.scheduler = _core.parse_scheduler(scheduler)
        settings.default_mutations()
        return None
    _arguments.refuse_class("scheduler", scheduler)
    _arguments.instance(
        "scheduler", scheduler, schedulers.TrialScheduler, "one of stretto.tune.schedulers"
    )
    if not isinstance(scheduler, _NativeScheduler):
        in_python = bool(_own_hooks(scheduler, schedulers.TrialScheduler))
        name = _core.FRONTEND_ALGORITHM if in_python else "fifo"
        settings.scheduler = _core.Spec(name, {}, encode_option)
        return scheduler if in_python else None
    hooks = _own_hooks(scheduler, _NativeScheduler)
    if hooks and scheduler._rule_in_python():
        objective = {name: scheduler._options[name] for name in ("metric", "mode")}
        settings.scheduler = _core.Spec(_core.FRONTEND_ALGORITHM, objective, encode_option)
        return scheduler
    if hooks:
        raise TypeError(
            f"{type(scheduler).__name__} extends a scheduler that runs inside the engine, which "
            f"would never call its {hooks[0]}. Subclass FIFOScheduler, or use stop= or a Callback."
        )
    settings.scheduler = scheduler._spec()
    if not isinstance(scheduler, schedulers.PopulationBasedTraining):
        return None
    settings.mutations = to_space(scheduler._mutations, codec)
    settings.space = settings.space.with_mutated_parameters(settings.mutations)
    return scheduler if scheduler._explore else None


def check_trainable(settings: _core.Settings, trainable: Bound) -> None:
    """A function can be judged only once it has reported, which the engine does."""
    if not settings.clones or not trainable.is_class:
        return
    for method in ("save_checkpoint", "load_checkpoint"):
        if not overrides(trainable.target, method):
            raise ValueError(
                "PopulationBasedTraining hands checkpoints from trial to trial, so it needs "
                f"{trainable.__name__}.{method}()."
            )


def explore_hook(scheduler: Any, *, seeded: bool) -> Callable[[Any, int], Any] | None:
    if not isinstance(scheduler, schedulers.PopulationBasedTraining):
        return None
    from stretto.tune._driver.sample_from import global_generators_seeded

    def explore(config: dict[str, Any], seed: int) -> dict[str, Any]:
        assert scheduler._explore is not None
        with global_generators_seeded(seed) if seeded else contextlib.nullcontext():
            changed = scheduler._explore(config)
        if not isinstance(changed, dict):
            raise TypeError(f"custom_explore_fn must return the config, not {changed!r:.60}.")
        return changed

    return explore
