import types
from typing import Any

from stretto import _core
from stretto._api.checkpoint import Checkpoint
from stretto._api.results.trial import Trial
from stretto.tune.callback import Callback


class UserCallback(Callback):
    """Code of yours that the driver calls as a trainer runs."""

    def after_report(
        self, run_context: Any, metrics: list[dict[str, Any]], checkpoint: Checkpoint | None
    ) -> None:
        """`metrics` has rank 0's alone, since the other ranks' are not kept."""

    def after_exception(
        self, run_context: Any, worker_exceptions: dict[int, BaseException]
    ) -> None:
        """With the first cause, under its rank, when the trainer has failed for good."""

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
