"""Data-parallel training with XGBoost."""

import atexit
import functools
import inspect
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import xgboost
import xgboost.tracker

from stretto._api import session as _session
from stretto._api.checkpoint import Checkpoint
from stretto._api.configs import CheckpointConfig, RunConfig
from stretto._api.resources import ScalingConfig
from stretto._api.training.calls import get_dataset_shard
from stretto._api.training.configs import BackendConfig, DataConfig
from stretto._shared import arguments as _arguments
from stretto._shared import ray_names as _ray_names
from stretto.train.collective import broadcast_from_rank_zero
from stretto.train.data_parallel_trainer import DataParallelTrainer
from stretto.tune.integration.xgboost import TuneReportCheckpointCallback

__all__ = ["RayTrainReportCallback", "XGBoostConfig", "XGBoostTrainer"]
_ray_names.complete(globals())


class RayTrainReportCallback(TuneReportCheckpointCallback):
    """An XGBoost callback for a trainer's workers, which reports after each round.

    Only the worker of rank 0 saves the model, since all of them have the same one.

    Args:
        metrics: What to report: a name, a list of names, or a dict from the name to report to the
            library's name. By default everything is reported.
        filename: The name of the model's file in a checkpoint; by default `model.ubj`.
        frequency: The model is saved after every this many rounds; 0 for never.
        checkpoint_at_end: Whether the model is saved after the last round.
        results_postprocessing_fn: A function that is given each round's metrics as a dict, and
            returns the dict to report.
    """


@dataclass
class XGBoostConfig(BackendConfig):
    """Says how the workers of an `XGBoostTrainer` are connected.

    Args:
        xgboost_communicator: It must be `"rabit"`.
    """

    xgboost_communicator: str = "rabit"

    def _join(self, trial: _session.RunningTrial) -> None:
        rank, arguments = trial.launch.rank, None
        if self.xgboost_communicator != "rabit":
            raise ValueError('xgboost_communicator must be "rabit".')
        if rank.world_size == 1:
            return
        if rank.index == 0:
            self._tracker = xgboost.tracker.RabitTracker(
                rank.world_size, rank.master_address, sortby="task"
            )
            self._tracker.start()
            arguments = self._tracker.worker_args()
        # The tracker sorts these as text.
        xgboost.collective.init(
            **broadcast_from_rank_zero(arguments) or {}, dmlc_task_id=f"{rank.index:08}"
        )

    def _finish(self) -> None:
        # Not before the whole gang has returned: another rank may still be receiving.
        atexit.register(xgboost.collective.finalize)


def _boost(options: Mapping[str, Any], config: Mapping[str, Any]) -> None:
    """The loop of the older form. Every dataset is evaluated."""
    trial, label = _session.running, config["label_column"]
    assert trial is not None
    matrices = {}
    for name in trial.shards:
        frame = get_dataset_shard(name).materialize().to_pandas()
        matrices[name] = xgboost.DMatrix(frame.drop(columns=label), frame[label])
    checkpoint = _session.get_checkpoint()
    model = checkpoint and RayTrainReportCallback.get_model(checkpoint)
    others = dict(options)
    xgboost.train(
        {"nthread": int(os.environ["OMP_NUM_THREADS"]), **config["params"]},
        matrices["train"],
        config["num_boost_round"] - (model.num_boosted_rounds() if model else 0),
        evals=[(matrix, name) for name, matrix in matrices.items()],
        xgb_model=model,
        callbacks=others.pop("callbacks"),
        **{"verbose_eval": False, **others},
    )


class XGBoostTrainer(DataParallelTrainer):
    """Trains one XGBoost model with several workers, each of which has a part of the data.

    Give it a function that calls `xgboost.train` on the worker's part. Or give it `label_column`,
    `params` and a dataset named `"train"`, and it runs such a function itself.

    Args:
        train_loop_per_worker: The function that each worker runs. It takes no argument, or the
            config.
        train_loop_config: The config that the function is given.
        xgboost_config: How the workers are connected.
        scaling_config: How many workers there are, and what each needs. By default there is one.
        run_config: Where the results go, which checkpoints are kept, and whether failures are
            retried.
        datasets: Datasets from `stretto.data`, by name. A worker gets its part of each from
            `train.get_dataset_shard`.
        dataset_config: Which datasets are divided among the workers. By default all are.
        metadata: A dict that the workers can read with `train.get_context().get_metadata()`.
        resume_from_checkpoint: What `train.get_checkpoint()` returns until the run has saved its
            own.
        label_column: Without a function, the column to predict.
        params: Without a function, XGBoost's parameters.
        num_boost_round: Without a function, the number of rounds; by default 10.
        **train_options: Without a function, any further arguments of `xgboost.train`.

    Examples:
        ```python
        from stretto import data, train
        from stretto.train.xgboost import XGBoostTrainer

        result = XGBoostTrainer(
            label_column="y",
            params={"objective": "binary:logistic"},
            datasets={"train": data.from_items([{"x": x, "y": x // 50} for x in range(100)])},
            scaling_config=train.ScalingConfig(num_workers=2),
        ).fit()
        model = XGBoostTrainer.get_model(result.checkpoint)
        ```
    """

    get_model = RayTrainReportCallback.get_model

    def __init__(
        self,
        train_loop_per_worker: Callable[..., Any] | None = None,
        *,
        train_loop_config: Mapping[str, Any] | None = None,
        xgboost_config: XGBoostConfig | None = None,
        scaling_config: ScalingConfig | None = None,
        run_config: RunConfig | None = None,
        datasets: Mapping[str, Any] | None = None,
        dataset_config: DataConfig | None = None,
        metadata: Mapping[str, Any] | None = None,
        resume_from_checkpoint: Checkpoint | None = None,
        label_column: str | None = None,
        params: Mapping[str, Any] | None = None,
        num_boost_round: int | None = None,
        **train_options: Any,
    ) -> None:
        _arguments.instance("xgboost_config", xgboost_config, XGBoostConfig, "an XGBoostConfig")
        is_older_form = train_loop_per_worker is None
        known = list(inspect.signature(XGBoostTrainer).parameters)[:-1]
        known += inspect.signature(xgboost.train).parameters if is_older_form else ()
        for name in train_options.keys() - known:
            raise _arguments.unknown_argument("XGBoostTrainer", name, known)
        if train_loop_per_worker is None:
            if label_column is None or "train" not in (datasets or {}):
                raise TypeError(
                    'XGBoostTrainer needs a loop, or label_column and datasets={"train": ...}.'
                )
            train_loop_per_worker = _older_loop(train_options, run_config)
            run_config = run_config and _without_class_checkpoints(run_config)
            train_loop_config = {
                "label_column": label_column,
                "params": params or {},
                "num_boost_round": 10 if num_boost_round is None else num_boost_round,
            }
        elif (label_column, params, num_boost_round) != (None, None, None):
            raise TypeError("With a loop, pass params and num_boost_round to xgboost.train in it.")
        super().__init__(
            train_loop_per_worker,
            train_loop_config=train_loop_config,
            backend_config=xgboost_config or XGBoostConfig(),
            scaling_config=scaling_config,
            run_config=run_config,
            datasets=datasets,
            dataset_config=dataset_config,
            metadata=metadata,
            resume_from_checkpoint=resume_from_checkpoint,
        )
        if is_older_form:
            self._loop.top_level_keys = ("label_column", "params", "num_boost_round")


def _older_loop(options: Mapping[str, Any], config: RunConfig | None) -> Callable[..., None]:
    """`options` are for `xgboost.train`."""
    callbacks = list(options.get("callbacks", ()))
    saving = (config and config.checkpoint_config) or CheckpointConfig()
    if not any(isinstance(callback, TuneReportCheckpointCallback) for callback in callbacks):
        frequency, at_end = saving.checkpoint_frequency or 0, saving.checkpoint_at_end is not False
        callbacks.append(RayTrainReportCallback(frequency=frequency, checkpoint_at_end=at_end))
    return functools.partial(_boost, {**options, "callbacks": callbacks})


def _without_class_checkpoints(config: RunConfig) -> RunConfig:
    """In the older form these two settings are the callback's, and not a class trainable's."""
    saving = config.checkpoint_config or CheckpointConfig()
    plain = replace(saving, checkpoint_frequency=0, checkpoint_at_end=None)
    return replace(config, checkpoint_config=plain)
