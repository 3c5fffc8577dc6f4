"""Runs a program in a fork of a warm Python as a new Python would run it."""

import atexit
import contextlib
import ctypes
import faulthandler
import fcntl
import gc
import importlib.machinery
import os
import runpy
import signal
import stat
import sys
import threading
import time
import types
from typing import Any, NoReturn

from .generators import loaded_generators
from .unfinished import close, unfinished_among


def can_run(target: list[str]) -> bool:
    """Python itself is left to run a folder or an archive, and to say that a file is missing."""
    if target[0] in ("-c", "-m"):
        return True
    with contextlib.suppress(OSError), open(target[0], "rb") as file:
        return b"\0" not in file.read()
    return False


def _renew_libraries() -> None:
    """Each of these has looked at its process when it was imported."""
    for generator in loaded_generators():
        generator.seed(int.from_bytes(os.urandom(4), "little"))
    modules: dict[str, Any] = sys.modules
    if logging := modules.get("logging"):
        logging._startTime = time.time_ns() if isinstance(logging._startTime, int) else time.time()
    if process := modules.get("multiprocessing.process"):
        process.ORIGINAL_DIR = os.getcwd()
    sys.path_importer_cache.clear()


def _show_stack_on_request() -> int:
    """Returns the descriptor that it has opened."""
    flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT
    stack_file = os.open(os.environ["STRETTO_STACK_FILE"], flags, 0o600)
    faulthandler.register(signal.SIGURG, stack_file)
    return stack_file


def _new_main() -> dict[str, Any]:
    """The old module is frozen, so nothing that it held would ever be collected."""
    old, new = sys.modules["__main__"], types.ModuleType("__main__")
    vars(new).update({name: value for name, value in vars(old).items() if name.startswith("__")})
    sys.modules.update({name: new for name in ("__main__", "__mp_main__") if name in sys.modules})
    return vars(new)


def _is_being_written(descriptor: int) -> bool:
    with contextlib.suppress(OSError):
        status = os.fstat(descriptor)
        is_named_file = stat.S_ISREG(status.st_mode) and status.st_nlink > 0
        return (
            is_named_file and fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE != os.O_RDONLY
        )
    return False


def _exit(status: int, stack_file: int) -> NoReturn:
    """Takes the steps of Python's exit. Tearing torch down would take longer than many a trial."""
    threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()
    # Python would have halted the other threads, and now they may meet a closed file.
    threading.excepthook = lambda arguments: None
    objects = gc.get_objects()
    ending = {kind for kind in set(map(type, objects)) if hasattr(kind, "__del__")}
    finalize = ctypes.PYFUNCTYPE(None, ctypes.py_object)(
        ("PyObject_CallFinalizer", ctypes.pythonapi)
    )
    close(unfinished_among(it for it in objects if type(it) in ending), finalize)
    for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
        with contextlib.suppress(Exception):
            stream.flush()  # type: ignore[union-attr]
    ctypes.CDLL(None).fflush(None)
    if status < 0:
        signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    # What is still open is a native library's, such as HDF5's, which needs a real exit.
    others = set(map(int, os.listdir("/proc/self/fd"))) - {1, 2, stack_file}
    if any(map(_is_being_written, others)):
        sys.exit(status)
    os._exit(status)


def _execute(target: list[str]) -> None:
    names = _new_main()
    if target[0] == "-m":
        runpy._run_module_as_main(target[1])  # type: ignore[attr-defined]
    elif target[0] == "-c":
        exec(compile(target[1], "<string>", "exec", dont_inherit=True), names)
    else:
        path = os.path.join(os.getcwd(), target[0])
        loader = importlib.machinery.SourceFileLoader("__main__", path)
        names.update(__file__=path, __cached__=None, __loader__=loader)
        exec(compile(loader.get_data(path), path, "exec", dont_inherit=True), names)


def run(interpreter: list[str], target: list[str]) -> NoReturn:
    """`target` is a script, or "-m" or "-c" and its value; then the program's arguments."""
    sys.argv[:] = [target[0], *target[2:]] if target[0] in ("-c", "-m") else target
    sys.orig_argv[:] = [*interpreter[interpreter[0].endswith("env") :], *target]
    _renew_libraries()
    stack_file, status = _show_stack_on_request(), 0
    try:
        _execute(target)
    except SystemExit as ending:
        if not isinstance(ending.code, int | None):
            print(ending.code, file=sys.stderr)
        status = (ending.code or 0) % 256 if isinstance(ending.code, int | None) else 1
    except BaseException as error:
        frames = error.__traceback__
        while frames is not None and frames.tb_frame.f_code.co_filename == __file__:
            frames = frames.tb_next
        sys.excepthook(type(error), error.with_traceback(frames), frames)
        status = -signal.SIGINT if isinstance(error, KeyboardInterrupt) else 1
    _exit(status, stack_file)
