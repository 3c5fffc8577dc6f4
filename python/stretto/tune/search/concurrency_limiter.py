"""A limit on the trials that run at once."""

from typing import Any

from stretto._shared import arguments as _arguments
from stretto.tune.search._wrapper import Wrapper

__all__ = ["ConcurrencyLimiter"]


class ConcurrencyLimiter(Wrapper):
    """Limits how many of a searcher's trials run at once, so that it learns from more results.

    Args:
        searcher: The searcher, or its name.
        max_concurrent: The most trials that run at once. Paused ones do not count.
        batch: If true, no further trials are suggested until all of the last batch have stopped.
    """

    @_arguments.spell_checked
    def __init__(self, searcher: Any, max_concurrent: int, batch: bool = False) -> None:
        super().__init__(searcher)
        self.max_concurrent = _arguments.at_least(1, "max_concurrent", max_concurrent)
        self.batch = bool(batch)
        # A run keeps the limit itself. These serve a caller who runs the trials, as FLAML does.
        self._live: set[str] = set()
        self._is_full = False

    def suggest(self, trial_id: str) -> Any:
        if self._is_full:
            return None
        config = self.searcher.suggest(trial_id)
        if config is not None and not isinstance(config, str):
            self._live.add(trial_id)
            self._is_full = len(self._live) >= self.max_concurrent
        return config

    def on_trial_complete(
        self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False
    ) -> None:
        if trial_id in self._live:
            self._live.remove(trial_id)
            self._is_full &= self.batch and bool(self._live)
        self.searcher.on_trial_complete(trial_id, result, error)
