"""Ray's retired spellings of the config classes."""

from stretto._api.configs import CheckpointConfig, FailureConfig, RunConfig
from stretto._api.resources import ScalingConfig

__all__ = ["CheckpointConfig", "FailureConfig", "RunConfig", "ScalingConfig"]
