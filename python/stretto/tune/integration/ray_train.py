"""Reports from a trainer that is fitted inside a trial."""

import os
import shutil
from typing import Any

from stretto import _core
from stretto._api import session as _session
from stretto._api.checkpoint import Checkpoint
from stretto.tune.callback import Callback

__all__ = ["CHECKPOINT_PATH_KEY", "TuneReportCallback"]

CHECKPOINT_PATH_KEY = "checkpoint_path"


def _link_or_copy(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


class TuneReportCallback(Callback):
    """Passes the reports of a trainer that is fitted inside a trial on to that trial.

    Pass it in the trainer's `RunConfig(callbacks=...)`. A report with a checkpoint gains the metric
    `checkpoint_path`.

    Under a scheduler that pauses or clones trials, and without shared storage, the checkpoint
    becomes the trial's too. The workers of a resumed trial get it from `train.get_checkpoint()`.
    """

    def __init__(self) -> None:
        if _session.running is None:
            raise RuntimeError("TuneReportCallback is for a trainer that is built inside a trial.")

    def _start_from(self) -> Checkpoint | None:
        trial = _session.running
        return _session.get_checkpoint() if trial and trial.launch.checkpoint else None

    def on_trial_result(
        self, iteration: int, trials: Any, trial: Any, result: dict[str, Any], **info: Any
    ) -> None:
        host = _session.running
        assert host is not None
        metrics = {name: value for name, value in result.items() if name not in _core.ADDED_KEYS}
        staged = ""
        if name := result.get("checkpoint_dir_name"):
            saved = os.path.join(trial.local_path, name)
            path = os.path.join(trial.path, name)
            if host.launch.has_stand_in:
                path = path.replace(host.job.folder, host.job.drivers_folder, 1)
            metrics[CHECKPOINT_PATH_KEY] = path
            # The trainer's own folder does not follow a trial from such a node to the next.
            if host.job.may_pause or host.launch.has_stand_in:
                # The trial can resume only if the workers have asked for their checkpoint.
                if trial._run.view.info(0).can_pause:
                    host.session.newest_checkpoint()
                staged = host.session.open_staging()
                shutil.copytree(saved, staged, copy_function=_link_or_copy, dirs_exist_ok=True)
        host.report(metrics, staged)
