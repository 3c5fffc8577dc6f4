"""Data-parallel training with PyTorch."""

try:
    import torch as _torch  # noqa: F401
except ModuleNotFoundError as error:
    error.msg = f"stretto.train.torch needs {error.name}. Run: pip install torch"
    raise

from stretto._api.training.devices import get_device, get_devices
from stretto._shared import ray_names as _ray_names
from stretto.train.torch._loader import prepare_data_loader
from stretto.train.torch._model import enable_reproducibility, prepare_model
from stretto.train.torch._trainer import TorchConfig, TorchTrainer

__all__ = [
    "TorchConfig",
    "TorchTrainer",
    "enable_reproducibility",
    "get_device",
    "get_devices",
    "prepare_data_loader",
    "prepare_model",
]
_ray_names.complete(globals())
