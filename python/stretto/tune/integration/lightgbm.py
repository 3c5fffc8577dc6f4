"""Reports from LightGBM."""

from typing import Any

import lightgbm

from stretto.tune.integration._boosting import Metrics, Postprocessing, RoundReporter

__all__ = ["TuneReportCallback", "TuneReportCheckpointCallback"]


class TuneReportCheckpointCallback(RoundReporter):
    """A LightGBM callback that reports after each round, and saves the model.

    Pass it in the `callbacks` of `lightgbm.train`. Metrics have names such as
    `eval-binary_logloss`.

    Args:
        metrics: What to report: a name, a list of names, or a dict from the name to report to the
            library's name. By default everything is reported.
        filename: The name of the model's file in a checkpoint; by default `model.txt`.
        frequency: The model is saved after every this many rounds; 0 for never.
        checkpoint_at_end: Whether the model is saved after the last round.
        results_postprocessing_fn: A function that is given each round's metrics as a dict, and
            returns the dict to report.
    """

    CHECKPOINT_NAME = "model.txt"
    _booster = lightgbm.Booster

    def __call__(self, env: Any) -> None:
        """Reports one round. LightGBM calls it.

        Args:
            env: LightGBM's state after the round.
        """
        evaluated = {}
        for data, name, value, _, *rest in env.evaluation_result_list:
            # Cross-validation adds a deviation.
            if rest and rest[0] is not None:
                evaluated.update({f"{data}-{name}-mean": value, f"{data}-{name}-stdv": rest[0]})
            else:
                evaluated[f"{data}-{name}"] = value
        rounds = env.iteration + 1
        self._report(evaluated, env.model, rounds, is_last=rounds == env.end_iteration)


class TuneReportCallback(TuneReportCheckpointCallback):
    """A LightGBM callback that reports after each round, and saves no checkpoint.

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
