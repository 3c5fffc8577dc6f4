"""Several trials for each config."""

from typing import Any

from stretto._shared import arguments as _arguments
from stretto.tune.search._wrapper import Wrapper

__all__ = ["TRIAL_INDEX", "Repeater"]

TRIAL_INDEX = "__trial_index__"


class Repeater(Wrapper):
    """Runs each config several times, and gives the searcher the mean of their last values.

    Args:
        searcher: The searcher, or its name.
        repeat: How many trials each config gets. Each of them counts toward `num_samples`.
        set_index: Whether each config has the number of its repetition under `__trial_index__`.
    """

    @_arguments.spell_checked
    def __init__(self, searcher: Any, repeat: int = 1, set_index: bool = True) -> None:
        super().__init__(searcher)
        self.repeat = _arguments.at_least(1, "repeat", repeat)
        self._set_index = bool(set_index)
