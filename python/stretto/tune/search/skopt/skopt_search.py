"""Ray's retired name for a Gaussian process."""

from collections.abc import Mapping, Sequence
from typing import Any

from stretto._shared import arguments as _arguments
from stretto.tune.search._foreign import from_bounds, refuse_objects_of
from stretto.tune.search._native import Builtin, Points

__all__ = ["SkOptSearch"]


class SkOptSearch(Builtin):
    """Stretto's Gaussian process. `space` may give (low, high) pairs and lists of choices."""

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
