"""Chooses where a new run goes."""

import os
import sys
from dataclasses import dataclass

from stretto import _core
from stretto._api import runtime as _runtime
from stretto._api.configs import RunConfig
from stretto._shared import arguments as _arguments
from stretto._shared.storage.location import Location
from stretto.tune._driver.requeue import JobNote


@dataclass
class Destination:
    location: Location
    # Set in a Slurm job.
    note: JobNote | None = None
    # This job began a run there before it was requeued.
    was_begun: bool = False


def leave_if_extra_task() -> None:
    """Under `srun python tune.py`, the first task drives one run on all of the job's nodes."""
    if _core.is_extra_slurm_task() and _runtime.current()._site.uses_srun:
        sys.exit(0)


def choose_destination(trainable_name: str, config: RunConfig) -> Destination:
    leave_if_extra_task()
    _arguments.instance("name", config.name, (str, os.PathLike), "a string")
    path = config.storage_path or config.local_dir
    if config.storage_filesystem is not None and not path:
        raise ValueError("storage_filesystem needs a storage_path on it, such as a bucket's name.")
    storage = Location.of(path or "~/ray_results", "storage_path", config.storage_filesystem)
    note = JobNote.if_in_job(storage, os.fspath(config.name or trainable_name))
    if note and (earlier := note.earlier_run()):
        return Destination(earlier, note, was_begun=True)
    name = config.name or _core.default_run_name(trainable_name)
    return Destination(storage.child(name).fetched(to_write=True), note)
