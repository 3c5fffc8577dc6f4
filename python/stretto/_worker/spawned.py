"""Gives a `spawn` or `forkserver` child of a trial what the user's script defines.

A plain Python's child runs the script again, which here could start another sweep. So it loads the
pickles that the trial has loaded, when it first misses a name.
"""

import os
import pickle
import sys
import threading
from collections.abc import Callable
from typing import Any

from stretto import _core
from stretto._api import session as _session
from stretto._shared.objects import store
from stretto._shared.objects.opaque import Codec
from stretto._shared.objects.script import made, publish_script_names
from stretto._worker.take_job import take_job

_VARIABLE = "STRETTO_SPAWN_BRIEF"


def leave_brief(trial: _session.RunningTrial, job_place: tuple[str, int, int]) -> None:
    path = os.path.join(os.environ["STRETTO_NODE_FOLDER"], f"{os.getpid()}.spawn")
    draft = f"{path}.{threading.get_native_id()}"
    with open(draft, "wb") as file:
        brief = (store.addresses(), job_place, store.with_definitions, trial.launch.encode())
        pickle.dump(brief, file)
    os.replace(draft, path)
    os.environ[_VARIABLE] = path


def set_up_child() -> Callable[[str], Any]:
    """Returns the `__getattr__` of the child's `__main__`."""
    with open(os.environ[_VARIABLE], "rb") as file:
        stores, job_place, references, launch = pickle.load(file)
    store.attach(stores)
    job = take_job(store.ObjectRef(*job_place))
    job.logging.set_levels()
    loads: list[Callable[[], object]] = [
        lambda: publish_script_names(store.get(job.trainable)[0]),
        lambda: _core.Launch.decode(launch).config(Codec(job.folder, job.rebound).decode),
        lambda: store.get([it for it in references if it != job.trainable]),
    ]
    job.logging.add_handlers()

    def find(name: str) -> Any:
        names = vars(sys.modules["__main__"])
        while loads and name not in names and name not in made and not name.startswith("__"):
            loads.pop(0)()
        if name not in names and name not in made:
            raise AttributeError(f"module '__main__' has no attribute '{name}'")
        return names[name] if name in names else made[name]

    return find
