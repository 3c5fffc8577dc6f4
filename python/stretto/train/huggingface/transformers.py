"""The Transformers `Trainer` in a TorchTrainer."""

import os
import shutil
from collections.abc import Iterator
from typing import Any, TypeVar

import torch
import transformers

from stretto._api import session as _session
from stretto._api.training.batch_stream import BatchStream

__all__ = ["RayTrainReportCallback", "prepare_trainer"]

_Trainer = TypeVar("_Trainer")


def _latest_metrics(state: Any) -> dict[str, Any]:
    return {name: value for logged in state.log_history for name, value in logged.items()}


class RayTrainReportCallback(transformers.TrainerCallback):  # type: ignore[misc]
    """A Transformers callback that reports whenever the `Trainer` saves.

    The report has the latest value of each logged metric, and the saved files in the checkpoint's
    subfolder `checkpoint`. If the `Trainer` never saves, each evaluation is reported.
    """

    CHECKPOINT_NAME = "checkpoint"

    def on_evaluate(self, args: Any, state: Any, control: Any, **info: Any) -> None:
        if args.save_strategy == "no":
            _session.report(_latest_metrics(state))

    def on_save(self, args: Any, state: Any, control: Any, **info: Any) -> None:
        metrics = _latest_metrics(state)
        trial = _session.running
        if trial is None:
            _session.report(metrics)
            return
        saved = os.path.join(args.output_dir, f"checkpoint-{state.global_step}")
        # Ranks may share the folder, and so must not copy it while another is writing.
        if torch.distributed.is_initialized():
            torch.distributed.barrier()
        shared = os.path.isabs(args.output_dir) or trial.job.working_directory != "scratch"
        staged = ""
        if os.path.isdir(saved) and not (shared and trial.launch.rank.local_index > 0):
            staged = trial.session.open_staging()
            shutil.copytree(saved, os.path.join(staged, self.CHECKPOINT_NAME))
        trial.report(metrics, staged)


class _AsDataset(torch.utils.data.IterableDataset):  # type: ignore[misc]
    def __init__(self, batches: BatchStream) -> None:
        self._batches = batches

    def __iter__(self) -> Iterator[Any]:
        return iter(self._batches)

    def __len__(self) -> int:
        return len(self._batches)


def _as_loader(batches: BatchStream) -> Any:
    return torch.utils.data.DataLoader(
        _AsDataset(batches), batch_size=None, collate_fn=lambda it: it
    )


def prepare_trainer(trainer: _Trainer) -> _Trainer:
    """Lets a Transformers `Trainer` take the result of `iter_torch_batches` as a dataset.

    Args:
        trainer: The `Trainer`, which is changed and returned.
    """
    patched: Any = trainer
    for_training, for_evaluation = patched.get_train_dataloader, patched.get_eval_dataloader

    def get_train_dataloader() -> Any:
        ours = isinstance(patched.train_dataset, BatchStream)
        return _as_loader(patched.train_dataset) if ours else for_training()

    def get_eval_dataloader(eval_dataset: Any = None) -> Any:
        meant = patched.eval_dataset if eval_dataset is None else eval_dataset
        if isinstance(meant, str):
            meant = patched.eval_dataset[meant]
        return _as_loader(meant) if isinstance(meant, BatchStream) else for_evaluation(eval_dataset)

    patched.get_train_dataloader = get_train_dataloader
    patched.get_eval_dataloader = get_eval_dataloader
    return trainer
