"""Ray's way to resize trials. A range in `with_resources` does the same with less to write."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from stretto._api import runtime as _runtime
from stretto._api.resources import PlacementGroupFactory
from stretto._shared import arguments as _arguments
from stretto.tune.schedulers.trial_scheduler import FIFOScheduler, TrialScheduler

if TYPE_CHECKING:
    from stretto._api.results.trial import Trial

__all__ = ["DistributeResources", "DistributeResourcesToTopJob", "ResourceChangingScheduler"]


class DistributeResources:
    """Shares the free CPUs and GPUs among the trials of a `ResourceChangingScheduler`.

    A trainer gains workers, and any other trial gains resources. Given to the scheduler, it becomes
    a range of sizes, among which the run chooses.

    Args:
        add_bundles: It has no effect, since the kind of trial decides how it grows.
        increase_by: The step in which a trial grows, such as `{"CPU": 2}`. By default it is one of
            each resource that the trial asks for.
        increase_by_times: The most steps of `increase_by` that a trial gains; -1 for no limit.
        reserve_resources: Amounts that are left free, such as `{"CPU": 1}`.
    """

    @_arguments.spell_checked
    def __init__(
        self,
        add_bundles: bool = False,
        increase_by: Mapping[str, float] | None = None,
        increase_by_times: int = -1,
        reserve_resources: Mapping[str, float] | None = None,
    ) -> None:
        self.add_bundles = add_bundles
        self.increase_by = dict(increase_by or {})
        self.increase_by_times = increase_by_times
        self.reserve_resources = dict(reserve_resources or {})

    def __call__(
        self, tune_controller: Any, trial: "Trial", result: dict[str, Any], scheduler: Any
    ) -> PlacementGroupFactory | None:
        """Returns the resources that a trial should have now, or `None` for no change.

        Args:
            tune_controller: The run, as `TrialScheduler` describes it.
            trial: The trial that this concerns.
            result: The metrics that it reported, with its `config`.
            scheduler: The `ResourceChangingScheduler` that is asking.
        """
        trials = len(tune_controller.get_live_trials())
        return self._grown(scheduler.base_trial_resources, lambda name, total: total / trials)

    def _grown(
        self,
        base: PlacementGroupFactory,
        share: Callable[[str, float], float] = lambda name, total: total,
    ) -> PlacementGroupFactory:
        least, cluster = base.required_resources, _runtime.cluster_resources()
        gives_workers = len(base.bundles) > 1 and not base.bundles[0]
        step = self.increase_by or {name: 1 for name in ("CPU", "GPU") if name in least}
        step = base.bundles[-1] if gives_workers else step
        times = {
            name: max(
                int(
                    (
                        share(name, cluster.get(name, 0) - self.reserve_resources.get(name, 0))
                        - least.get(name, 0)
                    )
                    // amount
                ),
                0,
            )
            for name, amount in step.items()
            if amount
        }
        if self.increase_by and self.increase_by_times > 0:
            times = {name: min(count, self.increase_by_times) for name, count in times.items()}
        if self.increase_by or gives_workers:
            times = dict.fromkeys(times, min(times.values()))
        if gives_workers:
            return PlacementGroupFactory([*base.bundles, *[step] * min(times.values())])
        return PlacementGroupFactory(
            [
                least
                | {name: least.get(name, 0) + count * step[name] for name, count in times.items()}
            ]
        )


class DistributeResourcesToTopJob(DistributeResources):
    """Gives the best running trial all the resources that the others do not hold.

    Args:
        add_bundles: It has no effect, since the kind of trial decides how it grows.
        increase_by: The step in which a trial grows, such as `{"CPU": 2}`.
        increase_by_times: The most steps of `increase_by` that a trial gains; -1 for no limit.
        reserve_resources: Amounts that are left free, such as `{"CPU": 1}`.
        metric: The name of the reported value that ranks trials. By default it is the run's.
        mode: `"min"` or `"max"`. By default it is the run's.
    """

    @_arguments.spell_checked
    def __init__(
        self,
        add_bundles: bool = False,
        increase_by: Mapping[str, float] | None = None,
        increase_by_times: int = -1,
        reserve_resources: Mapping[str, float] | None = None,
        metric: str | None = None,
        mode: str | None = None,
    ) -> None:
        super().__init__(add_bundles, increase_by, increase_by_times, reserve_resources)
        self.metric, self.mode = metric, mode

    def __call__(
        self, tune_controller: Any, trial: "Trial", result: dict[str, Any], scheduler: Any
    ) -> PlacementGroupFactory | None:
        objective = trial._run.objective(self.metric, self.mode)
        sign = 1 if objective.mode == "max" else -1
        others = [it for it in tune_controller.get_live_trials() if it != trial]
        scores = (it.last_result.get(objective.metric) for it in others if it.status == it.RUNNING)
        own = result.get(objective.metric)
        if own is None or any(score is not None and sign * score > sign * own for score in scores):
            return None
        held = [it.placement_group_factory.required_resources for it in others]
        return self._grown(
            scheduler.base_trial_resources,
            lambda name, total: total - sum(it.get(name, 0) for it in held),
        )


class ResourceChangingScheduler(TrialScheduler):
    """Adds to another scheduler a function that resizes trials at their checkpoints.

    A range in `with_resources`, such as `{"gpu": (1, 8)}`, does the same with less to write.

    Args:
        base_scheduler: The scheduler that stops and pauses trials. By default none is stopped.
        resources_allocation_function: It is called for each report with
            `(tune_controller, trial, result, scheduler)`, and returns the trial's new resources or
            `None`. An answer is followed if there is room.
    """

    @_arguments.spell_checked
    def __init__(
        self,
        base_scheduler: TrialScheduler | str | None = None,
        resources_allocation_function: Callable[..., Any] | None = DistributeResources(),  # noqa: B008
    ) -> None:
        if resources_allocation_function is not None and not callable(
            resources_allocation_function
        ):
            raise TypeError("resources_allocation_function must be a function, or None.")
        self._base_scheduler = base_scheduler or FIFOScheduler()
        self._allocate = resources_allocation_function
        #: What trials ask for at first. It is set when the run starts.
        self.base_trial_resources: PlacementGroupFactory | None = None

    @property
    def _base_trial_resources(self) -> PlacementGroupFactory | None:
        return self.base_trial_resources
