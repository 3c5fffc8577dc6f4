"""The names of the retired ray_lightning package."""

from collections.abc import Mapping
from typing import Any

import torch

from stretto._api.training.lightning_packages import LightningSubclass

__all__ = ["RayPlugin", "RayStrategy"]


class RayStrategy(LightningSubclass):
    """DDP over `num_workers` processes, inside a trial that holds `get_tune_resources(...)`.

    The trial's own process is rank 0, and shares its CPUs out evenly. The others run the trial's
    function too, and only rank 0's reports count.
    """

    _lightning_base = "strategies.DDPStrategy"

    def __init__(
        self,
        num_workers: int = 1,
        num_cpus_per_worker: int = 1,
        use_gpu: bool = False,
        resources_per_worker: Mapping[str, float] | None = None,
        **ddp_arguments: Any,
    ) -> None:
        on_gpus = use_gpu or (resources_per_worker or {}).get("GPU", 0) > 0
        devices = [
            torch.device(f"cuda:{index}" if on_gpus else "cpu") for index in range(num_workers)
        ]
        super().__init__(parallel_devices=devices, **ddp_arguments)  # type: ignore[call-arg]

    def __str__(self) -> str:
        # Lightning shows this when it refuses one in `plugins`, where its version 1.4 took it.
        return "RayStrategy, which belongs in Trainer(strategy=...)"


RayPlugin = RayStrategy
