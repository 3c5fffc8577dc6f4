"""BOHB's model."""

from collections.abc import Mapping
from typing import Any

from stretto import _core
from stretto._shared import arguments as _arguments
from stretto.tune.search._foreign import refuse_objects_of
from stretto.tune.search._native import Builtin, Points

__all__ = ["TuneBOHB"]


class TuneBOHB(Builtin):
    """BOHB's searcher, which compares trials at the longest training that enough have had.

    It is usually paired with `HyperBandForBOHB`, and works under any scheduler.

    Args:
        space: The search space. By default it is the run's `param_space`.
        bohb_config: A dict of the options that `stretto reference` lists under `bohb`, such as
            `top_n_percent`.
        metric: The name of the reported value to optimise. By default it is the run's.
        mode: `"min"` or `"max"`. By default it is the run's.
        points_to_evaluate: Configs that run first. The searcher fills in what they leave out.
        seed: Makes the suggestions repeatable. By default it is the run's.
        max_concurrent: The most trials that run at once; 0 for no limit.
    """

    @_arguments.spell_checked
    def __init__(
        self,
        space: Mapping[str, Any] | None = None,
        bohb_config: Mapping[str, Any] | None = None,
        metric: str | None = None,
        mode: str | None = None,
        points_to_evaluate: Points = None,
        seed: int | None = None,
        max_concurrent: int = 0,
    ) -> None:
        refuse_objects_of("ConfigSpace", space)
        options = dict(bohb_config or {})
        known = _core.searcher_options("bohb")
        for name in options:
            if name not in known:
                raise _arguments.unknown_argument("bohb_config", name, known)
        super().__init__("bohb", space, metric, mode, points_to_evaluate, seed, **options)
        self.max_concurrent = max_concurrent
