"""The names that Ray's scripts import from `train`. In a trial they do what `tune`'s do."""

from stretto._checkpoint import Checkpoint
from stretto._configs import CheckpointConfig, FailureConfig, RunConfig, SyncConfig
from stretto._resources import ScalingConfig
from stretto._results.result import Result
from stretto._session import get_checkpoint, get_context, report

__all__ = [
    "Checkpoint",
    "CheckpointConfig",
    "FailureConfig",
    "Result",
    "RunConfig",
    "ScalingConfig",
    "SyncConfig",
    "get_checkpoint",
    "get_context",
    "report",
]
