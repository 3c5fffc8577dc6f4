"""Code of yours that the driver calls as a run goes."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stretto._api.checkpoint import Checkpoint
    from stretto._api.results.trial import Trial

__all__ = ["Callback"]


class Callback:
    """The base of code that is told what happens in a run. Pass it in `RunConfig(callbacks=...)`.

    Override the methods that you need. They run in the driver, which is the process that called
    `fit`, once their event is stored. Every argument is passed by keyword. An exception ends the
    run, which can then be restored.

    Examples:
        ```python
        from stretto import tune

        class PrintLoss(tune.Callback):
            def on_trial_result(self, trial, result, **info):
                print(trial.trial_id, result["loss"])

        config = tune.RunConfig(callbacks=[PrintLoss()])
        tune.Tuner(lambda config: {"loss": 0.5}, run_config=config).fit()
        ```
    """

    def setup(self, **info: Any) -> None:
        """Is called once, before the first trial.

        Args:
            **info: The run's `stop`, its `num_samples`, and `total_num_samples`, which counts each
                point of a grid.
        """

    def on_step_begin(self, iteration: int, trials: "list[Trial]", **info: Any) -> None:
        """Is called before each round of events.

        Args:
            iteration: How many rounds of events the driver has handled before this one.
            trials: All the trials so far.
            **info: Accept it, so that your method still works if arguments are added.
        """

    def on_step_end(self, iteration: int, trials: "list[Trial]", **info: Any) -> None:
        """Is called after each round of events.

        Args:
            iteration: How many rounds of events the driver has handled before this one.
            trials: All the trials so far.
            **info: Accept it, so that your method still works if arguments are added.
        """

    def on_trial_start(
        self, iteration: int, trials: "list[Trial]", trial: "Trial", **info: Any
    ) -> None:
        """Is called when a trial starts, for the first time or again.

        Args:
            iteration: How many rounds of events the driver has handled before this one.
            trials: All the trials so far.
            trial: The trial that this concerns.
            **info: Accept it, so that your method still works if arguments are added.
        """

    def on_trial_restore(
        self, iteration: int, trials: "list[Trial]", trial: "Trial", **info: Any
    ) -> None:
        """Is called when a trial starts from a checkpoint.

        Args:
            iteration: How many rounds of events the driver has handled before this one.
            trials: All the trials so far.
            trial: The trial that this concerns.
            **info: Accept it, so that your method still works if arguments are added.
        """

    def on_trial_result(
        self,
        iteration: int,
        trials: "list[Trial]",
        trial: "Trial",
        result: dict[str, Any],
        **info: Any,
    ) -> None:
        """Is called when a trial has reported.

        Args:
            iteration: How many rounds of events the driver has handled before this one.
            trials: All the trials so far.
            trial: The trial that this concerns.
            result: The metrics that it reported, with its `config`.
            **info: Accept it, so that your method still works if arguments are added.
        """

    def on_trial_save(
        self, iteration: int, trials: "list[Trial]", trial: "Trial", **info: Any
    ) -> None:
        """Is called when a trial has saved a checkpoint.

        Args:
            iteration: How many rounds of events the driver has handled before this one.
            trials: All the trials so far.
            trial: The trial that this concerns.
            **info: Accept it, so that your method still works if arguments are added.
        """

    def on_checkpoint(
        self,
        iteration: int,
        trials: "list[Trial]",
        trial: "Trial",
        checkpoint: "Checkpoint",
        **info: Any,
    ) -> None:
        """Is called after `on_trial_save`, with the checkpoint.

        Args:
            iteration: How many rounds of events the driver has handled before this one.
            trials: All the trials so far.
            trial: The trial that this concerns.
            checkpoint: What the trial has saved.
            **info: Accept it, so that your method still works if arguments are added.
        """

    def on_trial_complete(
        self, iteration: int, trials: "list[Trial]", trial: "Trial", **info: Any
    ) -> None:
        """Is called when a trial has ended without failing.

        Args:
            iteration: How many rounds of events the driver has handled before this one.
            trials: All the trials so far.
            trial: The trial that this concerns.
            **info: Accept it, so that your method still works if arguments are added.
        """

    def on_trial_recover(
        self, iteration: int, trials: "list[Trial]", trial: "Trial", **info: Any
    ) -> None:
        """Is called when a trial has failed and will be retried.

        Args:
            iteration: How many rounds of events the driver has handled before this one.
            trials: All the trials so far.
            trial: The trial that this concerns.
            **info: Accept it, so that your method still works if arguments are added.
        """

    def on_trial_error(
        self, iteration: int, trials: "list[Trial]", trial: "Trial", **info: Any
    ) -> None:
        """Is called when a trial has failed and will not be retried.

        Args:
            iteration: How many rounds of events the driver has handled before this one.
            trials: All the trials so far.
            trial: The trial that this concerns.
            **info: Accept it, so that your method still works if arguments are added.
        """

    def on_experiment_end(self, trials: "list[Trial]", **info: Any) -> None:
        """Is called when the run has ended, or has been interrupted.

        Args:
            trials: All the trials so far.
            **info: Accept it, so that your method still works if arguments are added.
        """
