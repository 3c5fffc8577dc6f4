"""Population based bandits."""

from collections.abc import Callable, Mapping
from typing import Any

from stretto._shared import arguments as _arguments
from stretto.tune.schedulers.pbt import PopulationBasedTraining
from stretto.tune.search.sample import uniform

__all__ = ["PB2"]


def _as_domains(bounds: Any, name: str) -> Any:
    if isinstance(bounds, Mapping) and bounds:
        return {key: _as_domains(inner, f"{name}[{key!r}]") for key, inner in bounds.items()}
    if isinstance(bounds, list | tuple) and len(bounds) == 2:
        return uniform(*bounds)
    raise ValueError(f'{name} must give bounds, as in {{"lr": [1e-4, 0.1]}}, not {bounds!r:.60}.')


class PB2(PopulationBasedTraining):
    """`PopulationBasedTraining` in which a Gaussian process chooses a trial's new values.

    Args:
        time_attr: The reported value that measures how far a trial has come. All times here are in
            its units. `training_iteration` counts reports, and `time_total_s` seconds.
        metric: The name of the reported value that ranks trials, if the run has no metric.
        mode: `"min"` or `"max"`, if the run has no mode.
        perturbation_interval: The time between a trial's comparisons.
        hyperparam_bounds: The parameters to change, each with its bounds, as in
            `{"lr": [1e-4, 0.1]}`.
        quantile_fraction: The share of the trials that count as the worst, and the best.
        log_config: It has no effect, since each change of a config is always recorded.
        require_attrs: It has no effect, since a report without the metric or `time_attr` is always
            passed over.
        synch: All trials wait for each other, and are compared at the same time. Hardware then
            idles while they wait.
        custom_explore_fn: A function that is given the changed config, and returns it changed
            further.
    """

    _algorithm = "pb2"

    @_arguments.spell_checked
    def __init__(
        self,
        time_attr: str = "time_total_s",
        metric: str | None = None,
        mode: str | None = None,
        perturbation_interval: float = 60.0,
        hyperparam_bounds: Mapping[str, Any] | None = None,
        quantile_fraction: float = 0.25,
        log_config: bool = True,
        require_attrs: bool = True,
        synch: bool = False,
        custom_explore_fn: Callable[[dict[str, Any]], dict[str, Any]] | None = None,
    ) -> None:
        super().__init__(
            time_attr,
            metric,
            mode,
            perturbation_interval,
            hyperparam_mutations=_as_domains(hyperparam_bounds, "hyperparam_bounds"),
            quantile_fraction=quantile_fraction,
            custom_explore_fn=custom_explore_fn,
            synch=synch,
        )
