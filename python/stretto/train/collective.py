"""Calls that every worker of a trainer makes together. They need no process group."""

import pickle
from typing import TypeVar

import cloudpickle

from stretto._api import session as _session
from stretto._shared import ray_names as _ray_names

__all__ = ["barrier", "broadcast_from_rank_zero"]
_ray_names.complete(globals())

_Data = TypeVar("_Data")


def broadcast_from_rank_zero(data: _Data) -> _Data:
    """Returns the data of the worker of rank 0 in every worker, once all have called it.

    Args:
        data: Anything that can be pickled. What the other workers pass is not used.
    """
    trial = _session.running
    if trial is None or trial.launch.rank.world_size <= 1:
        return data
    if trial.launch.rank.index == 0:
        trial.session.gather(cloudpickle.dumps(data))
        return data
    received: _Data = pickle.loads(trial.session.gather(b""))
    return received


def barrier() -> None:
    """Returns once every worker has called it."""
    broadcast_from_rank_zero(None)
