"""Trains one model with several processes. Start with `stretto.train.torch.TorchTrainer`.

Each of those processes is a worker, and its rank is its number among them, from 0.
"""

from typing import TYPE_CHECKING as _TYPE_CHECKING
from typing import Any as _Any

from stretto._api.checkpoint import Checkpoint
from stretto._api.configs import CheckpointConfig, FailureConfig, RunConfig, SyncConfig
from stretto._api.context import TuneContext as TrainContext
from stretto._api.context import get_context
from stretto._api.resources import ScalingConfig
from stretto._api.results.result import Result
from stretto._api.session import get_checkpoint
from stretto._api.training.calls import CheckpointUploadMode, get_dataset_shard, report
from stretto._api.training.configs import BackendConfig, DataConfig
from stretto._shared.ray_names import submodule as _submodule
from stretto.exceptions import TrainingFailedError
from stretto.train import collective
from stretto.train._user_callback import UserCallback

WorkerGroupError = TrainingFailedError
TRAIN_DATASET_KEY = "train"

if _TYPE_CHECKING:
    from stretto.train import huggingface as huggingface
    from stretto.train import lightning as lightning
    from stretto.train import torch as torch
    from stretto.train import xgboost as xgboost

__all__ = [
    "TRAIN_DATASET_KEY",
    "BackendConfig",
    "Checkpoint",
    "CheckpointConfig",
    "CheckpointUploadMode",
    "DataConfig",
    "FailureConfig",
    "Result",
    "RunConfig",
    "ScalingConfig",
    "SyncConfig",
    "TrainContext",
    "TrainingFailedError",
    "UserCallback",
    "WorkerGroupError",
    "collective",
    "get_checkpoint",
    "get_context",
    "get_dataset_shard",
    "report",
]

if not _TYPE_CHECKING:

    def __getattr__(name: str) -> _Any:
        return _submodule(__name__, name, ("huggingface", "lightning", "torch", "xgboost"))
