"""Optuna's samplers, each of which names a searcher of Stretto's."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

from stretto import _core

__all__ = [
    "BaseSampler",
    "CmaEsSampler",
    "GPSampler",
    "GridSampler",
    "NSGAIIISampler",
    "NSGAIISampler",
    "QMCSampler",
    "RandomSampler",
    "TPESampler",
]

Constraints = Callable[[Any], Sequence[float]] | None
# Our searchers always do what these ask for.
_ALWAYS_ON = {"multivariate", "group", "constant_liar", "scramble", "consider_prior"}


class BaseSampler:
    """The base of the samplers. By itself, it stands for any of Stretto's searchers.

    Args:
        searcher: The searcher's name, with any options, such as `"auto"` or `"gp(kappa=3)"`.
        seed: Makes the suggestions repeatable.
    """

    def __init__(self, searcher: str = "auto", *, seed: int | None = None) -> None:
        spec = _core.parse_searcher(searcher)
        self._name, self._options, self._seed = spec.name, spec.options, seed
        self._constraints: Constraints = None
        self._grid: Mapping[str, Sequence[Any]] = {}

    def __init_subclass__(cls) -> None:
        if cls.__module__ != __name__ and any(name.startswith("sample_") for name in vars(cls)):
            raise TypeError(
                f"{cls.__name__} draws values itself, which Stretto's searchers would never ask it "
                "to. Use one of stretto.optuna.samplers, or ask and tell with enqueue_trial."
            )

    def _use(
        self, searcher: str, seed: int | None, unused: Mapping[str, Any], **options: Any
    ) -> None:
        BaseSampler.__init__(self, searcher, seed=seed)
        self._options = {name: value for name, value in options.items() if value is not None}
        for name, value in unused.items():
            if (
                value is not None
                and not name.startswith("warn_")
                and not (name in _ALWAYS_ON and value)
            ):
                warnings.warn(
                    f"{type(self).__name__} is Stretto's searcher '{searcher}', which does not use "
                    f"{name}={value!r:.40}.",
                    stacklevel=3,
                )


class RandomSampler(BaseSampler):
    """Draws every parameter at random.

    Args:
        seed: Makes the suggestions repeatable.
    """

    def __init__(self, seed: int | None = None) -> None:
        self._use("random", seed, {})


class TPESampler(BaseSampler):
    """Draws near the best trials so far, as `tune.search.TPESearch` does.

    Args:
        seed: Makes the suggestions repeatable.
        n_startup_trials: How many trials are spread out before it learns.
        n_ei_candidates: How many draws it takes the best of.
        constraints_func: A function that is given an ended trial, and returns a list of numbers.
            The trial meets its constraints if all are at most 0.
        **unused: Optuna's other arguments. They have no effect, and most give a warning.
    """

    def __init__(
        self,
        *,
        seed: int | None = None,
        n_startup_trials: int = 10,
        n_ei_candidates: int = 24,
        constraints_func: Constraints = None,
        **unused: Any,
    ) -> None:
        self._use(
            "tpe", seed, unused, initial_trials=max(n_startup_trials, 1), candidates=n_ei_candidates
        )
        self._constraints = constraints_func


class GPSampler(BaseSampler):
    """Models the objective with a Gaussian process, as `tune.search.GPSearch` does.

    Args:
        seed: Makes the suggestions repeatable.
        n_startup_trials: How many trials are spread out before it learns.
        constraints_func: A function that is given an ended trial, and returns a list of numbers.
            The trial meets its constraints if all are at most 0.
        **unused: Optuna's other arguments. They have no effect, and most give a warning.
    """

    def __init__(
        self,
        *,
        seed: int | None = None,
        n_startup_trials: int = 10,
        constraints_func: Constraints = None,
        **unused: Any,
    ) -> None:
        self._use("gp", seed, unused, initial_trials=max(n_startup_trials, 1))
        self._constraints = constraints_func


class CmaEsSampler(BaseSampler):
    """Moves a cloud of trials towards the best, as `tune.search.CMAESSearch` does.

    Args:
        seed: Makes the suggestions repeatable.
        popsize: The trials in a generation. By default it grows with the number of parameters.
        **unused: Optuna's other arguments. They have no effect, and most give a warning.
    """

    def __init__(
        self, *, seed: int | None = None, popsize: int | None = None, **unused: Any
    ) -> None:
        self._use("cma_es", seed, unused, population=popsize)


class QMCSampler(BaseSampler):
    """Covers the space evenly, as `tune.search.SobolSearch` does.

    Args:
        seed: Makes the suggestions repeatable.
        qmc_type: Anything but `"sobol"` gives a warning, and has no effect.
        **unused: Optuna's other arguments. They have no effect, and most give a warning.
    """

    def __init__(self, *, seed: int | None = None, qmc_type: str = "sobol", **unused: Any) -> None:
        self._use(
            "sobol", seed, unused if qmc_type == "sobol" else {**unused, "qmc_type": qmc_type}
        )


class NSGAIISampler(BaseSampler):
    """Runs TPE, and warns of that, since Stretto has no genetic searcher.

    With several directions, TPE ranks trials front by front as NSGA-II does.

    Args:
        seed: Makes the suggestions repeatable.
        constraints_func: A function that is given an ended trial, and returns a list of numbers.
            The trial meets its constraints if all are at most 0.
        **unused: Optuna's other arguments. They have no effect, and most give a warning.
    """

    def __init__(
        self, *, seed: int | None = None, constraints_func: Constraints = None, **unused: Any
    ) -> None:
        warnings.warn(
            f"Stretto has no genetic searcher, so {type(self).__name__} is its TPE.", stacklevel=2
        )
        self._use("tpe", seed, unused)
        self._constraints = constraints_func


class NSGAIIISampler(NSGAIISampler):
    """The same as `NSGAIISampler`.

    Args:
        seed: Makes the suggestions repeatable.
        constraints_func: A function that is given an ended trial, and returns a list of numbers.
            The trial meets its constraints if all are at most 0.
        **unused: Optuna's other arguments. They have no effect, and most give a warning.
    """


class GridSampler(BaseSampler):
    """Tries each combination of some values once, in a fixed order. The study then ends.

    Args:
        search_space: A list of values for each parameter's name.
        seed: Makes repeatable the draws of any parameters that the grid lacks.
    """

    def __init__(self, search_space: Mapping[str, Sequence[Any]], seed: int | None = None) -> None:
        self._use("random", seed, {})
        self._grid = search_space


def __getattr__(name: str) -> NoReturn:
    raise AttributeError(f"Stretto has no {name}. Its samplers are {', '.join(__all__[1:])}.")
