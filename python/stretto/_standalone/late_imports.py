"""Has what the first trials import from heavy packages preloaded for the later ones."""

import contextlib
import sys
from collections.abc import Collection
from types import FrameType

from .packages import installed_place, package_of
from .preloading import preload_unless_affected

# Trials that each import something new would otherwise keep the others waiting.
_MOST_ROUNDS = 16


class LateImports:
    """In a trial it notes imports in a file, which the process that forks the trials reads."""

    def __init__(self, path: str, packages: Collection[str], variables: Collection[str]) -> None:
        self._path, self._packages, self._variables = path, set(packages), variables
        self._import_path = list(sys.path)
        self._tried: set[str] = set()
        self._rounds = 0
        self._is_noting = True
        # What has been preloaded in this way, and why other modules have not been.
        self.modules: list[str] = []
        self.causes: list[str] = []
        sys.meta_path.insert(0, self)

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        """It only listens, and leaves the search to the other finders."""
        if not self._is_noting or package_of(name) not in self._packages or name in self._tried:
            return
        # Others, such as importlib.util.find_spec, only ask whether the module exists.
        caller = sys._getframe(2)
        if caller.f_code.co_name != "_find_and_load_unlocked" or self._is_inside_import(caller):
            return
        if "." not in name:
            place = installed_place(name)
            if place is None or place != installed_place(name, self._import_path):
                self._packages.remove(name)
                return
        self._tried.add(name)
        with contextlib.suppress(OSError), open(self._path, "ab", buffering=0) as file:
            file.write(f"{name}\n".encode())

    def _is_inside_import(self, frame: FrameType | None) -> bool:
        while frame is not None:
            is_module = frame.f_code.co_name == "<module>"
            if is_module and package_of(str(frame.f_globals.get("__name__"))) in self._packages:
                return True
            frame = frame.f_back
        return False

    def leave_out(self, modules: Collection[str]) -> None:
        """Those that are not loaded by now have been found unfit."""
        self._packages -= {package_of(name) for name in modules} - sys.modules.keys()
        self._tried.update(modules)

    def preload(self) -> bool:
        """Returns whether trials had named anything new."""
        names: list[str] = []
        with contextlib.suppress(FileNotFoundError), open(self._path) as file:
            names = [line[:-1] for line in file if line.endswith("\n")]
        names = [
            name
            for name in dict.fromkeys(names)
            if name not in self._tried and name not in sys.modules
            if package_of(name) in self._packages
        ]
        if not names or not self._is_noting:
            return False
        self._is_noting = False
        self.causes += preload_unless_affected(names, self._variables, is_late=True)
        self.modules += [name for name in names if name in sys.modules]
        self.leave_out(names)
        self._rounds += 1
        self._is_noting = self._rounds < _MOST_ROUNDS
        return True
