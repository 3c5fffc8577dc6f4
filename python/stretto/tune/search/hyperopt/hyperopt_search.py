"""Ray's name for TPE."""

from collections.abc import Mapping
from typing import Any

from stretto._shared import arguments as _arguments
from stretto.tune.search._native import Builtin, Points
from stretto.tune.search.hyperopt._space import from_hyperopt

__all__ = ["HyperOptSearch"]


class HyperOptSearch(Builtin):
    """Stretto's TPE, under HyperOpt's arguments. `space` may be written with `hp`."""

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
