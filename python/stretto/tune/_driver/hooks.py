"""What the controller calls back into; see src/bindings/controller.cpp."""

import functools
from collections.abc import Callable
from typing import Any

from stretto import _core
from stretto._api.resources import to_request
from stretto._api.results.trial import TrialDraft
from stretto._shared.objects import stored_pickles
from stretto.tune._driver.allocation import Allocator
from stretto.tune._driver.display import Display
from stretto.tune._driver.interrupts import Interrupts
from stretto.tune._driver.own_scheduler import OwnScheduler
from stretto.tune._driver.plan import Plan
from stretto.tune._driver.scheduling import explore_hook


class Hooks:
    """A hook that the run does not need is None, so that the controller never takes the GIL."""

    def __init__(self, plan: Plan, display: Display, interrupts: Interrupts) -> None:
        preferences = plan.preferences
        self._plan = plan
        self._interrupts = interrupts
        self.encode = plan.codec.encode
        self.decode = plan.codec.decode_or_show
        self.decode_for_params = plan.codec.decode_for_params
        self.print = display.print
        self.show = display.show
        self.should_stop = self._should_stop if preferences.stop else None
        self.request_for = self._request_for if preferences.resources else None
        self.name_for = self._naming(preferences.trial_name_creator)
        self.directory_for = self._naming(preferences.trial_dirname_creator)
        self._explore = explore_hook(preferences.scheduler, seeded=preferences.seeded)
        self.explore = self._explore and self._explore_and_draw
        in_python = plan.settings.scheduler.name == _core.FRONTEND_ALGORITHM
        self.scheduler = OwnScheduler(preferences.scheduler) if in_python else None
        self.allocate = preferences.allocator and Allocator(
            preferences.allocator, of_gangs=plan.trainable.is_gang
        )
        self.observe: Callable[..., list[int]] | None = None
        # A callback may ask a class for a checkpoint.
        self.observes_first = plan.trainable.is_class
        self.complete_config: Callable[..., Any] | None = None
        self.searcher: Any = None
        if preferences.searcher:
            from stretto.tune._driver.python_searcher import Adapter

            self.searcher = Adapter(preferences.searcher, plan.settings, plan.folder)
            self.complete_config = self._draw_leftovers
        elif plan.settings.space.has_computed or plan.settings.mutations.has_computed:
            from stretto.tune._driver.sample_from import complete_config

            self.complete_config = functools.partial(complete_config, seeded=preferences.seeded)

    def should_end(self) -> str:
        if self._interrupts.received is not None:
            return "interrupt"
        if self._plan.should_drain and self._plan.should_drain():
            return "drain"
        return "stopper" if any(rule.stop_all() for rule in self._plan.preferences.stop) else ""

    def pickle_config(self, config: Any) -> bytes:
        return stored_pickles.dumps(config)

    def _draw_leftovers(self, config: dict[str, Any], seed: int) -> Any:
        from stretto.tune._driver.sample_from import draw_leftovers

        return draw_leftovers(config, seed, seeded=self._plan.preferences.seeded)

    def _explore_and_draw(self, config: dict[str, Any], seed: int) -> Any:
        assert self._explore is not None
        return self._draw_leftovers(self._explore(config, seed), seed)

    def _should_stop(self, trial_id: str, result: dict[str, Any]) -> bool:
        answers = [rule(trial_id, result) for rule in self._plan.preferences.stop]
        return any(answers)

    def _request_for(self, config: dict[str, Any]) -> _core.Request:
        assert self._plan.preferences.resources is not None
        return to_request(self._plan.preferences.resources(config))

    def _naming(self, creator: Callable[..., Any] | None) -> Callable[..., str] | None:
        if creator is None:
            return None
        trainable = self._plan.trainable.__name__
        return lambda *draft: str(creator(TrialDraft(trainable, *draft)))
