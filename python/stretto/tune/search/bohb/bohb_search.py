"""BOHB's model."""

from collections.abc import Mapping
from typing import Any

from stretto import _core
from stretto._shared import arguments as _arguments
from stretto.tune.search._foreign import refuse_objects_of
from stretto.tune.search._native import Builtin, Points

__all__ = ["TuneBOHB"]


class TuneBOHB(Builtin):
    """Learns from the largest budget that enough trials have reached, under any scheduler."""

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
