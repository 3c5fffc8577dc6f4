"""Population based training."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from stretto._shared import arguments as _arguments
from stretto._shared import ray_names as _ray_names
from stretto.tune.schedulers.trial_scheduler import _NativeScheduler
from stretto.tune.search.sample import Categorical, Domain, Function

__all__ = ["PopulationBasedTraining"]
_ray_names.complete(globals())


def _as_space(mutation: Any, name: str) -> Any:
    if isinstance(mutation, Mapping) and "grid_search" not in mutation:
        return {key: _as_space(member, f"{name}[{key!r}]") for key, member in mutation.items()}
    if isinstance(mutation, Domain):
        return mutation
    if isinstance(mutation, list | tuple) and mutation:
        return Categorical(mutation)
    if callable(mutation):
        return Function(lambda: mutation())  # noqa: PLW0108 - it must not be given the config.
    raise TypeError(
        f"{name} must be a list of values, a domain such as tune.uniform(0, 1), a function without "
        f"arguments, or a dict of those, not {mutation!r:.60}."
    )


class PopulationBasedTraining(_NativeScheduler):
    """Every `perturbation_interval`, a trial that is among the worst goes on from the checkpoint of
    one among the best, with a mutation of that one's config. `num_samples` is the population.

    A mutated value stays in its domain. The journal always records each clone, and a result that
    lacks the metric or `time_attr` is always passed over, so `log_config` and `require_attrs` have
    nothing to switch.
    """

    _algorithm = "pbt"

    @_arguments.spell_checked
    def __init__(
        self,
        time_attr: str = "time_total_s",
        metric: str | None = None,
        mode: str | None = None,
        perturbation_interval: float = 60.0,
        burn_in_period: float = 0.0,
        hyperparam_mutations: Mapping[str, Any] | None = None,
        quantile_fraction: float = 0.25,
        resample_probability: float = 0.25,
        perturbation_factors: Sequence[float] = (1.2, 0.8),
        custom_explore_fn: Callable[[dict[str, Any]], dict[str, Any]] | None = None,
        log_config: bool = True,
        require_attrs: bool = True,
        synch: bool = False,
    ) -> None:
        _arguments.instance("hyperparam_mutations", hyperparam_mutations, Mapping, "a dict")
        if custom_explore_fn is not None and not callable(custom_explore_fn):
            raise TypeError("custom_explore_fn must be a function from a config to a config.")
        if not hyperparam_mutations and custom_explore_fn is None:
            raise ValueError(
                "PopulationBasedTraining has nothing to change. Give it hyperparam_mutations, as "
                'in {"lr": tune.loguniform(1e-4, 1e-1)}, or custom_explore_fn.'
            )
        self._mutations = _as_space(hyperparam_mutations or {}, "hyperparam_mutations")
        self._explore = custom_explore_fn
        self._describe(locals())
