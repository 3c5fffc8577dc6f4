"""A limit on the trials that run at once."""

from typing import Any

from stretto._shared import arguments as _arguments
from stretto.tune.search._wrapper import Wrapper

__all__ = ["ConcurrencyLimiter"]


class ConcurrencyLimiter(Wrapper):
    """At most `max_concurrent` trials run at once; paused ones do not count.

    With `batch`, the next that many are suggested only once the last have all stopped.
    """

    @_arguments.spell_checked
    def __init__(self, searcher: Any, max_concurrent: int, batch: bool = False) -> None:
        super().__init__(searcher)
        self.max_concurrent = _arguments.at_least(1, "max_concurrent", max_concurrent)
        self.batch = bool(batch)
