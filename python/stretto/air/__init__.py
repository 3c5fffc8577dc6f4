"""Ray's retired spellings."""

from typing import TYPE_CHECKING as _TYPE_CHECKING
from typing import Any as _Any

from stretto._api.checkpoint import Checkpoint
from stretto._api.configs import CheckpointConfig, FailureConfig, RunConfig
from stretto._api.resources import ScalingConfig
from stretto._api.results.result import Result
from stretto._shared.ray_names import submodule as _submodule
from stretto.air import session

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

if not _TYPE_CHECKING:

    def __getattr__(name: str) -> _Any:
        return _submodule(__name__, name)
