"""Grid and random search."""

from collections.abc import Mapping, Sequence
from typing import Any

from stretto._shared import arguments as _arguments

__all__ = ["BasicVariantGenerator", "SearchAlgorithm"]


class SearchAlgorithm:
    """The base of BasicVariantGenerator. A searcher of your own derives from Searcher."""


class BasicVariantGenerator(SearchAlgorithm):
    """The default searcher.

    `points_to_evaluate` come first; they may be partial, and count toward `num_samples`. With
    `constant_grid_search`, the points of one pass over the grid share their random draws.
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
