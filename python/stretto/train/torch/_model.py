import os
import random
import sys
from collections.abc import Mapping
from typing import Any

import torch

from stretto._api import context as _context
from stretto._api.training.devices import get_device


def prepare_model(
    model: torch.nn.Module,
    move_to_device: bool | torch.device = True,
    parallel_strategy: str | None = "ddp",
    parallel_strategy_kwargs: Mapping[str, Any] | None = None,
) -> torch.nn.Module:
    """Moves a model to this worker's device, and makes the workers train it together.

    Args:
        model: The model. Every worker builds its own.
        move_to_device: `False` leaves it where it is, and a device moves it there instead.
        parallel_strategy: With two workers or more, `"ddp"` wraps the model in
            `DistributedDataParallel`, and `"fsdp"` in `FullyShardedDataParallel`. `None` leaves it
            bare.
        parallel_strategy_kwargs: Arguments for that wrapper.

    Returns:
        The model to train. If it is wrapped, the original is its `module`.
    """
    if parallel_strategy not in ("ddp", "fsdp", None):
        raise ValueError(
            f'parallel_strategy must be "ddp", "fsdp" or None, not {parallel_strategy!r}.'
        )
    device = move_to_device if isinstance(move_to_device, torch.device) else get_device()
    if move_to_device:
        model = model.to(device)
    if parallel_strategy is None or _context.place()[1] == 1:
        return model
    options = dict(parallel_strategy_kwargs or {})
    if parallel_strategy == "fsdp":
        from torch.distributed.fsdp import FullyShardedDataParallel

        return FullyShardedDataParallel(model, **{"device_id": device, **options})
    if device.type == "cuda":
        options = {"device_ids": [device], "output_device": device, **options}
    return torch.nn.parallel.DistributedDataParallel(model, **options)


def enable_reproducibility(seed: int = 0) -> None:
    """Seeds Python, NumPy and torch, and has torch use only deterministic algorithms.

    Args:
        seed: The seed for all three.
    """
    random.seed(seed)
    torch.manual_seed(seed)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(seed)
    torch.use_deterministic_algorithms(True)
    torch.backends.cudnn.benchmark = False
    # cuBLAS is deterministic only with a workspace of fixed size.
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
