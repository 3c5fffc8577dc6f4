"""The base of the searchers that wrap another."""

from typing import Any

from stretto.tune.search._names import by_name
from stretto.tune.search._native import Forwarding


class Wrapper(Forwarding):
    """A rule about the trials of a run, which applies it itself."""

    def __init__(self, searcher: Any) -> None:
        self.searcher = by_name(searcher)
        super().__init__(self.searcher)

    def suggest(self, trial_id: str) -> Any:
        raise TypeError(
            f"{type(self).__name__} works only as the outer part of a run's search_alg. Put it "
            "around your own searcher, and not inside."
        )
