"""The names of the retired ray_lightning package."""

from collections.abc import Mapping
from typing import Any

import torch

from stretto._api.training.lightning_packages import LightningSubclass

__all__ = ["RayPlugin", "RayStrategy"]


class RayStrategy(LightningSubclass):
    """A Lightning strategy that trains with several processes inside one trial.

    It is for scripts written for the `ray_lightning` package. The trial must hold
    `get_tune_resources(...)`. Its own process is rank 0. The others run the trial's function too,
    and only the reports of rank 0 count.

    Args:
        num_workers: The number of processes.
        num_cpus_per_worker: It has no effect, since the trial's CPUs are shared out evenly.
        use_gpu: Whether each process uses a GPU.
        resources_per_worker: An amount of `"GPU"` above 0 means `use_gpu`. The rest has no effect.
        **ddp_arguments: Any arguments of Lightning's `DDPStrategy`.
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
