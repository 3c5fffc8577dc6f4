"""The warm Python: imports the heavy modules once, and then forks a worker for each trial."""

import faulthandler
import gc
import os
import signal
import sys
import weakref
from typing import NoReturn

from stretto import _core
from stretto._shared import as_ray
from stretto._shared.objects import store
from stretto._worker import lightning_ranks
from stretto._worker.main_spec import MainSpec
from stretto._worker.preloading import preload, preload_unless_affected
from stretto._worker.shutdown import Shutdown
from stretto._worker.take_job import take_job
from stretto._worker.threads import set_thread_count
from stretto._worker.worker import Worker


def _require_safe_forks() -> None:
    if hazard := _core.fork_hazard():
        print(f"\n{hazard}", flush=True)
        os._exit(_core.UNSAFE_TO_FORK)


def _show_stacks_on_request(shutdown: Shutdown) -> None:
    flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT
    stack_file = os.open(os.environ["STRETTO_STACK_FILE"], flags, 0o600)
    shutdown.note_own_file(stack_file)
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


def _serve_nested(start: _core.NestedStart) -> NoReturn:
    """This fork becomes the warm Python of a trainer that a trial fits."""
    store_address, store_name, offset, size, *sys.path[:] = start.arguments
    store.attach({store_name: store_address})
    os.environ.clear()
    os.environ.update(variable.partition("=")[::2] for variable in start.environment)
    os.chdir(start.directory)
    if (threads := os.environ.get("OMP_NUM_THREADS", "")).isdigit():
        set_thread_count(int(threads))
    _serve((store_name, int(offset), int(size)))


def _serve(place: tuple[str, int, int]) -> NoReturn:
    # A collection during the imports would only find what is about to be frozen.
    gc.disable()
    job = take_job(store.ObjectRef(*place))
    if os.environ.pop("STRETTO_COLD_START", None) is None:
        preload(job.preload)
        preload_unless_affected(job.preload_with_care, job.variables_set)
        _require_safe_forks()
    job.logging.set_levels()
    shutdown = Shutdown()
    _show_stacks_on_request(shutdown)
    # What the preloaded modules would finalise belongs to this process. For torch that is every
    # operator library, which takes a worker several times as long as forking does.
    for finalizer in list(weakref.finalize._registry):  # type: ignore[attr-defined]
        finalizer.atexit = False
    # Made here, since each page that a worker writes to has to be copied first.
    worker = Worker(job, shutdown)
    sys.modules["__main__"].__spec__ = MainSpec(place)
    # Otherwise a worker's first collection would touch, and so copy, every page.
    gc.freeze()
    gc.enable()
    os.environ["STRETTO_NODE_FOLDER"] = scratch = os.environ.pop("STRETTO_SCRATCH")
    forked = _core.serve_forks(scratch)
    if isinstance(forked, _core.NestedStart):
        _serve_nested(forked)
    worker.work(forked)
