"""Converts the arguments that say where a new run goes; see src/control/destination.h."""

import os
import sys
from dataclasses import dataclass

from stretto import _core
from stretto._api import runtime as _runtime
from stretto._api.configs import RunConfig
from stretto._shared import arguments as _arguments
from stretto._shared.cluster import agent
from stretto._shared.storage.location import Location
from stretto.tune._driver import ray_variables


@dataclass
class Destination:
    location: Location
    # It is None for a restore, whose folder the user has named.
    chosen: _core.Destination | None = None

    @property
    def was_begun(self) -> bool:
        """Whether this job began the run there before it was requeued."""
        return self.chosen is not None and self.chosen.was_begun


def leave_if_extra_task() -> None:
    """Under `srun python tune.py`, the first task drives one run on all of the job's nodes."""
    if (job := _runtime.batch_job()) and job.is_extra_task:
        _runtime.current()._platform.serve_as_extra_task([agent.PROGRAM])
        sys.exit(0)


def choose_destination(trainable_name: str, config: RunConfig) -> Destination:
    if _runtime.inherited_resources is None:
        # The run needs its platform anyway, which is then looked for only once.
        _runtime.current()
    leave_if_extra_task()
    ray_variables.warn_of_those_without_effect()
    _arguments.instance("name", config.name, (str, os.PathLike), "a string")
    path = config.storage_path or config.local_dir
    if config.storage_filesystem is not None and not path:
        raise ValueError("storage_filesystem needs a storage_path on it, such as a bucket's name.")
    storage = Location.of(path or _core.DEFAULT_STORAGE, "storage_path", config.storage_filesystem)
    storage = storage.for_a_driver()
    chosen = _core.Destination(
        storage.folder,
        storage.store,
        lambda folder: storage.at(folder).fetched(to_write=True),
        os.fspath(config.name or ray_variables.default_name(trainable_name)),
        trainable_name,
        _runtime.batch_job(),
    )
    return Destination(storage.at(chosen.folder), chosen)
