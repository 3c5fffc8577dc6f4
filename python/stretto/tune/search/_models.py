"""Stretto's own searchers. An option's first sentence is the one that `stretto reference` has."""

from collections.abc import Mapping
from typing import Any

from stretto._shared import arguments as _arguments
from stretto.tune.search._native import Builtin, Names, Points


class AutoSearch(Builtin):
    """Chooses one of the other searchers from the space and the budget, and says which.

    `search_alg="auto"` is the same, and is the one to take unless you have a reason for another.

    Args:
        space: The search space. By default it is the run's `param_space`.
        metric: The name of the reported value to optimise, or a list of names to search for the
            best trade-offs. By default it is the run's.
        mode: `"min"` or `"max"`, or a list with one for each metric. By default it is the run's.
        points_to_evaluate: Configs that run first. The searcher fills in what they leave out.
        seed: Makes the suggestions repeatable. By default it is the run's.
    """

    _algorithm = "auto"

    @_arguments.spell_checked
    def __init__(
        self,
        space: Mapping[str, Any] | None = None,
        metric: Names = None,
        mode: Names = None,
        points_to_evaluate: Points = None,
        *,
        seed: int | None = None,
    ) -> None:
        self._describe(locals())


class SobolSearch(Builtin):
    """Covers the space more evenly than random draws do. It needs no metric, and learns nothing.

    Args:
        space: The search space. By default it is the run's `param_space`.
        metric: The name of the reported value to optimise, or a list of names to search for the
            best trade-offs. By default it is the run's.
        mode: `"min"` or `"max"`, or a list with one for each metric. By default it is the run's.
        points_to_evaluate: Configs that run first. The searcher fills in what they leave out.
        seed: Makes the suggestions repeatable. By default it is the run's.
    """

    _algorithm = "sobol"

    @_arguments.spell_checked
    def __init__(
        self,
        space: Mapping[str, Any] | None = None,
        metric: Names = None,
        mode: Names = None,
        points_to_evaluate: Points = None,
        *,
        seed: int | None = None,
    ) -> None:
        self._describe(locals())


class TPESearch(Builtin):
    """Draws configs near the best trials so far, and away from the others.

    It is a multivariate tree-structured Parzen estimator, and suits long runs and nested spaces.

    Args:
        space: The search space. By default it is the run's `param_space`.
        metric: The name of the reported value to optimise, or a list of names to search for the
            best trade-offs. By default it is the run's.
        mode: `"min"` or `"max"`, or a list with one for each metric. By default it is the run's.
        points_to_evaluate: Configs that run first. The searcher fills in what they leave out.
        seed: Makes the suggestions repeatable. By default it is the run's.
        initial_trials: How many trials are spread out before it learns.
        gamma: The share of the trials that count as good.
        candidates: How many candidates it draws for each config, of which it takes the best.

    Examples:
        ```python
        from stretto import tune
        from stretto.tune.search import TPESearch

        searcher = TPESearch(initial_trials=5, points_to_evaluate=[{"x": 1.0}])
        config = tune.TuneConfig(metric="loss", mode="min", num_samples=10, search_alg=searcher)
        tune.Tuner(
            lambda config: {"loss": (config["x"] - 2) ** 2},
            param_space={"x": tune.uniform(0, 5)},
            tune_config=config,
        ).fit()
        ```
    """

    _algorithm = "tpe"

    @_arguments.spell_checked
    def __init__(
        self,
        space: Mapping[str, Any] | None = None,
        metric: Names = None,
        mode: Names = None,
        points_to_evaluate: Points = None,
        *,
        seed: int | None = None,
        initial_trials: int = 10,
        gamma: float = 0.15,
        candidates: int = 24,
    ) -> None:
        self._describe(locals())


class GPSearch(Builtin):
    """Models the metric with a Gaussian process, which makes the most of a few hundred trials.

    Args:
        space: The search space. By default it is the run's `param_space`.
        metric: The name of the reported value to optimise, or a list of names to search for the
            best trade-offs. By default it is the run's.
        mode: `"min"` or `"max"`, or a list with one for each metric. By default it is the run's.
        points_to_evaluate: Configs that run first. The searcher fills in what they leave out.
        seed: Makes the suggestions repeatable. By default it is the run's.
        initial_trials: How many trials are spread out before it learns.
        kind: `"ei"` for expected improvement, or `"ucb"` for an upper confidence bound. The default
            is the first.
        kappa: How many deviations that bound has (2.576); it implies `"ucb"`. More explores more.
    """

    _algorithm = "gp"

    @_arguments.spell_checked
    def __init__(
        self,
        space: Mapping[str, Any] | None = None,
        metric: Names = None,
        mode: Names = None,
        points_to_evaluate: Points = None,
        *,
        seed: int | None = None,
        initial_trials: int = 10,
        kind: str | None = None,
        kappa: float | None = None,
    ) -> None:
        self._describe(locals())


class CMAESSearch(Builtin):
    """Moves a cloud of configs towards the best, by CMA-ES.

    It suits many trials of continuous parameters.

    Args:
        space: The search space. By default it is the run's `param_space`.
        metric: The name of the reported value to optimise, or a list of names to search for the
            best trade-offs. By default it is the run's.
        mode: `"min"` or `"max"`, or a list with one for each metric. By default it is the run's.
        points_to_evaluate: Configs that run first. The searcher fills in what they leave out.
        seed: Makes the suggestions repeatable. By default it is the run's.
        population: The trials in a generation; it grows with the parameters. Give a number to fix
            it.
        sigma: The first step, as a share of each range.
    """

    _algorithm = "cma_es"

    @_arguments.spell_checked
    def __init__(
        self,
        space: Mapping[str, Any] | None = None,
        metric: Names = None,
        mode: Names = None,
        points_to_evaluate: Points = None,
        *,
        seed: int | None = None,
        population: int | None = None,
        sigma: float = 0.2,
    ) -> None:
        self._describe(locals())


class QuantileTreeSearch(Builtin):
    """Models the metric's quantiles with boosted trees, which suits noisy and uneven objectives.

    Args:
        space: The search space. By default it is the run's `param_space`.
        metric: The name of the reported value to optimise, or a list of names to search for the
            best trade-offs. By default it is the run's.
        mode: `"min"` or `"max"`, or a list with one for each metric. By default it is the run's.
        points_to_evaluate: Configs that run first. The searcher fills in what they leave out.
        seed: Makes the suggestions repeatable. By default it is the run's.
        initial_trials: How many trials are spread out before it learns.
    """

    _algorithm = "cqr"

    @_arguments.spell_checked
    def __init__(
        self,
        space: Mapping[str, Any] | None = None,
        metric: Names = None,
        mode: Names = None,
        points_to_evaluate: Points = None,
        *,
        seed: int | None = None,
        initial_trials: int = 5,
    ) -> None:
        self._describe(locals())


class ForestSearch(Builtin):
    """Learns with random trees where the best trials lie, for runs that stop most trials early.

    Args:
        space: The search space. By default it is the run's `param_space`.
        metric: The name of the reported value to optimise, or a list of names to search for the
            best trade-offs. By default it is the run's.
        mode: `"min"` or `"max"`, or a list with one for each metric. By default it is the run's.
        points_to_evaluate: Configs that run first. The searcher fills in what they leave out.
        seed: Makes the suggestions repeatable. By default it is the run's.
        initial_trials: How many trials are spread out before it learns. By default it follows
            `num_samples`.
    """

    _algorithm = "forest"

    @_arguments.spell_checked
    def __init__(
        self,
        space: Mapping[str, Any] | None = None,
        metric: Names = None,
        mode: Names = None,
        points_to_evaluate: Points = None,
        *,
        seed: int | None = None,
        initial_trials: int | None = None,
    ) -> None:
        self._describe(locals())
