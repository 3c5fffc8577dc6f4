"""Hyperparameter tuning and distributed training, with a C++ core.

`stretto.tune` searches for good hyperparameters, `stretto.train` trains one model with several
processes, and `stretto.data` reads datasets for both. `stretto.optuna` runs scripts that were
written for Optuna.
"""

from typing import TYPE_CHECKING as _TYPE_CHECKING
from typing import Any as _Any

from stretto import _core, exceptions
from stretto._api.cache import cache
from stretto._api.runtime import (
    available_resources,
    cluster_resources,
    get_gpu_ids,
    init,
    is_initialized,
    shutdown,
)
from stretto._shared import ray_names as _ray_names
from stretto._shared.objects import format1 as _format1  # noqa: F401
from stretto._shared.objects.store import ObjectRef, get, put

if _TYPE_CHECKING:
    from stretto import air, data, optuna, train, tune

__version__: str = _core.VERSION
__all__ = [
    "ObjectRef",
    "air",
    "available_resources",
    "cache",
    "cluster_resources",
    "data",
    "exceptions",
    "get",
    "get_gpu_ids",
    "init",
    "is_initialized",
    "optuna",
    "put",
    "shutdown",
    "train",
    "tune",
]
# It lies below the table of names, so it cannot do this itself.
_ray_names.complete(vars(exceptions))

if not _TYPE_CHECKING:

    def __getattr__(name: str) -> _Any:
        return _ray_names.submodule(__name__, name, ("air", "data", "optuna", "train", "tune"))
