"""Reports from LightGBM."""

import os
from typing import Any

import lightgbm

from stretto._api.checkpoint import Checkpoint
from stretto.tune.integration._boosting import Metrics, Postprocessing, RoundReporter

__all__ = ["TuneReportCallback", "TuneReportCheckpointCallback"]


class TuneReportCheckpointCallback(RoundReporter):
    """Reports after each round, under names such as "eval-binary_logloss".

    `metrics` is a name, a list, or a dict from the name to report to LightGBM's. The model is saved
    every `frequency` rounds, and with `checkpoint_at_end` after the last.
    """

    CHECKPOINT_NAME = "model.txt"

    def __init__(
        self,
        metrics: Metrics = None,
        filename: str = CHECKPOINT_NAME,
        frequency: int = 0,
        checkpoint_at_end: bool = True,
        results_postprocessing_fn: Postprocessing = None,
    ) -> None:
        super().__init__(metrics, filename, frequency, checkpoint_at_end, results_postprocessing_fn)

    def __call__(self, env: Any) -> None:
        evaluated = {}
        for data, name, value, _, *rest in env.evaluation_result_list:
            # Cross-validation adds a deviation.
            if rest and rest[0] is not None:
                evaluated.update({f"{data}-{name}-mean": value, f"{data}-{name}-stdv": rest[0]})
            else:
                evaluated[f"{data}-{name}"] = value
        is_last = self._checkpoint_at_end and env.iteration + 1 == env.end_iteration
        saves = isinstance(env.model, lightgbm.Booster) and (
            is_last or self._is_due(env.iteration + 1)
        )
        self._report(evaluated, env.model if saves else None)

    @classmethod
    def get_model(cls, checkpoint: Checkpoint, filename: str = CHECKPOINT_NAME) -> Any:
        with checkpoint.as_directory() as folder:
            return lightgbm.Booster(model_file=os.path.join(folder, filename))


class TuneReportCallback(TuneReportCheckpointCallback):
    """The same, with no checkpoint."""

    def __init__(
        self, metrics: Metrics = None, results_postprocessing_fn: Postprocessing = None
    ) -> None:
        super().__init__(
            metrics, checkpoint_at_end=False, results_postprocessing_fn=results_postprocessing_fn
        )
