"""Several trials for each config."""

from typing import Any

from stretto._shared import arguments as _arguments
from stretto.tune.search._wrapper import Wrapper

__all__ = ["TRIAL_INDEX", "Repeater"]

TRIAL_INDEX = "__trial_index__"


class Repeater(Wrapper):
    """Runs each config `repeat` times, and gives the searcher the mean of their last values.

    Every repetition counts toward `num_samples`. With `set_index`, its number is in the config
    under `TRIAL_INDEX`.
    """

    @_arguments.spell_checked
    def __init__(self, searcher: Any, repeat: int = 1, set_index: bool = True) -> None:
        super().__init__(searcher)
        self.repeat = _arguments.at_least(1, "repeat", repeat)
        self._set_index = bool(set_index)
