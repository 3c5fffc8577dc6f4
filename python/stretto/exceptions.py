"""The errors that Stretto raises. A wrong argument raises ValueError or TypeError."""

from collections.abc import Mapping
from types import MappingProxyType

__all__ = [
    "ExperimentInUseError",
    "JournalError",
    "ResourceError",
    "StorageError",
    "TrainingFailedError",
    "TrialError",
    "TuneError",
]


class TuneError(Exception):
    """A run could not go on, or `tune.run` ended with failed trials."""


class ResourceError(TuneError, ValueError):
    """A trial asks for more than there is."""


class StorageError(TuneError, OSError):
    """The experiment's folder is full or cannot be written."""


class JournalError(TuneError):
    """The experiment's journal is damaged, or was written by a newer release."""


class ExperimentInUseError(TuneError):
    """Another driver is running in the experiment's folder."""


class TrainingFailedError(TuneError, RuntimeError):
    """A trainer's workers failed. The first cause is this error's `__cause__`."""

    #: That cause, under the rank that met it.
    worker_failures: Mapping[int, BaseException] = MappingProxyType({})


class TrialError(TuneError):
    """A trial failed without an exception that can be raised here: a crash or a timeout, say."""
