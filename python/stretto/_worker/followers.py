"""The trial's side of the ranks that Lightning starts for `Trainer(devices=2)`.

Lightning starts them by running the main script again, which here would start another sweep. If
`__main__` has a spec, it runs that module instead; so ours names `follower`, which runs the trial.
Followers have no link to the agent. They leave their stats and any failure in a folder.
"""

import contextlib
import importlib.machinery
import os
import pickle
import sys
import time

from stretto import _core
from stretto._api import session as _session
from stretto._shared.objects import store
from stretto._worker.threads import set_thread_count

_SECONDS_FOR_FIRST_CAUSE = 1
_SECONDS_TO_END = 5


def folder_of(trial_process: int) -> str:
    return os.path.join(os.environ["STRETTO_NODE_FOLDER"], f"{trial_process}.followers")


class Followers(importlib.machinery.ModuleSpec):
    """The spec of `__main__`. Its name is read just before a rank is started, so other trials pay
    nothing.
    """

    def __init__(self, job_place: tuple[str, int, int]) -> None:
        super().__init__("", None)
        self._job_place = job_place
        self._folder = ""
        self._count = 0

    @property
    def name(self) -> str:
        trial = _session.running
        # Lightning has set the variable by now. Others, such as multiprocessing, read the spec too.
        by_lightning = os.environ.get("LOCAL_RANK") == "0" and "WORLD_SIZE" in os.environ
        if trial and by_lightning and not trial.launch.rank.world_size and not self.started:
            self._prepare(trial)
        if sys._getframe(1).f_globals.get("__name__") != "multiprocessing.spawn" or not trial:
            return "stretto._worker.follower"
        from stretto._worker.spawned import leave_brief

        leave_brief(trial, self._job_place)
        return "stretto._worker.spawned_main"

    @name.setter
    def name(self, ignored: str) -> None:
        pass

    @property
    def started(self) -> bool:
        return bool(self._folder)

    def first_cause(self, own: _core.Failure) -> _core.Failure:
        """A follower's death reaches us as a broken connection, before it is written down."""
        if self.started and own.kind == "collective":
            deadline = time.monotonic() + _SECONDS_FOR_FIRST_CAUSE
            while not self._read("failure") and time.monotonic() < deadline:
                time.sleep(0.02)
            if failure := self._read("failure"):
                return _core.decode_failure(failure)
        return own

    def await_ends(self) -> None:
        """They are killed when the trial's process goes, and may still have files to close."""
        deadline = time.monotonic() + _SECONDS_TO_END
        for rank in range(1, self._count + 1):
            note = os.path.join(self._folder, f"{rank}.done")
            while not os.path.exists(note) and time.monotonic() < deadline:
                time.sleep(0.01)

    def _prepare(self, trial: _session.RunningTrial) -> None:
        import shutil

        from stretto._api.training.lightning_observer import observe_lightning

        launch = trial.launch
        self._count = int(os.environ["WORLD_SIZE"]) - 1
        threads = launch.threads and max(launch.threads // int(os.environ["WORLD_SIZE"]), 1)
        if threads:
            set_thread_count(threads)
        self._folder = folder_of(os.getpid())
        # An earlier trial may have had this process id.
        shutil.rmtree(self._folder, ignore_errors=True)
        os.makedirs(self._folder)
        brief = {
            "launch": _core.encode(launch),
            "job": self._job_place,
            "stores": store.addresses(),
            "path": sys.path,
            "twin": trial.twin,
            "threads": threads,
        }
        with open(os.path.join(self._folder, "brief"), "wb") as file:
            pickle.dump(brief, file)
        trial.meter().after_beat = lambda: self._collect(trial.session)
        observe_lightning()

    def _read(self, name: str) -> bytes:
        with contextlib.suppress(OSError), open(os.path.join(self._folder, name), "rb") as file:
            return file.read()
        return b""

    def _collect(self, session: _core.Session) -> None:
        for name in os.listdir(self._folder):
            if name.endswith(".stats"):
                session.send_stats(_core.decode_rank_stats(self._read(name)))
        if failure := self._read("failure"):
            session.abandon(_core.decode_failure(failure))
