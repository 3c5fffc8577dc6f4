"""Reports from XGBoost."""

from typing import Any

import xgboost

from stretto.tune.integration._boosting import Metrics, Postprocessing, RoundReporter

__all__ = ["TuneReportCallback", "TuneReportCheckpointCallback"]


class TuneReportCheckpointCallback(RoundReporter, xgboost.callback.TrainingCallback):  # type: ignore[misc]
    """An XGBoost callback that reports after each round, and saves the model.

    Pass it in the `callbacks` of `xgboost.train`. Metrics have names such as `eval-logloss`.

    Args:
        metrics: What to report: a name, a list of names, or a dict from the name to report to the
            library's name. By default everything is reported.
        filename: The name of the model's file in a checkpoint; by default `model.ubj`.
        frequency: The model is saved after every this many rounds; 0 for never.
        checkpoint_at_end: Whether the model is saved after the last round.
        results_postprocessing_fn: A function that is given each round's metrics as a dict, and
            returns the dict to report.
    """

    CHECKPOINT_NAME = "model.ubj"
    _booster = xgboost.Booster
    # XGBoost adds to it after each round.
    _evals_log: Any = None

    # A round is reported as the next begins, since only then is it known not to be the last.
    def before_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
        self._evals_log = evals_log
        if epoch > 0:
            self._report_round(model, is_last=False)
        return False

    def after_training(self, model: Any) -> Any:
        if self._evals_log is not None:
            self._report_round(model, is_last=True)
        self._evals_log = None
        return model

    def _report_round(self, model: Any, *, is_last: bool) -> None:
        evaluated = {}
        for data, histories in self._evals_log.items():
            for name, history in histories.items():
                # Cross-validation gives a mean and a deviation.
                is_pair = isinstance(history[-1], tuple) and not self._postprocess
                evaluated[f"{data}-{name}"] = history[-1][0] if is_pair else history[-1]
        # Counted in the model, since `epoch` starts from 0 again when training is resumed.
        rounds = model.num_boosted_rounds() if isinstance(model, xgboost.Booster) else 0
        self._report(evaluated, model, rounds, is_last=is_last)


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
