"""The base of callbacks that log trials elsewhere."""

from typing import TYPE_CHECKING, Any

from stretto._shared import ray_names as _ray_names
from stretto.tune.callback import Callback

if TYPE_CHECKING:
    from stretto._api.results.trial import Trial

__all__ = ["CSVLoggerCallback", "JsonLoggerCallback", "LoggerCallback", "TBXLoggerCallback"]
_ray_names.complete(globals())


class LoggerCallback(Callback):
    """The base of a callback that logs trials somewhere. Override its `log_` methods."""

    def log_trial_start(self, trial: "Trial") -> None:
        """Is called when a trial starts, for the first time or again.

        Args:
            trial: The trial that this concerns.
        """

    def log_trial_restore(self, trial: "Trial") -> None:
        """Is called when a trial starts from a checkpoint.

        Args:
            trial: The trial that this concerns.
        """

    def log_trial_save(self, trial: "Trial") -> None:
        """Is called when a trial has saved a checkpoint.

        Args:
            trial: The trial that this concerns.
        """

    def log_trial_result(self, iteration: int, trial: "Trial", result: dict[str, Any]) -> None:
        """Is called when a trial has reported.

        Args:
            iteration: How many rounds of events the driver has handled before this one.
            trial: The trial that this concerns.
            result: The metrics that it reported, with its `config`.
        """

    def log_trial_end(self, trial: "Trial", failed: bool = False) -> None:
        """Is called when a trial has ended.

        Args:
            trial: The trial that this concerns.
            failed: Whether it ended with an error.
        """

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
    """Does nothing, since every trial gets a `result.json` anyway."""


class CSVLoggerCallback(LoggerCallback):
    """Does nothing, since every trial gets a `progress.csv` anyway."""


class TBXLoggerCallback(LoggerCallback):
    """Has TensorBoard's event files written, even if TensorBoard is not installed here."""
