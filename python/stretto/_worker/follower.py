"""A rank that Lightning has started: it runs the trial again, and its reports count for nothing."""

import contextlib
import gc
import os
import pickle
import signal
import sys
import tempfile
import threading
from typing import Any, NoReturn, cast

from stretto import _core
from stretto._shared.objects import store
from stretto._worker import relay, warm
from stretto._worker.followers import Followers, folder_of
from stretto._worker.preloading import preload
from stretto._worker.shutdown import Shutdown, flush_output
from stretto._worker.threads import set_thread_count
from stretto._worker.worker import Worker

FOLDER_VARIABLE = "STRETTO_FOLLOWERS"


def _leave_note(name: str, contents: bytes, *, replace: bool) -> None:
    path = os.path.join(os.environ[FOLDER_VARIABLE], name)
    draft = f"{path}.{threading.get_native_id()}"
    with contextlib.suppress(OSError):
        with open(draft, "wb") as file:
            file.write(contents)
        (os.replace if replace else os.link)(draft, path)


def _fail(failure: _core.Failure) -> None:
    failure.rank = int(os.environ["LOCAL_RANK"])
    _leave_note("failure", _core.encode(failure), replace=False)


class _MuteSession:
    """What a trial uses of a _core.Session."""

    def __init__(self, launch: _core.Launch) -> None:
        self._launch = launch

    def enter_temporary_folder(self) -> None:
        os.chdir(self._launch.scratch)

    def enter_working_folder(self) -> None:
        os.chdir(self._launch.working_folder())

    def note_checkpoint_read(self, was_read: bool) -> None:
        pass

    def begin(self, **abilities: bool) -> None:
        pass

    def newest_checkpoint(self) -> str:
        return self._launch.checkpoint

    def sequence(self) -> int:
        return self._launch.sequence

    def report(self, *report: object) -> _core.Verdict:
        return _core.Verdict.PROCEED

    def note_epoch(self, global_batch: int, entered: bool) -> None:
        pass

    def stopped(self) -> bool:
        return False

    checkpoint_wanted = stopped

    def open_staging(self) -> str:
        return tempfile.mkdtemp(dir=os.environ[FOLDER_VARIABLE])

    def send_stats(self, stats: _core.RankStats) -> None:
        stats.rank = int(os.environ["LOCAL_RANK"])
        _leave_note(f"{stats.rank}.stats", _core.encode(stats), replace=True)


def _brief() -> dict[str, Any]:
    with open(os.path.join(os.environ[FOLDER_VARIABLE], "brief"), "rb") as file:
        return dict(pickle.load(file))


def follow() -> NoReturn:
    brief = _brief()
    sys.path[:] = brief["path"]
    store.attach(brief["stores"])
    job = warm.take_job(store.ObjectRef(*brief["job"]))
    if not brief["twin"]:
        preload(job.preload)
        gc.freeze()
    job.logging.set_levels()
    sys.modules["__main__"].__spec__ = Followers(brief["job"])
    launch = _core.decode_launch(brief["launch"])

    def once_loaded() -> None:
        from stretto._api.training.lightning_observer import observe_lightning

        if brief["threads"]:
            set_thread_count(brief["threads"])
        observe_lightning()

    shutdown = Shutdown()
    failure = Worker(job, shutdown).attempt(
        cast(_core.Session, _MuteSession(launch)), launch, once_loaded
    )
    flush_output()
    # A broken connection means that rank 0 has ended, and knows why.
    if failure and failure.kind != "collective":
        _fail(failure)
        # Until the trial is ended, so that no other rank meets a broken connection.
        while True:
            signal.pause()
    shutdown.finish()
    _leave_note(f"{os.environ['LOCAL_RANK']}.done", b"", replace=True)
    os._exit(0)


def _watch() -> None:
    """Starts the rank, and names it if it crashes. Lightning would kill rank 0 and say nothing."""
    os.environ[FOLDER_VARIABLE] = folder_of(os.getppid())
    if twin := _brief()["twin"]:
        status = relay.send_to_twin(twin, "stretto._worker.follower:follow", [], [1, 2])()
    else:
        if (pid := os.fork()) == 0:
            follow()
        status = os.waitpid(pid, 0)[1]
    if status:
        _fail(_core.death_failure(status))


if __name__ == "__main__":
    _watch()
