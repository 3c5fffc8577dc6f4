"""Stretto's own searchers.

Each takes the run's `param_space`, `metric` and `mode` unless it is given its own; lists of metrics
and modes search for a Pareto front. `points_to_evaluate` come first, and may be partial.
"""

from collections.abc import Mapping
from typing import Any

from stretto._shared import arguments as _arguments
from stretto.tune.search._native import Builtin, Names, Points


class AutoSearch(Builtin):
    """Chooses one of the other searchers from the space and the budget, and says which."""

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
        super().__init__("auto", space, metric, mode, points_to_evaluate, seed)


class SobolSearch(Builtin):
    """Covers the space more evenly than random draws do. It needs no metric."""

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
        super().__init__("sobol", space, metric, mode, points_to_evaluate, seed)


class TPESearch(Builtin):
    """Multivariate TPE: draws near the best `gamma` of the trials, and away from the others."""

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
    ) -> None:
        super().__init__(
            "tpe",
            space,
            metric,
            mode,
            points_to_evaluate,
            seed,
            initial_trials=initial_trials,
            gamma=gamma,
        )


class GPSearch(Builtin):
    """A Gaussian process with log expected improvement: the most from a few hundred trials."""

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
    ) -> None:
        super().__init__(
            "gp", space, metric, mode, points_to_evaluate, seed, initial_trials=initial_trials
        )


class CMAESSearch(Builtin):
    """CMA-ES, for many trials of continuous parameters. `sigma` is a share of each range."""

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
        super().__init__(
            "cma_es",
            space,
            metric,
            mode,
            points_to_evaluate,
            seed,
            population=population,
            sigma=sigma,
        )


class QuantileTreeSearch(Builtin):
    """Conformal quantile regression by boosted trees, which suits noisy and uneven objectives."""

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
        super().__init__(
            "cqr", space, metric, mode, points_to_evaluate, seed, initial_trials=initial_trials
        )


class ForestSearch(Builtin):
    """Random trees that learn where the best trials lie, for runs that cut most trials short."""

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
        super().__init__(
            "forest", space, metric, mode, points_to_evaluate, seed, initial_trials=initial_trials
        )
