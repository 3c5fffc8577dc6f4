"""The trial's side of the ranks that Lightning starts for `Trainer(devices=2)`.

Lightning starts them by running the main script again, which here would start another sweep. If
`__main__` has a spec, it runs that module instead; so ours names `follower`, which runs the trial.
Followers have no link to the agent. They leave their pulses and any failure in a folder.
"""

import contextlib
import importlib.machinery
import os
import pickle
import sys
import time

from stretto import _core, _session
from stretto._objects import store
from stretto._worker.threads import set_thread_count

FOLDER_VARIABLE = "STRETTO_FOLLOWERS"
_SECONDS_FOR_FIRST_CAUSE = 1


class Followers:
    def __init__(self, trial: _session.RunningTrial, job_place: tuple[str, int, int]) -> None:
        self._trial = trial
        self._job_place = job_place
        self._folder = os.environ[FOLDER_VARIABLE] = f"{trial.launch.scratch}.followers"
        self.started = False
        sys.modules["__main__"].__spec__ = _MainSpec(self)

    def prepare(self) -> None:
        # Lightning has set this by now. Others, such as multiprocessing, read the spec too.
        if self.started or "LOCAL_RANK" not in os.environ or self._trial.launch.rank.world_size:
            return
        self.started = True
        launch = self._trial.launch
        threads = launch.threads and max(launch.threads // int(os.environ["WORLD_SIZE"]), 1)
        if threads:
            set_thread_count(threads)
        os.makedirs(self._folder, exist_ok=True)
        brief = {
            "launch": _core.encode(launch),
            "job": self._job_place,
            "stores": store.addresses(),
            "path": sys.path,
            "twin": self._trial.twin,
            "threads": threads,
        }
        with open(os.path.join(self._folder, "brief"), "wb") as file:
            pickle.dump(brief, file)
        self._trial.meter().after_beat = self._collect
        from stretto._training.lightning_observer import observe_lightning

        observe_lightning()

    def first_cause(self, own: _core.Failure) -> _core.Failure:
        """A follower's death reaches us as a broken connection, before it is written down."""
        if self.started and own.kind == "collective":
            deadline = time.monotonic() + _SECONDS_FOR_FIRST_CAUSE
            while not self._read("failure") and time.monotonic() < deadline:
                time.sleep(0.02)
            if failure := self._read("failure"):
                return _core.decode_failure(failure)
        return own

    def _read(self, name: str) -> bytes:
        with contextlib.suppress(OSError), open(os.path.join(self._folder, name), "rb") as file:
            return file.read()
        return b""

    def _collect(self) -> None:
        for name in os.listdir(self._folder):
            if name.endswith(".pulse"):
                self._trial.session.pulse(_core.decode_pulse(self._read(name)))
        if failure := self._read("failure"):
            self._trial.session.abandon(_core.decode_failure(failure))


class _MainSpec(importlib.machinery.ModuleSpec):
    """Its name is read just before a rank is started, so other trials pay nothing."""

    def __init__(self, followers: Followers) -> None:
        self._followers = followers
        super().__init__("", None)

    @property
    def name(self) -> str:
        self._followers.prepare()
        return "stretto._worker.follower"

    @name.setter
    def name(self, ignored: str) -> None:
        pass
