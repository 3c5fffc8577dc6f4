"""The warm Python: imports the heavy modules once, and then forks a worker for each trial."""

import faulthandler
import gc
import importlib
import os
import signal
import sys
from typing import NoReturn

from stretto import _core
from stretto._shared import as_ray
from stretto._shared.job import Job
from stretto._shared.objects import script, store
from stretto._standalone.late_imports import LateImports
from stretto._standalone.preloading import (
    keep_finalizers_from_forks,
    preload,
    preload_unless_affected,
)
from stretto._worker import lightning_ranks
from stretto._worker.main_spec import MainSpec
from stretto._worker.shutdown import Shutdown
from stretto._worker.take_job import take_job
from stretto._worker.threads import set_thread_count
from stretto._worker.worker import Worker


def _require_safe_forks() -> None:
    if hazard := _core.fork_hazard():
        print(f"\n{hazard}", flush=True)
        os._exit(_core.UNSAFE_TO_FORK)


def _show_stacks_on_request() -> None:
    flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT
    stack_file = os.open(os.environ["STRETTO_STACK_FILE"], flags, 0o600)
    faulthandler.register(signal.SIGURG, stack_file)
    faulthandler.enable(2)
    paths = [as_ray.SITE, os.environ.get("PYTHONPATH", "")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))


def main(store_name: str, start: str, size: str) -> NoReturn:
    _core.die_with_parent()
    os.set_inheritable(_core.OBJECTS_FD, False)
    store.readable[store_name] = _core.OBJECTS_FD
    lightning_ranks.replace_launchers()
    _serve((store_name, int(start), int(size)))


def take_surroundings(start: _core.NestedStart, defaults: dict[str, str]) -> None:
    """Takes the import path, the variables and the directory that a new Python would have."""
    sys.path[:] = start.arguments[4:]
    threads = os.environ.get("OMP_NUM_THREADS")
    os.environ.clear()
    os.environ.update(defaults)
    os.environ.update(variable.partition("=")[::2] for variable in start.environment)
    os.chdir(start.directory)
    if (wanted := os.environ.get("OMP_NUM_THREADS", "")).isdigit() and wanted != threads:
        set_thread_count(int(wanted))


def serve_nested(
    start: _core.NestedStart, defaults: dict[str, str], learned_path: str = ""
) -> NoReturn:
    """This fork becomes the warm Python of another run: a trial's trainer, or a driver's next."""
    store_address, store_name, offset, size = start.arguments[:4]
    store.attach({store_name: store_address})
    take_surroundings(start, defaults)
    importlib.invalidate_caches()
    script.forget()
    store.with_definitions.clear()
    _serve((store_name, int(offset), int(size)), learned_path)


def _freeze(job: Job) -> Worker:
    """Call it after any imports, since a worker must know which objects are its trial's."""
    gc.unfreeze()
    shutdown = Shutdown()
    keep_finalizers_from_forks()
    # Made here, since each page that a worker writes to has to be copied first.
    worker = Worker(job, shutdown)
    # Otherwise a worker's first collection would touch, and so copy, every page.
    gc.freeze()
    return worker


def _serve(place: tuple[str, int, int], learned_path: str = "") -> NoReturn:
    # A collection during the imports would only find what is about to be frozen.
    gc.disable()
    job = take_job(store.ObjectRef(*place))
    is_cold = os.environ.pop("STRETTO_COLD_START", None) is not None
    if not is_cold:
        preload(job.preload)
        preload_unless_affected(job.preload_with_care, job.variables_set)
        _require_safe_forks()
    job.logging.set_levels()
    _show_stacks_on_request()
    sys.modules["__main__"].__spec__ = MainSpec(place)
    os.environ["STRETTO_NODE_FOLDER"] = scratch = os.environ.pop("STRETTO_SCRATCH")
    late = LateImports(_core.imports_path(scratch), () if is_cold else job.heavy, job.variables_set)
    late.leave_out(job.preload_with_care)
    worker = _freeze(job)
    gc.enable()

    def preload_more() -> None:
        nonlocal worker
        gc.disable()
        if late.preload():
            worker = _freeze(job)
            with open(learned_path or os.devnull, "w") as file:
                file.write("\n".join(late.modules))
        gc.enable()

    forked = _core.serve_forks(scratch, preload_more)
    if isinstance(forked, _core.NestedStart):
        serve_nested(forked, {})
    worker.work(forked)
