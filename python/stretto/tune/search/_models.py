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
    """Covers the space more evenly than random draws do. It needs no metric."""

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
    """Multivariate TPE: draws near the best `gamma` of the trials, and away from the others."""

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
    """A Gaussian process with log expected improvement: the most from a few hundred trials.

    With `kind="ucb"`, or a `kappa`, it takes an upper confidence bound of that many deviations.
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
    """CMA-ES, for many trials of continuous parameters. `sigma` is a share of each range."""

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
    """Conformal quantile regression by boosted trees, which suits noisy and uneven objectives."""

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
    """Random trees that learn where the best trials lie, for runs that cut most trials short."""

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
