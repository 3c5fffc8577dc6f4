"""Tells Ray's autoscaler what a run lacks, by placement groups that wait.

Unlike `request_resources`, they end with their job, and leave other jobs' requests alone.
"""

import sys
import time
from typing import Any

from stretto import _core

# Ray's list of free resources lags behind a group's removal.
_SETTLE_SECONDS = 1.0
# A group can also be placed where the run has its share already, and would be again at once.
_PAUSE_SECONDS = 10.0


class PendingGroups:
    def __init__(self) -> None:
        self._groups: list[Any] = []
        self._shape: tuple[list[dict[str, float]], bool] = ([], False)
        self._granted_at = -_PAUSE_SECONDS

    def ask_for(self, wanted: list[tuple[list[_core.Resources], bool]]) -> None:
        """They are all alike. Each has its bundles, and whether those need different nodes."""
        util = sys.modules["ray"].util
        shapes = [([it.to_dict() for it in bundles], are_apart) for bundles, are_apart in wanted]
        while len(self._groups) > shapes.count(self._shape):
            util.remove_placement_group(self._groups.pop())
        if time.monotonic() < self._granted_at + _PAUSE_SECONDS:
            return
        for bundles, are_apart in shapes[len(self._groups) :]:
            self._shape = (bundles, are_apart)
            strategy = "STRICT_SPREAD" if are_apart else "PACK"
            self._groups.append(util.placement_group(bundles, strategy))

    def is_giving_back(self) -> bool:
        """A group that is placed has done its job. All then make way for the agent's actor."""
        table = sys.modules["ray"].util.placement_group_table
        if any(table(group)["state"] != "PENDING" for group in self._groups):
            self.withdraw()
            self._granted_at = time.monotonic()
        return time.monotonic() < self._granted_at + _SETTLE_SECONDS

    def withdraw(self) -> None:
        self.ask_for([])
