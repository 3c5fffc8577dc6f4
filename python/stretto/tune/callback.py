"""Code of yours that the driver calls as a run goes."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stretto._api.checkpoint import Checkpoint
    from stretto._api.results.trial import Trial

__all__ = ["Callback"]


class Callback:
    """Override what you need. Every argument is passed by keyword, so accept `**info`.

    Each method is called once its event is in the journal. `iteration` counts the driver's rounds
    of events. An exception ends the run, which can be restored.
    """

    def setup(self, **info: Any) -> None:
        """Before the first trial, with `stop`, `num_samples` and `total_num_samples`."""

    def on_step_begin(self, iteration: int, trials: "list[Trial]", **info: Any) -> None:
        """Before each round of events."""

    def on_step_end(self, iteration: int, trials: "list[Trial]", **info: Any) -> None:
        """After each round of events."""

    def on_trial_start(
        self, iteration: int, trials: "list[Trial]", trial: "Trial", **info: Any
    ) -> None:
        """The trial has been given a slot, for the first time or again."""

    def on_trial_restore(
        self, iteration: int, trials: "list[Trial]", trial: "Trial", **info: Any
    ) -> None:
        """The trial starts from a checkpoint."""

    def on_trial_result(
        self,
        iteration: int,
        trials: "list[Trial]",
        trial: "Trial",
        result: dict[str, Any],
        **info: Any,
    ) -> None:
        """The trial has reported."""

    def on_trial_save(
        self, iteration: int, trials: "list[Trial]", trial: "Trial", **info: Any
    ) -> None:
        """The trial has saved a checkpoint."""

    def on_checkpoint(
        self,
        iteration: int,
        trials: "list[Trial]",
        trial: "Trial",
        checkpoint: "Checkpoint",
        **info: Any,
    ) -> None:
        """The same, with the checkpoint."""

    def on_trial_complete(
        self, iteration: int, trials: "list[Trial]", trial: "Trial", **info: Any
    ) -> None:
        """The trial has ended without failing."""

    def on_trial_recover(
        self, iteration: int, trials: "list[Trial]", trial: "Trial", **info: Any
    ) -> None:
        """The trial has failed, and will be retried."""

    def on_trial_error(
        self, iteration: int, trials: "list[Trial]", trial: "Trial", **info: Any
    ) -> None:
        """The trial has failed for good."""

    def on_experiment_end(self, trials: "list[Trial]", **info: Any) -> None:
        """The run has ended, or has been interrupted."""
