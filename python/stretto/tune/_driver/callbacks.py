"""Calls the user's callbacks for the controller's events."""

import os
from collections.abc import Sequence
from typing import Any

from stretto._api.checkpoint import Checkpoint
from stretto._api.results.run import Run
from stretto._api.results.trial import Trial
from stretto.tune.callback import Callback


class Callbacks:
    _run: Run

    def __init__(self, callbacks: Sequence[Callback]) -> None:
        self._callbacks = callbacks
        self._trials: list[Trial] = []
        self._round = 0

    def begin(self, run: Run, **info: Any) -> None:
        self._run = run
        self._call("setup", **info)

    def end(self) -> None:
        if self._callbacks:
            self._call("on_experiment_end", trials=self._all_trials())

    def _call(self, method: str, **arguments: Any) -> None:
        for callback in self._callbacks:
            getattr(callback, method)(**arguments)

    def _all_trials(self) -> list[Trial]:
        known, count = len(self._trials), self._run.view.trial_count()
        self._trials += [Trial(self._run, index) for index in range(known, count)]
        return self._trials

    def observe(self, events: list[tuple[str, int, Any]]) -> list[int]:
        """Returns the trials in whose results a callback has set "should_checkpoint"."""
        if not events:
            return []
        common: dict[str, Any] = {"iteration": self._round, "trials": self._all_trials()}
        self._round += 1
        self._call("on_step_begin", **common)
        for what, index, detail in events:
            trial = self._trials[index]
            if what == "result":
                self._call("on_trial_result", trial=trial, result=detail, **common)
            elif what == "checkpoint":
                checkpoint = Checkpoint(os.path.join(trial.local_path, detail))
                self._call("on_trial_save", trial=trial, **common)
                self._call("on_checkpoint", trial=trial, checkpoint=checkpoint, **common)
            else:
                self._call(f"on_trial_{what}", trial=trial, **common)
        self._call("on_step_end", **common)
        results = ((index, detail) for what, index, detail in events if what == "result")
        return [index for index, result in results if result.get("should_checkpoint")]
