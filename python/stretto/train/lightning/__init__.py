"""Lightning in a TorchTrainer. These work with both `lightning` and `pytorch_lightning`."""

from typing import Any, TypeVar

import torch

from stretto._api import context as _context
from stretto._api.training.devices import get_device
from stretto._api.training.lightning_observer import observe_lightning
from stretto._api.training.lightning_packages import LightningSubclass
from stretto._api.training.lightning_reports import (
    after_other_callbacks,
    logged_metrics,
    report_from,
)
from stretto._shared import ray_names as _ray_names

__all__ = [
    "RayDDPStrategy",
    "RayFSDPStrategy",
    "RayLightningEnvironment",
    "RayTrainReportCallback",
    "prepare_trainer",
]
_ray_names.complete(globals())

_Trainer = TypeVar("_Trainer")


class _InAGang(LightningSubclass):
    """The base of the strategies."""

    def __init__(self, *arguments: Any, **named: Any) -> None:
        super().__init__(*arguments, **named)
        observe_lightning()

    @property
    def root_device(self) -> torch.device:
        return get_device()

    @property
    def distributed_sampler_kwargs(self) -> dict[str, int]:
        rank, world_size = _context.place()
        return {"num_replicas": world_size, "rank": rank}


class RayDDPStrategy(_InAGang):
    """Lightning's `DDPStrategy` on a trainer's workers. Pass it as `Trainer(strategy=...)`.

    Args:
        *arguments: The positional arguments of Lightning's class.
        **named: The keyword arguments of Lightning's class.
    """

    _lightning_base = "strategies.DDPStrategy"


class RayFSDPStrategy(_InAGang):
    """Lightning's `FSDPStrategy` on a trainer's workers. Pass it as `Trainer(strategy=...)`.

    Args:
        *arguments: The positional arguments of Lightning's class.
        **named: The keyword arguments of Lightning's class.
    """

    _lightning_base = "strategies.FSDPStrategy"


class RayLightningEnvironment(LightningSubclass):
    """Tells Lightning the ranks of a trainer's workers. Pass it in `Trainer(plugins=[...])`."""

    _lightning_base = "plugins.environments.LightningEnvironment"

    def world_size(self) -> int:
        return _context.place()[1]

    def global_rank(self) -> int:
        return _context.place()[0]

    def set_world_size(self, size: int) -> None:
        pass

    def set_global_rank(self, rank: int) -> None:
        super().set_global_rank(self.global_rank())  # type: ignore[misc]

    def teardown(self) -> None:
        pass


class RayTrainReportCallback(LightningSubclass):
    """A Lightning callback that reports after each training epoch.

    The report has the logged metrics, `epoch` and `step`, and a checkpoint with the file
    `checkpoint.ckpt`.
    """

    _lightning_base = "Callback"
    CHECKPOINT_NAME = "checkpoint.ckpt"

    def on_train_epoch_end(self, trainer: Any, pl_module: Any) -> None:
        after_other_callbacks(
            trainer, self._package, "on_train_epoch_end", lambda: self._report(trainer)
        )

    def _report(self, trainer: Any) -> None:
        metrics = {
            **logged_metrics(trainer),
            "epoch": trainer.current_epoch,
            "step": trainer.global_step,
        }
        report_from(trainer, metrics, self.CHECKPOINT_NAME)


def prepare_trainer(trainer: _Trainer) -> _Trainer:
    """Checks that a Lightning `Trainer` will train one model over all the workers, and returns it.

    Args:
        trainer: The `Trainer`, with `RayDDPStrategy` or `RayFSDPStrategy` as its strategy.
    """
    strategy = trainer.strategy  # type: ignore[attr-defined]
    workers = _context.place()[1]
    if workers > 1 and getattr(strategy, "world_size", 1) != workers:
        raise RuntimeError(
            f"There are {workers} workers, but the Trainer's {type(strategy).__name__} would not "
            'use them together. Pass devices="auto", strategy=RayDDPStrategy() and '
            "plugins=[RayLightningEnvironment()]."
        )
    return trainer
