"""The classes from which Ray's custom trainers derive."""

import abc
from collections.abc import Mapping
from typing import Any

from stretto._api.checkpoint import Checkpoint
from stretto._api.configs import RunConfig
from stretto._api.resources import ScalingConfig
from stretto._api.results.result import Result
from stretto._api.trainable import Bound
from stretto._api.training.configs import BackendConfig
from stretto.exceptions import TrainingFailedError
from stretto.train.data_parallel_trainer import DataParallelTrainer

__all__ = ["Backend", "BackendConfig", "BaseTrainer", "TrainingFailedError"]


class Backend:
    """A module may derive from it, but a trainer refuses a config that names a `backend_cls`."""


class BaseTrainer(abc.ABC):
    """`fit` calls `setup` and then `training_loop`, in one worker."""

    def __init__(
        self,
        *,
        scaling_config: ScalingConfig | None = None,
        run_config: RunConfig | None = None,
        datasets: Mapping[str, Any] | None = None,
        metadata: Mapping[str, Any] | None = None,
        resume_from_checkpoint: Checkpoint | None = None,
    ) -> None:
        self.scaling_config = scaling_config or ScalingConfig()
        if self.scaling_config.num_workers != 1:
            raise ValueError(
                f"{type(self).__name__}.training_loop runs in one worker, and cannot start others. "
                "For several, give the loop to a DataParallelTrainer."
            )
        self.run_config, self.metadata = run_config, metadata
        self.datasets = dict(datasets or {})
        self.starting_checkpoint = resume_from_checkpoint

    def setup(self) -> None:  # noqa: B027
        """Called in the worker, before `training_loop`."""

    @abc.abstractmethod
    def training_loop(self) -> None:
        """Trains, and calls `train.report`."""

    def fit(self) -> Result:
        return self._trainer().fit()

    def _work(self) -> None:
        self.setup()
        self.training_loop()

    def _trainer(self) -> DataParallelTrainer:
        trainer = DataParallelTrainer(
            self._work,
            scaling_config=self.scaling_config,
            run_config=self.run_config,
            datasets=self.datasets,
            metadata=self.metadata,
            resume_from_checkpoint=self.starting_checkpoint,
        )
        trainer._loop.name = trainer._loop.__name__ = type(self).__name__
        return trainer

    def _as_trainable(self) -> Bound:
        return self._trainer()._as_trainable()


BaseTrainer.register(DataParallelTrainer)
