"""What a training loop calls, beyond what any trial can."""

import contextlib
import enum
import os
import shutil
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from stretto._api import session as _session
from stretto._api.checkpoint import Checkpoint

if TYPE_CHECKING:
    from stretto.data import DataIterator


class CheckpointUploadMode(enum.Enum):
    """A checkpoint is always safe when `report` returns, so ASYNC is the same as SYNC."""

    SYNC = "SYNC"
    ASYNC = "ASYNC"
    NO_UPLOAD = "NO_UPLOAD"


def _link(checkpoint: str, name: str) -> None:
    folder, numbered = os.path.split(checkpoint)
    for entry in os.scandir(folder):
        if entry.is_symlink() and (entry.name == name or not os.path.exists(entry.path)):
            with contextlib.suppress(OSError):
                os.remove(entry.path)
    with contextlib.suppress(FileExistsError):
        os.symlink(numbered, os.path.join(folder, name))


def report(
    metrics: Mapping[str, Any] | float | None = None,
    checkpoint: Checkpoint | None = None,
    checkpoint_dir_name: str | None = None,
    checkpoint_upload_mode: CheckpointUploadMode = CheckpointUploadMode.SYNC,
    delete_local_checkpoint_after_upload: bool | None = None,
    checkpoint_upload_fn: object = None,
    **named_metrics: Any,
) -> None:
    """Records rank 0's metrics, and one checkpoint with the files of all ranks.

    Every rank must call it equally often. It returns once all have, and the result is safe.
    `checkpoint_dir_name` becomes a link to the checkpoint's numbered folder.
    """
    if checkpoint_upload_fn or checkpoint_upload_mode is CheckpointUploadMode.NO_UPLOAD:
        raise ValueError("Stretto copies each checkpoint itself. Leave the upload arguments out.")
    if named_metrics.get("validation") is True:
        raise ValueError("Stretto has no validation tasks. Validate in the training loop.")
    name = checkpoint_dir_name
    if name is not None and (not name or name.startswith(".") or os.sep in name):
        raise ValueError(f"checkpoint_dir_name must be a plain folder name, not {name!r}.")
    trial = _session.running
    names_it = name and trial and trial.launch.rank.index == 0
    before = trial.session.last_saved() if trial and names_it else ""
    try:
        _session.report(metrics, checkpoint, **named_metrics)
    finally:
        # A report that stops the trial raises, and has saved its checkpoint all the same.
        if name and trial and names_it and (saved := trial.session.last_saved()) != before:
            with contextlib.suppress(FileNotFoundError):
                _link(saved, name)
        if delete_local_checkpoint_after_upload and checkpoint:
            shutil.rmtree(checkpoint.path, ignore_errors=True)


def get_dataset_shard(dataset_name: str | None = None) -> "DataIterator":
    """This rank's part of one of the trainer's `datasets`."""
    shards = _session.running.shards if _session.running else {}
    if dataset_name is None and len(shards) == 1:
        (dataset_name,) = shards
    if dataset_name not in shards:
        has = f"has {', '.join(map(repr, shards))}" if shards else "was given no datasets="
        raise KeyError(f"There is no dataset named {dataset_name!r}: the trainer {has}.")
    shard: DataIterator = shards[dataset_name]
    return shard
