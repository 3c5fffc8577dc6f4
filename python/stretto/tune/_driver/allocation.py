"""Puts a ResourceChangingScheduler on the engine's own way of resizing."""

import copy
from typing import Any

from stretto import _core
from stretto._api import runtime as _runtime
from stretto._api.resources import PlacementGroupFactory, ScalingConfig, to_request
from stretto._api.results.run import Run
from stretto._api.results.trial import Trial
from stretto.tune._driver.preferences import Preferences
from stretto.tune.schedulers import ResourceChangingScheduler
from stretto.tune.schedulers.resource_changing_scheduler import DistributeResources


def _as_factory(request: _core.Request) -> PlacementGroupFactory:
    each = request.each.to_dict()
    return PlacementGroupFactory([{}, *[each] * request.ranks] if request.ranks else [each])


def _as_range(distribute: DistributeResources, request: _core.Request) -> _core.Request | None:
    most = distribute._grown(_as_factory(request))
    if request.ranks:
        return request.with_most_ranks(len(most.bundles) - 1)
    least = request.each.to_dict()
    grows = {name: top for name, top in most.required_resources.items() if top != least.get(name)}
    if not all(
        least.get(name, 0) >= 1 and least[name] % 1 == top % 1 == 0 for name, top in grows.items()
    ):
        return None
    step = distribute.increase_by.get("GPU" if "GPU" in grows else "CPU", 1)
    return request.with_range(list(grows.items()), int(step))


def base_scheduler(given: Any, settings: _core.Settings, preferences: Preferences) -> Any:
    """Takes the resizing out of the scheduler, and returns the rest."""
    if preferences.resized_by_scheduler:
        # A restore has been given a scheduler again, and the range was the earlier one's.
        settings.request = settings.request.least()
    if not isinstance(given, ResourceChangingScheduler):
        return given
    if not settings.request.each.to_dict() or settings.request.is_elastic:
        raise ValueError(
            "ResourceChangingScheduler needs one fixed request for trials to start from. With a "
            "range, trials are resized without it."
        )
    allocate = given._allocate
    if type(allocate) is DistributeResources and (ranged := _as_range(allocate, settings.request)):
        settings.request = ranged
    elif allocate is not None:
        preferences.allocator = copy.copy(given)
        preferences.allocator.base_trial_resources = _as_factory(settings.request)
    return given._base_scheduler


class _Controller:
    """What an allocation function is given."""

    def __init__(self, run: Run) -> None:
        self._run = run
        # Ray's own example reaches for this.
        self._resource_updater = self

    def get_trials(self) -> list[Trial]:
        return [Trial(self._run, index) for index in self._run.indices()]

    def get_live_trials(self) -> list[Trial]:
        return [trial for trial in self.get_trials() if not trial.is_finished()]

    def get_num_cpus(self) -> float:
        return _runtime.cluster_resources().get("CPU", 0)

    def get_num_gpus(self) -> float:
        return _runtime.cluster_resources().get("GPU", 0)


class Allocator:
    run: Run

    def __init__(self, scheduler: ResourceChangingScheduler, *, of_gangs: bool) -> None:
        self._scheduler, self._of_gangs = scheduler, of_gangs

    def __call__(self, index: int, result: dict[str, Any]) -> _core.Request | None:
        assert self._scheduler._allocate is not None
        answer = self._scheduler._allocate(
            _Controller(self.run), Trial(self.run, index), result, self._scheduler
        )
        if answer is None:
            return None
        if self._of_gangs and isinstance(answer, PlacementGroupFactory):
            worker = answer.bundles[-1]
            request = _core.Request.gang(
                list(worker.items()), answer.bundles.count(worker), answer.strategy
            )
        elif self._of_gangs and not isinstance(answer, ScalingConfig):
            raise TypeError(
                "For a trainer, an allocation function returns a ScalingConfig or None."
            )
        else:
            request = answer._request() if self._of_gangs else to_request(answer)
        if request.is_elastic:
            raise ValueError("An allocation function must return fixed amounts, and not a range.")
        return request
