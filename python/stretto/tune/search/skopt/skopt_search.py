"""Ray's retired name for a Gaussian process."""

from collections.abc import Mapping, Sequence
from typing import Any

from stretto._shared import arguments as _arguments
from stretto.tune.search._foreign import from_bounds, refuse_objects_of
from stretto.tune.search._native import Builtin, Points

__all__ = ["SkOptSearch"]


class SkOptSearch(Builtin):
    """`GPSearch`, with the arguments that older scripts written for Ray give it.

    Args:
        optimizer: It must be `None`, since scikit-optimize is not used.
        space: The search space, which may have `(low, high)` pairs and lists of choices. By default
            it is the run's `param_space`.
        metric: The name of the reported value to optimise. By default it is the run's.
        mode: `"min"` or `"max"`. By default it is the run's.
        points_to_evaluate: Configs that run first. The searcher fills in what they leave out.
        evaluated_rewards: The known value of each of `points_to_evaluate`. The searcher then learns
            from those configs without running them.
        convert_to_python: It has no effect, since the values are always Python's own.
    """

    @_arguments.spell_checked
    def __init__(
        self,
        optimizer: None = None,
        space: Mapping[str, Any] | None = None,
        metric: str | None = None,
        mode: str | None = None,
        points_to_evaluate: Points = None,
        evaluated_rewards: Sequence[float] | None = None,
        convert_to_python: bool = True,
    ) -> None:
        if optimizer is not None:
            raise TypeError(
                "SkOptSearch runs Stretto's own Gaussian process, and takes no skopt optimizer. "
                "Leave it out, and pass its ranges as param_space."
            )
        refuse_objects_of("skopt", space)
        points = None if evaluated_rewards else points_to_evaluate
        super().__init__("gp", from_bounds(space, whole=True), metric, mode, points, None)
        if evaluated_rewards:
            self._add_rewards(points_to_evaluate, evaluated_rewards)
