"""The Python that a driver keeps between its runs. It has only libraries, and none of the user's
code, and forks each run's warm Python."""

import gc
import json
import os
import sys
from typing import NoReturn

from stretto import _core
from stretto._shared import as_ray
from stretto._standalone.installed import is_users_file, places_of
from stretto._standalone.preloading import native_libraries, noting_reads, preload
from stretto._worker import lightning_ranks, warm


class _Kept:
    """tune/_driver/kept_python.py writes "wanted" in the folder, and reads "state"."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._read: set[str] = set()
        # What the imports have put into the environment.
        self.variables: dict[str, str] = {}

    def prepare_run(self, start: _core.NestedStart) -> None:
        with open(f"{self._folder}/wanted") as file:
            wanted = json.load(file)
        if wanted["as_ray"]:
            as_ray.turn_on()
        if not (modules := [name for name in wanted["modules"] if name not in sys.modules]):
            return
        warm.take_surroundings(start, self.variables)
        known, before = set(sys.modules), dict(os.environ)
        with noting_reads() as read:
            preload(modules)
        self._read |= read
        self.variables.update(os.environ.items() - before.items())
        added = set(sys.modules) - known
        state = {
            "read": sorted(self._read),
            "set": self.variables,
            "libraries": sorted(native_libraries()),
            "has_users_code": any(is_users_file(it) for name in added for it in places_of(name)),
        }
        with open(f"{self._folder}/state", "w") as file:
            json.dump(state, file)
        os.chdir("/")
        gc.freeze()


def main(folder: str) -> NoReturn:
    gc.disable()
    # The link to the driver stands in for all three streams. Python now takes the outputs for ones
    # that cannot seek, as the pipes of a run's processes are.
    os.dup2(0, _core.PARENT_SOCKET_FD)
    with open(os.devnull, "r+") as nothing:
        for stream in range(3):
            os.dup2(nothing.fileno(), stream)
    _core.raise_descriptor_limit()
    lightning_ranks.replace_launchers()
    kept = _Kept(folder)
    start = _core.serve_forks(folder, prepare_run=kept.prepare_run)
    assert isinstance(start, _core.NestedStart)
    warm.serve_nested(start, kept.variables, learned_path=f"{folder}/learned")
