"""Tells `multiprocessing` which module a `spawn` or `forkserver` child has for `__main__`."""

import importlib.machinery

from stretto._api import session as _session


class MainSpec(importlib.machinery.ModuleSpec):
    """Its name is read just before a child starts, so a trial that starts none pays nothing."""

    def __init__(self, job_place: tuple[str, int, int]) -> None:
        super().__init__("", None)
        self._job_place = job_place

    @property
    def name(self) -> str:
        if _session.running:
            from stretto._worker.spawned import leave_brief

            leave_brief(_session.running, self._job_place)
        return "stretto._worker.spawned_main"

    @name.setter
    def name(self, ignored: str) -> None:
        pass
