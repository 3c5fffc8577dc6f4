"""Ray's retired spellings."""

from stretto._api.checkpoint import Checkpoint
from stretto._api.results.result import Result
from stretto.air import config, session
from stretto.air.config import CheckpointConfig, FailureConfig, RunConfig, ScalingConfig

__all__ = [
    "Checkpoint",
    "CheckpointConfig",
    "FailureConfig",
    "Result",
    "RunConfig",
    "ScalingConfig",
    "config",
    "session",
]
