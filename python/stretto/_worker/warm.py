"""The warm Python: imports the heavy modules once, and then forks a worker for each trial."""

import faulthandler
import gc
import io
import linecache
import os
import signal
import sys
import weakref
from typing import NoReturn

from stretto import _core
from stretto._api import runtime as _runtime
from stretto._shared import as_ray
from stretto._shared.job import Job
from stretto._shared.objects import script, store
from stretto._worker import imports
from stretto._worker.followers import Followers
from stretto._worker.preloading import preload, preload_unless_affected
from stretto._worker.shutdown import Shutdown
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


def _set_up_on_node(job: Job, packed: store.ObjectRef) -> None:
    if job.python != sys.version_info[:2]:
        sys.exit(
            f"The driver has Python {job.python[0]}.{job.python[1]}, and this node {sys.version}."
        )
    # Slurm's warning of the job's end goes to every process, and it is the agent that acts on it.
    signal.signal(signal.SIGUSR1, signal.SIG_IGN)
    scratch = os.environ.get("STRETTO_SCRATCH") or os.environ["STRETTO_NODE_FOLDER"]
    moved = _core.unpack_modules(store.get(packed), scratch)
    sys.path[:] = [moved.get(path, path) for path in sys.path]
    job.folder = os.environ.get("STRETTO_STAND_IN", job.folder)
    directory = job.driver_directory
    if (job.directory_is_packed and directory in moved) or not os.path.isdir(directory):
        job.driver_directory = moved.get(directory, scratch)


def take_job(reference: store.ObjectRef) -> Job:
    job: Job = store.get(reference)
    store.attach(job.outer_stores)
    if job.modules:
        _set_up_on_node(job, job.modules)
    script.stands_in = True
    imports.keep_to(store.get(job.code))
    if job.as_ray:
        as_ray.turn_on()
    sys.argv = job.argv
    os.environ["TUNE_ORIG_WORKING_DIR"] = job.driver_directory
    for name, lines in job.sources.items():
        linecache.cache[name] = (sum(map(len, lines)), None, lines, name)
    _runtime.inherited_resources = job.resources
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(line_buffering=True, errors="backslashreplace")
    return job


def main(store_name: str, start: str, size: str) -> NoReturn:
    _core.die_with_parent()
    # A collection during the imports would only find what is about to be frozen.
    gc.disable()
    os.set_inheritable(_core.OBJECTS_FD, False)
    store.readable[store_name] = _core.OBJECTS_FD
    place = (store_name, int(start), int(size))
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
    worker, followers = Worker(job, shutdown), Followers(place)
    sys.modules["__main__"].__spec__ = followers
    # Otherwise a worker's first collection would touch, and so copy, every page.
    gc.freeze()
    gc.enable()
    os.environ["STRETTO_NODE_FOLDER"] = scratch = os.environ.pop("STRETTO_SCRATCH")
    worker.work(_core.Session.serve_forks(scratch), followers)
