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
    """Lets the worst trials go on from the checkpoints of the best, with changed configs.

    So hyperparameters change during training. `num_samples` is the size of the population. The
    trainable must save checkpoints and load them with `get_checkpoint`.

    Args:
        time_attr: The reported value that measures how far a trial has come. All times here are in
            its units. `training_iteration` counts reports, and `time_total_s` seconds.
        metric: The name of the reported value that ranks trials, if the run has no metric.
        mode: `"min"` or `"max"`, if the run has no mode.
        perturbation_interval: The time between a trial's comparisons.
        burn_in_period: No trial is compared before this time.
        hyperparam_mutations: The parameters to change. Each has a domain, a list of values, a
            function without arguments that draws one, or a dict of those. A value stays in its
            domain.
        quantile_fraction: The share of the trials that count as the worst, and the best.
        resample_probability: The chance that a mutated value is drawn anew.
        perturbation_factors: A mutated number that is not drawn anew is multiplied by one of these,
            chosen at random. A value from a list moves to a neighbour instead.
        custom_explore_fn: A function that is given the changed config, and returns it changed
            further.
        log_config: It has no effect, since each change of a config is always recorded.
        require_attrs: It has no effect, since a report without the metric or `time_attr` is always
            passed over.
        synch: All trials wait for each other, and are compared at the same time. Hardware then
            idles while they wait.

    Examples:
        ```python
        import tempfile
        from pathlib import Path

        from stretto import tune
        from stretto.tune.schedulers import PopulationBasedTraining

        def train(config):
            checkpoint = tune.get_checkpoint()
            x = float(Path(checkpoint.path, "x.txt").read_text()) if checkpoint else 1.0
            while True:
                x -= config["lr"] * 2 * x
                with tempfile.TemporaryDirectory() as folder:
                    Path(folder, "x.txt").write_text(str(x))
                    tune.report({"loss": x**2}, checkpoint=tune.Checkpoint(folder))

        scheduler = PopulationBasedTraining(
            time_attr="training_iteration",
            perturbation_interval=3,
            hyperparam_mutations={"lr": tune.loguniform(1e-3, 0.5)},
        )
        config = tune.TuneConfig(metric="loss", mode="min", num_samples=4, scheduler=scheduler)
        nine_epochs = tune.RunConfig(stop={"training_iteration": 9})
        tune.Tuner(train, tune_config=config, run_config=nine_epochs).fit()
        ```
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
