"""Hyperparameter tuning and distributed training with a C++ core, under Ray's API."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING
from typing import Any as _Any

from stretto import _core, exceptions
from stretto._api.runtime import (
    available_resources,
    cluster_resources,
    get_gpu_ids,
    init,
    is_initialized,
    shutdown,
)
from stretto._shared.objects.store import ObjectRef, get, put
from stretto._shared.ray_names import why_absent as _why_absent

if _TYPE_CHECKING:
    from stretto import air, data, train, tune

__version__: str = _core.VERSION
__all__ = [
    "ObjectRef",
    "air",
    "available_resources",
    "cluster_resources",
    "data",
    "exceptions",
    "get",
    "get_gpu_ids",
    "init",
    "is_initialized",
    "put",
    "shutdown",
    "train",
    "tune",
]

if not _TYPE_CHECKING:

    def __getattr__(name: str) -> _Any:
        if name in ("air", "cloudpickle", "data", "train", "tune"):
            return _import_module(f"stretto.{name}")
        raise AttributeError(_why_absent(name) or f"module 'stretto' has no attribute '{name}'")
