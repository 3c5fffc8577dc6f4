"""The retired ray_lightning package's helpers for tuning."""

from stretto._api.resources import PlacementGroupFactory
from stretto.tune.integration.pytorch_lightning import (
    TuneReportCallback,
    TuneReportCheckpointCallback,
)

__all__ = [
    "TuneReportCallback",
    "TuneReportCheckpointCallback",
    "get_tune_ddp_resources",
    "get_tune_resources",
]


def get_tune_resources(
    num_workers: int = 1,
    num_cpus_per_worker: int = 1,
    use_gpu: bool = False,
    cpus_per_worker: int | None = None,
) -> PlacementGroupFactory:
    """Returns what a trial with a `RayStrategy` needs: its workers' resources, and one CPU more.

    Args:
        num_workers: The number of processes.
        num_cpus_per_worker: The CPUs of each process.
        use_gpu: Whether each process uses a GPU.
        cpus_per_worker: An older name for `num_cpus_per_worker`.
    """
    worker = {"CPU": cpus_per_worker or num_cpus_per_worker, "GPU": int(use_gpu)}
    return PlacementGroupFactory([{"CPU": 1}, *[worker] * num_workers])


get_tune_ddp_resources = get_tune_resources
