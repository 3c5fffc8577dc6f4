import types
from typing import Any

from stretto import _core
from stretto._api.checkpoint import Checkpoint
from stretto._api.results.trial import Trial
from stretto.tune.callback import Callback


class UserCallback(Callback):
    """The base of code that is told what a trainer does. Pass it in `RunConfig(callbacks=...)`."""

    def after_report(
        self, run_context: Any, metrics: list[dict[str, Any]], checkpoint: Checkpoint | None
    ) -> None:
        """Is called when the workers have reported.

        Args:
            run_context: An object with the `run_id` and the `train_loop_config`.
            metrics: A list with one dict: the metrics of the worker of rank 0.
            checkpoint: The checkpoint of that report, if it had one.
        """

    def after_exception(
        self, run_context: Any, worker_exceptions: dict[int, BaseException]
    ) -> None:
        """Is called when the trainer has failed and will not be retried.

        Args:
            run_context: An object with the `run_id` and the `train_loop_config`.
            worker_exceptions: The first error, under the rank of the worker that met it.
        """

    def on_trial_result(
        self, iteration: int, trials: Any, trial: Trial, result: dict[str, Any], **info: Any
    ) -> None:
        reported = {name: value for name, value in result.items() if name not in _core.ADDED_KEYS}
        saved = trial._run.checkpoint(trial._index, result["checkpoint_dir_name"])
        self.after_report(_context_of(trial), [reported], saved)

    def on_trial_error(self, iteration: int, trials: Any, trial: Trial, **info: Any) -> None:
        failure, error = trial._run.view.info(trial._index).failure, trial.get_error()
        if failure and error:
            self.after_exception(_context_of(trial), {failure.rank or 0: error})


def _context_of(trial: Trial) -> Any:
    return types.SimpleNamespace(
        run_id=trial.trial_id, train_loop_config=trial.config.get("train_loop_config")
    )
