"""Imports modules before the forks, but none that would make a fork differ from a new Python."""

import contextlib
import importlib
import mmap
import os
import signal
import sys
import weakref
from collections.abc import Collection, Iterator
from typing import Any

from .generators import loaded_generators, state_of
from .packages import package_of
from .variables import ANY_VARIABLE

# Python or the system's library reads the variables that begin so when a process starts.
READ_AT_START = ("PYTHON", "LD_", "LANG", "LC_", "MALLOC_", "GLIBC_", "TZ")
_MOST_PROBE_SECONDS = 300
_GPU_DEVICES = ("/dev/nvidia-uvm", "/dev/kfd", "/dev/dxg")


def preload(modules: list[str]) -> None:
    for name in modules:
        # A trial that needs the module meets the error itself, with its own traceback.
        with contextlib.suppress(Exception):
            importlib.import_module(name)


def keep_finalizers_from_forks() -> None:
    """What the preloaded modules would finalise belongs to this process.

    For torch that is every operator library, which takes several times as long as forking does.
    """
    for finalizer in list(weakref.finalize._registry):  # type: ignore[attr-defined]
        finalizer.atexit = False


def native_libraries() -> set[str]:
    with open("/proc/self/maps", errors="surrogateescape") as lines:
        rows = [line.rstrip("\n").split(maxsplit=5) for line in lines]
    return {row[5] for row in rows if "x" in row[1] and row[-1].startswith("/")}


def mentioned_in(libraries: Collection[str], variables: Collection[str]) -> str | None:
    """Native code reads the environment unseen, but it must hold the variable's name."""
    for library in libraries if variables else ():
        if ANY_VARIABLE in variables:
            if not library.startswith(os.path.dirname(os.__file__) + "/lib-dynload"):
                return ANY_VARIABLE
            continue
        with open(library, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
            for name in variables:
                if data.find(os.fsencode(name) + b"\0") >= 0:
                    return name
    return None


@contextlib.contextmanager
def noting_reads() -> Iterator[set[str]]:
    """Gives the variables that Python code looks up meanwhile."""
    read: set[str] = set()
    environment: Any = type(os.environ)
    look_up = environment.__getitem__

    def noted(self: Any, name: str | bytes) -> Any:
        read.add(os.fsdecode(name))
        return look_up(self, name)

    environment.__getitem__ = noted
    try:
        yield read
    finally:
        environment.__getitem__ = look_up


def fork_hazard() -> str | None:
    """What this process has started that a fork would lack."""
    # BLAS ends its own threads at a fork, and starts them again when it needs them.
    if (child := os.fork()) == 0:
        os._exit(0)
    os.waitpid(child, 0)
    for thread in set(os.listdir("/proc/self/task")) - {str(os.getpid())}:
        with contextlib.suppress(OSError), open(f"/proc/self/task/{thread}/comm") as name:
            if not name.read().startswith("jemalloc"):
                return "starts threads"
    for descriptor in os.listdir("/proc/self/fd"):
        if os.path.realpath(f"/proc/self/fd/{descriptor}") in _GPU_DEVICES:
            return "starts CUDA"
    return None


def _import_and_judge(name: str, variables: Collection[str], is_late: bool) -> str | None:
    """For a process that is thrown away. Returns what is wrong with importing it before a fork."""
    known = native_libraries()
    states = [(it, state_of(it)) for it in loaded_generators()] if is_late else []
    with noting_reads() as read:
        preload([name])
    if ANY_VARIABLE in variables and read:
        read.add(ANY_VARIABLE)
    variable = min(read.intersection(variables), default=None)
    if variable := variable or mentioned_in(native_libraries() - known, variables):
        return (
            f"may read {'a variable' if variable == ANY_VARIABLE else variable}, which trials set"
        )
    if any(state_of(generator) != state for generator, state in states):
        return "draws random numbers"
    return fork_hazard() if is_late else None


def _ask_a_fork(modules: list[str], variables: Collection[str], is_late: bool) -> tuple[int, str]:
    """Returns how many can be imported, and what is wrong with the next."""
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        try:
            signal.alarm(_MOST_PROBE_SECONDS)
            for name in modules:
                if name not in sys.modules and (why := _import_and_judge(name, variables, is_late)):
                    os.write(writing, os.fsencode(why))
                    break
                os.write(writing, b"\n")
        finally:
            os._exit(0)
    os.close(writing)
    os.waitpid(child, 0)
    os.set_blocking(reading, False)
    with open(reading, "rb", buffering=0) as answer:
        *passed, why = os.fsdecode(answer.readall() or b"").split("\n")
    return len(passed), why or "crashes or hangs"


def preload_unless_affected(
    modules: list[str], variables: Collection[str], *, is_late: bool = False
) -> list[str]:
    """An import cannot be undone, so each is tried in a fork first. Returns why any is left out.

    A trial has made a late import in the midst of its work, and more can be wrong with that.
    """
    causes = []
    while modules := [name for name in modules if name not in sys.modules]:
        count, why = _ask_a_fork(modules, variables, is_late)
        preload(modules[:count])
        if count == len(modules):
            break
        causes.append(f"importing {modules[count]} {why}.")
        unfit = package_of(modules[count]) if is_late else modules[count]
        modules = [it for it in modules[count:] if not f"{it}.".startswith(f"{unfit}.")]
    return causes
