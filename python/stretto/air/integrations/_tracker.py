"""The base of callbacks that send trials to a tracking service."""

import importlib
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from stretto import _core
from stretto._api.results.trial import Trial
from stretto._shared.dicts import flattened
from stretto._shared.storage.credentials import hidden_in
from stretto.tune.logger import LoggerCallback

# Numbers that say nothing about how a trial does.
_BOOKKEEPING = {*_core.ADDED_KEYS, "done"} - {
    "training_iteration",
    "time_total_s",
    "time_this_iter_s",
}

# A call that fails only after this long has waited for a server, and so would the next.
_SLOW_FAILURE_S = 1.0
_SLOW_FAILURES_TO_GIVE_UP = 2


def imported(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise ImportError(f"This integration needs {name}. Run: pip install {name}") from None


def reported(result: dict[str, Any]) -> dict[str, Any]:
    return dict(
        flattened({k: v for k, v in result.items() if k not in _BOOKKEEPING and k != "config"})
    )


class Tracker(LoggerCallback):
    """Talks to the service on a thread, so that it holds no report up and cannot end the run."""

    # What a run does not store with the callback.
    _transient: tuple[str, ...] = ()

    def __getstate__(self) -> dict[str, Any]:
        left_out = (*self._transient, "_thread", "_runs")
        return {name: None if name in left_out else value for name, value in vars(self).items()}

    def _uris(self) -> tuple[str | None, ...]:
        """Those whose credentials a message of the service's client may repeat."""
        return ()

    def setup(self, *arguments: Any, **info: Any) -> None:
        """Connects to the service. The run calls it before the first trial.

        Args:
            *arguments: They are not used.
            **info: They are not used.
        """
        self._thread = ThreadPoolExecutor(1, "stretto-tracker")
        # What the service calls each trial that is open there.
        self._runs: dict[str, Any] = {}
        self._failures = self._slow_failures = 0
        self._has_ended = False

    def _later(self, action: Callable[..., None], *arguments: Any) -> None:
        def attempt() -> None:
            if self._has_ended and self._slow_failures >= _SLOW_FAILURES_TO_GIVE_UP:
                self._failures += 1
                return
            started = time.monotonic()
            try:
                action(*arguments)
                self._slow_failures = 0
            except Exception as error:
                self._failures += 1
                self._slow_failures += time.monotonic() - started >= _SLOW_FAILURE_S
                if self._failures == 1:
                    why = hidden_in(str(error), *self._uris())
                    message = f"{type(self).__name__} could not log, and the run goes on: {why}"
                    warnings.warn(message, stacklevel=1)

        self._thread.submit(attempt)

    def _close(self, trial_id: str, status: str) -> None:
        """`status` is FINISHED, FAILED or KILLED."""
        raise NotImplementedError

    def log_trial_end(self, trial: Trial, failed: bool = False) -> None:
        self._later(self._close, trial.trial_id, "FAILED" if failed else "FINISHED")

    def on_experiment_end(self, trials: Any, **info: Any) -> None:
        self._has_ended = True
        for trial in trials:
            if not trial.is_finished():
                self._later(self._close, trial.trial_id, "KILLED")
        self._thread.shutdown()
        if self._failures > 1:
            message = (
                f"{self._failures} calls of {type(self).__name__} failed. The run's folder has all."
            )
            warnings.warn(message, stacklevel=1)
