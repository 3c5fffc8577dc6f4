"""Sets a process up for the trials of a run."""

import io
import linecache
import os
import signal
import sys

from stretto import _core
from stretto._api import runtime as _runtime
from stretto._shared import as_ray
from stretto._shared.job import Job
from stretto._shared.objects import script, store
from stretto._worker import imports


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
    job.drivers_folder, job.folder = job.folder, os.environ.get("STRETTO_STAND_IN", job.folder)
    directory = job.driver_directory
    if (job.directory_is_packed and directory in moved) or not os.path.isdir(directory):
        job.driver_directory = moved.get(directory, scratch)


def take_job(reference: store.ObjectRef) -> Job:
    job: Job = store.get(reference)
    # On a lent node, the outer run's objects are with that node's own agent.
    if on_this_node := os.environ.get("STRETTO_OUTER_OBJECTS"):
        job.outer_stores = dict.fromkeys(job.outer_stores, on_this_node)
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
