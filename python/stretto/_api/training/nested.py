"""A trainer inside a trial is a run of its own, on the resources that the trial borrows."""

import contextlib
import os
from collections.abc import Iterator

from stretto import _core
from stretto._api import runtime as _runtime
from stretto._api import session as _session
from stretto._api.configs import RunConfig


def folder_for(trial: _session.RunningTrial, config: RunConfig, named_folder: str) -> str:
    """A reused name resumes, so the folder must be this trial's alone."""
    trial.trainers += 1
    launch = trial.launch
    if not config.name:
        parent = os.path.dirname(named_folder) if config.storage_path else launch.trial_path
        return os.path.join(parent, f"train_{launch.trial_id}_{trial.trainers}")
    if launch.trial_id in named_folder:
        return named_folder
    return os.path.join(named_folder, launch.trial_id)


@contextlib.contextmanager
def borrowed(trial: _session.RunningTrial, request: _core.Request) -> Iterator[_runtime.Runtime]:
    runtime = _runtime.Runtime(trial.session.borrow(request), explicit=True)
    runtime._is_borrowed = True
    # It was set for the trial, and the workers' agent would take it for the user's choice.
    threads = os.environ.pop("OMP_NUM_THREADS", None) if trial.launch.threads else None
    try:
        yield runtime
    finally:
        if threads:
            os.environ["OMP_NUM_THREADS"] = threads
