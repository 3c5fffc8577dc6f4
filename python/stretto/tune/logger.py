"""The base of callbacks that log trials elsewhere."""

from typing import TYPE_CHECKING, Any

from stretto._shared import ray_names as _ray_names
from stretto.tune.callback import Callback

if TYPE_CHECKING:
    from stretto._api.results.trial import Trial

__all__ = ["CSVLoggerCallback", "JsonLoggerCallback", "LoggerCallback", "TBXLoggerCallback"]
_ray_names.complete(globals())


class LoggerCallback(Callback):
    """A callback with one method for each stage of a single trial."""

    def log_trial_start(self, trial: "Trial") -> None:
        """The trial starts, for the first time or again."""

    def log_trial_restore(self, trial: "Trial") -> None:
        """The trial starts from a checkpoint."""

    def log_trial_save(self, trial: "Trial") -> None:
        """The trial has saved a checkpoint."""

    def log_trial_result(self, iteration: int, trial: "Trial", result: dict[str, Any]) -> None:
        """The trial has reported."""

    def log_trial_end(self, trial: "Trial", failed: bool = False) -> None:
        """The trial has ended."""

    def on_trial_start(self, iteration: int, trials: Any, trial: "Trial", **info: Any) -> None:
        self.log_trial_start(trial)

    def on_trial_restore(self, iteration: int, trials: Any, trial: "Trial", **info: Any) -> None:
        self.log_trial_restore(trial)

    def on_trial_save(self, iteration: int, trials: Any, trial: "Trial", **info: Any) -> None:
        self.log_trial_save(trial)

    def on_trial_result(
        self, iteration: int, trials: Any, trial: "Trial", result: dict[str, Any], **info: Any
    ) -> None:
        self.log_trial_result(iteration, trial, result)

    def on_trial_complete(self, iteration: int, trials: Any, trial: "Trial", **info: Any) -> None:
        self.log_trial_end(trial, failed=False)

    def on_trial_error(self, iteration: int, trials: Any, trial: "Trial", **info: Any) -> None:
        self.log_trial_end(trial, failed=True)


class JsonLoggerCallback(LoggerCallback):
    """Every run writes result.json, with or without this."""


class CSVLoggerCallback(LoggerCallback):
    """Every run writes progress.csv, with or without this."""


class TBXLoggerCallback(LoggerCallback):
    """Has TensorBoard's event files written, even if TensorBoard is not installed here."""
