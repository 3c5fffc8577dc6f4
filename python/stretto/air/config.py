"""Ray's retired spellings of the config classes."""

from stretto._configs import CheckpointConfig, FailureConfig, RunConfig
from stretto._resources import ScalingConfig

__all__ = ["CheckpointConfig", "FailureConfig", "RunConfig", "ScalingConfig"]
