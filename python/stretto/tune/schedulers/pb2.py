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
    """Population based training in which a Gaussian process chooses a clone's new values."""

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
