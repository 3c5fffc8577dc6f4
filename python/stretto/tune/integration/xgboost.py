"""Reports from XGBoost."""

import os
from typing import Any

import xgboost

from stretto._api.checkpoint import Checkpoint
from stretto.tune.integration._boosting import Metrics, Postprocessing, RoundReporter

__all__ = ["TuneReportCallback", "TuneReportCheckpointCallback"]


class TuneReportCheckpointCallback(RoundReporter, xgboost.callback.TrainingCallback):  # type: ignore[misc]
    """An XGBoost callback that reports after each round, and saves the model.

    Pass it in the `callbacks` of `xgboost.train`. Metrics have names such as `eval-logloss`.

    Args:
        metrics: What to report: a name, a list of names, or a dict from the name to report to the
            library's name. By default everything is reported.
        filename: The name of the model's file in a checkpoint.
        frequency: The model is saved after every this many rounds; 0 for never.
        checkpoint_at_end: Whether the model is saved after the last round.
        results_postprocessing_fn: A function that is given each round's metrics as a dict, and
            returns the dict to report.
    """

    CHECKPOINT_NAME = "model.ubj"

    def __init__(
        self,
        metrics: Metrics = None,
        filename: str = CHECKPOINT_NAME,
        frequency: int = 0,
        checkpoint_at_end: bool = True,
        results_postprocessing_fn: Postprocessing = None,
    ) -> None:
        super().__init__(metrics, filename, frequency, checkpoint_at_end, results_postprocessing_fn)
        self._unsaved: dict[str, Any] | None = None

    def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
        evaluated = {}
        for data, histories in evals_log.items():
            for name, history in histories.items():
                # Cross-validation gives a mean and a deviation.
                is_pair = isinstance(history[-1], tuple) and not self._postprocess
                evaluated[f"{data}-{name}"] = history[-1][0] if is_pair else history[-1]
        # Counted in the model, since `epoch` starts from 0 again when training is resumed.
        rounds = model.num_boosted_rounds() if hasattr(model, "save_model") else epoch + 1
        saves = self._is_due(rounds)
        self._unsaved = None if saves else evaluated
        self._report(evaluated, model if saves else None)
        return False

    def after_training(self, model: Any) -> Any:
        if self._checkpoint_at_end and self._unsaved is not None and hasattr(model, "save_model"):
            self._report(self._unsaved, model)
        return model

    @classmethod
    def get_model(cls, checkpoint: Checkpoint, filename: str = CHECKPOINT_NAME) -> Any:
        """Loads the `xgboost.Booster` from a checkpoint.

        Args:
            checkpoint: A checkpoint that this callback has saved.
            filename: The name of the model's file in a checkpoint.
        """
        with checkpoint.as_directory() as folder:
            return xgboost.Booster(model_file=os.path.join(folder, filename))


class TuneReportCallback(TuneReportCheckpointCallback):
    """An XGBoost callback that reports after each round, and saves no checkpoint.

    Args:
        metrics: What to report: a name, a list of names, or a dict from the name to report to the
            library's name. By default everything is reported.
        results_postprocessing_fn: A function that is given each round's metrics as a dict, and
            returns the dict to report.
    """

    def __init__(
        self, metrics: Metrics = None, results_postprocessing_fn: Postprocessing = None
    ) -> None:
        super().__init__(
            metrics, checkpoint_at_end=False, results_postprocessing_fn=results_postprocessing_fn
        )
