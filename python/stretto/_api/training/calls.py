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
    """When `report` stores a checkpoint. `ASYNC` acts as `SYNC`, and `NO_UPLOAD` is refused."""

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
    """Records the metrics of one iteration of a trainer, and a checkpoint if there is one.

    Every worker must call it equally often. It returns once all of them have, and the result is
    stored.

    Args:
        metrics: A dict of values by name. Only those of the worker of rank 0 are kept.
        checkpoint: This worker's saved state, if it has any. The files of all workers become one
            checkpoint.
        checkpoint_dir_name: A name for the checkpoint. It becomes a link to the checkpoint's
            numbered folder.
        checkpoint_upload_mode: Leave it out. A checkpoint is always stored when the call returns.
        delete_local_checkpoint_after_upload: If true, your own folder is deleted once it is copied.
        checkpoint_upload_fn: It is refused, since Stretto copies each checkpoint itself.
        **named_metrics: Further metrics, as in `report(loss=0.3)`.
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
    """Returns this worker's part of one of the trainer's `datasets`.

    Args:
        dataset_name: Its key in `datasets`. It can be left out if there is only one.

    Examples:
        ```python
        from stretto import data, train
        from stretto.train.data_parallel_trainer import DataParallelTrainer

        def loop():
            batches = train.get_dataset_shard("train").iter_batches(batch_size=10)
            train.report({"rows": sum(len(batch["id"]) for batch in batches)})

        scaling = train.ScalingConfig(num_workers=2)
        datasets = {"train": data.range(100)}
        trainer = DataParallelTrainer(loop, datasets=datasets, scaling_config=scaling)
        print(trainer.fit().metrics["rows"])  # 50
        ```
    """
    shards = _session.running.shards if _session.running else {}
    if dataset_name is None and len(shards) == 1:
        (dataset_name,) = shards
    if dataset_name not in shards:
        has = f"has {', '.join(map(repr, shards))}" if shards else "was given no datasets="
        raise KeyError(f"There is no dataset named {dataset_name!r}: the trainer {has}.")
    shard: DataIterator = shards[dataset_name]
    return shard
