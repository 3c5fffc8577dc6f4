"""Keeps a Python with the heavy libraries between runs, so that only the first imports them."""

import atexit
import contextlib
import json
import os
import shutil
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping

from stretto._api import runtime as _runtime
from stretto._shared import as_ray
from stretto._shared.job import Job
from stretto._standalone.installed import is_users_file
from stretto._standalone.packages import HEAVY_PACKAGES, installed_place, package_of
from stretto._standalone.preloading import READ_AT_START, mentioned_in

_START = (
    "import sys; sys.path[:] = sys.argv[2:]; "
    "from stretto._worker.kept import main; main(sys.argv[1])"
)


def _surroundings(python: list[str]) -> list[object]:
    """What a process keeps from its start. Installing a package changes its folder's time."""
    folders = [
        it for it in sys.path if os.path.isdir(it) and not is_users_file(os.path.abspath(it))
    ]
    installed = [(folder, os.stat(folder).st_mtime_ns) for folder in folders]
    return [python, installed, as_ray.is_on(), os.sched_getaffinity(0), os.getuid()]


class _KeptPython:
    def __init__(self, python: list[str], path: list[str], environment: dict[str, str]) -> None:
        import socket
        import subprocess

        self.folder = tempfile.mkdtemp(prefix="stretto-")
        self.modules: set[str] = set()
        self._surroundings, self._environment = _surroundings(python), environment
        self._link, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            self._process = subprocess.Popen(
                [*python, "-c", _START, self.folder, *path],
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=theirs.fileno(),
                env=environment,
                start_new_session=True,
            )
        # It says when it listens.
        self._link.recv(64)
        self._link.setblocking(False)

    def read(self, name: str) -> str:
        with contextlib.suppress(FileNotFoundError), open(f"{self.folder}/{name}") as file:
            return file.read()
        return ""

    def suits(self, python: list[str], environment: dict[str, str], allowed: set[str]) -> bool:
        """`allowed` are the modules that the run may find imported."""
        with contextlib.suppress(BlockingIOError, ConnectionError):
            while self._link.recv(64):
                pass
        if self._process.poll() is not None or not (text := self.read("state")):
            return False
        state = json.loads(text)
        if state["has_users_code"] or self._surroundings != _surroundings(python):
            return False
        differences = environment.items() ^ self._environment.items()
        changed = {name for name, _ in differences - state["set"].items()}
        if any(name.startswith(READ_AT_START) or name in state["read"] for name in changed):
            return False
        return self.modules <= allowed and mentioned_in(state["libraries"], changed) is None

    def close_link(self) -> None:
        self._link.close()

    def end(self) -> None:
        self._process.kill()
        self._process.wait()
        self.close_link()
        shutil.rmtree(self.folder, ignore_errors=True)


_kept: _KeptPython | None = None
_in_use = threading.Lock()


def end() -> None:
    global _kept  # noqa: PLW0603
    if _kept is not None:
        _kept.end()
        _kept = None


def _end_unless_used() -> None:
    if not _in_use.locked():
        end()


def _forget() -> None:
    """It ends when the last copy of its link closes, so a fork of the driver must keep none."""
    global _kept  # noqa: PLW0603
    if _kept is not None:
        _kept.close_link()
        _kept = None


os.register_at_fork(after_in_child=_forget)
atexit.register(end)
_runtime.at_shutdown.append(_end_unless_used)


def _prepare(job: Job, python: list[str], path: list[str], variables: Mapping[str, str]) -> str:
    global _kept  # noqa: PLW0603
    packages = {package_of(name) for name in job.preload} & (HEAVY_PACKAGES - {"stretto"})
    packages = {name for name in packages if installed_place(name, path)}
    if not packages:
        return ""
    modules = [name for name in job.preload if package_of(name) in packages]
    environment = {**os.environ, **variables}
    if _kept is not None:
        # Where trials set variables, only what the script itself has imported is sure to be safe.
        earlier = [*_kept.modules, *_kept.read("learned").split()]
        spare = [] if job.variables_set else [it for it in earlier if package_of(it) in job.heavy]
        if _kept.suits(python, environment, {*modules, *spare}):
            modules += spare
        else:
            end()
    _kept = _kept or _KeptPython(python, path, environment)
    _kept.modules.update(modules)
    with open(f"{_kept.folder}/wanted", "w") as file:
        json.dump({"modules": modules, "as_ray": job.as_ray}, file)
    return _kept.folder


@contextlib.contextmanager
def serving(
    job: Job, python: list[str], path: list[str], variables: Mapping[str, str]
) -> Iterator[str]:
    """Gives the folder in which it takes requests, or "" if the run is to start its own Python."""
    if not _in_use.acquire(blocking=False):
        yield ""
        return
    try:
        yield _prepare(job, python, path, variables)
    finally:
        _in_use.release()
