"""Ray's name for TPE."""

from collections.abc import Mapping
from typing import Any

from stretto._shared import arguments as _arguments
from stretto.tune.search._native import Builtin, Points
from stretto.tune.search.hyperopt._space import from_hyperopt

__all__ = ["HyperOptSearch"]


class HyperOptSearch(Builtin):
    """`TPESearch`, with the arguments and defaults that scripts written for Ray give it.

    Args:
        space: The search space, which may be written with HyperOpt's `hp`. By default it is the
            run's `param_space`.
        metric: The name of the reported value to optimise. By default it is the run's.
        mode: `"min"` or `"max"`. By default it is the run's.
        points_to_evaluate: Configs that run first. The searcher fills in what they leave out.
        n_initial_points: How many trials are spread out before it learns.
        random_state_seed: The seed of the suggestions.
        gamma: The share of the trials that count as good.
    """

    @_arguments.spell_checked
    def __init__(
        self,
        space: Mapping[str, Any] | None = None,
        metric: str | None = None,
        mode: str | None = None,
        points_to_evaluate: Points = None,
        n_initial_points: int = 20,
        random_state_seed: int | None = None,
        gamma: float = 0.25,
    ) -> None:
        space = from_hyperopt(space, set())
        options = {"initial_trials": max(n_initial_points, 1), "gamma": gamma}
        super().__init__(
            "hyperopt", space, metric, mode, points_to_evaluate, random_state_seed, **options
        )
