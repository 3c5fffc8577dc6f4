"""What a training loop calls, beyond what any trial can."""

import contextlib
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from stretto import _session
from stretto._checkpoint import Checkpoint

if TYPE_CHECKING:
    from stretto.data import DataIterator


def _link_newest_checkpoint(trial: _session.RunningTrial, name: str) -> None:
    folder = trial.launch.trial_path
    for entry in os.scandir(folder):
        if entry.is_symlink() and (entry.name == name or not os.path.exists(entry.path)):
            with contextlib.suppress(OSError):
                os.remove(entry.path)
    numbered = (entry.name for entry in os.scandir(folder) if not entry.is_symlink())
    newest = max((n for n in numbered if n.removeprefix("checkpoint_").isdigit()), default=None)
    if newest:
        with contextlib.suppress(FileExistsError):
            os.symlink(newest, os.path.join(folder, name))


def report(
    metrics: Mapping[str, Any] | float | None = None,
    checkpoint: Checkpoint | None = None,
    checkpoint_dir_name: str | None = None,
    **named_metrics: Any,
) -> None:
    """Records rank 0's metrics, and one checkpoint with the files of all ranks.

    Every rank must call it equally often. It returns once all have, and the result is safe.
    `checkpoint_dir_name` becomes a link to the checkpoint's numbered folder.
    """
    name = checkpoint_dir_name
    if name is not None and (not name or name.startswith(".") or os.sep in name):
        raise ValueError(f"checkpoint_dir_name must be a plain folder name, not {name!r}.")
    trial = _session.running
    try:
        _session.report(metrics, checkpoint, **named_metrics)
    finally:
        if name and trial and trial.launch.rank.index == 0:
            with contextlib.suppress(FileNotFoundError):
                _link_newest_checkpoint(trial, name)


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
