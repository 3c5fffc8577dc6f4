"""Grid and random search."""

from collections.abc import Mapping, Sequence
from typing import Any

from stretto._shared import arguments as _arguments

__all__ = ["BasicVariantGenerator", "SearchAlgorithm"]


class SearchAlgorithm:
    """The base of BasicVariantGenerator. A searcher of your own derives from Searcher."""


class BasicVariantGenerator(SearchAlgorithm):
    """Grid and random search, which is what a run does if it is given no searcher.

    Args:
        points_to_evaluate: Configs that run first. They may be partial, and count toward
            `num_samples`.
        max_concurrent: The most trials that run at once; 0 for no limit.
        constant_grid_search: If true, all the points of one pass over the grid get the same random
            values for the other parameters.
        random_state: A seed or a NumPy generator, which makes the draws repeatable.
    """

    @_arguments.spell_checked
    def __init__(
        self,
        points_to_evaluate: Sequence[Mapping[str, Any]] | None = None,
        max_concurrent: int = 0,
        constant_grid_search: bool = False,
        random_state: Any = None,
    ) -> None:
        self.max_concurrent = max_concurrent
        self._random_state = random_state
        self._options = {
            "points_to_evaluate": points_to_evaluate,
            "constant_grid_search": bool(constant_grid_search),
        }
