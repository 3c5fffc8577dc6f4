"""Lets a Slurm job that is requeued find the runs that it had started."""

import collections
import json

from stretto import _core
from stretto._api import session as _session
from stretto._shared.storage.location import Location

_started: collections.Counter[tuple[str, str]] = collections.Counter()


class JobNote:
    """A small file in the storage, for the job's first, second, ... run under one name."""

    def __init__(self, storage: Location, name: str) -> None:
        # It loads OpenSSL, which a run outside a job is spared.
        import hashlib

        self._storage = storage
        _started[storage.folder, name] += 1
        digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:12]
        self._name = (
            f".stretto-jobs/{_core.slurm_job_key()}-{digest}-{_started[storage.folder, name]}"
        )

    @classmethod
    def if_in_job(cls, storage: Location, name: str) -> "JobNote | None":
        return cls(storage, name) if _core.slurm_job_key() and not _session.running else None

    def earlier_run(self) -> Location | None:
        if not _core.slurm_job_was_requeued() or not (noted := self._storage.read(self._name)):
            return None
        name, number = json.loads(noted)
        location = self._storage.child(name).fetched(to_write=True)
        return location if _core.newest_run(location.folder) == number else None

    def write(self, location: Location, number: int) -> None:
        name = self._storage.name_of(location.folder)
        self._storage.write(self._name, json.dumps([name, number]).encode())
