"""Runs a scheduler that the user has written, for the controller."""

from typing import Any

from stretto import _core
from stretto._api.results.run import Run
from stretto._api.results.trial import Trial
from stretto._shared.dicts import flattened
from stretto.tune.schedulers import TrialScheduler

_VERDICTS = {
    TrialScheduler.CONTINUE: _core.Verdict.PROCEED,
    TrialScheduler.NOOP: _core.Verdict.PROCEED,
    TrialScheduler.PAUSE: _core.Verdict.PAUSE,
    TrialScheduler.STOP: _core.Verdict.STOP,
}


def _with_paths(result: dict[str, Any]) -> dict[str, Any]:
    """A nested metric is there under its path too, as in "eval/score"."""
    return {**result, **dict(flattened(result))}


class TuneController:
    """What the scheduler is given. A running trial is stopped or paused at its next result."""

    def __init__(self) -> None:
        self._trials: list[Trial] = []
        # By the trial's number.
        self._live: dict[int, Trial] = {}
        self._orders: dict[int, _core.Verdict] = {}

    def get_trials(self) -> list[Trial]:
        return list(self._trials)

    def get_live_trials(self) -> list[Trial]:
        return list(self._live.values())

    def get_trial(self, trial_id: str) -> Trial | None:
        return next((trial for trial in self._trials if trial.trial_id == trial_id), None)

    def stop_trial(self, trial: Trial) -> None:
        if trial._index in self._live:
            self._orders[trial._index] = _core.Verdict.STOP

    def pause_trial(self, trial: Trial, should_checkpoint: bool = True) -> None:
        if trial.status == Trial.RUNNING:
            self._orders.setdefault(trial._index, _core.Verdict.PAUSE)


class OwnScheduler:
    """The other side is in src/bindings/controller.cpp."""

    _run: Run

    def __init__(self, scheduler: TrialScheduler) -> None:
        self._scheduler = scheduler
        self._controller = TuneController()
        self._told_to_stop: set[int] = set()

    def begin(self, run: Run, objective: _core.Objective, **spec: Any) -> None:
        self._run = run
        metric, mode = objective.metric or None, objective.mode or None
        if not self._scheduler.set_search_properties(metric, mode, **spec) and (metric or mode):
            raise ValueError(
                "metric or mode is set on both the run and the scheduler. Remove it from the "
                "scheduler, which takes the run's."
            )

    def on_created(self, index: int) -> None:
        self._controller._trials.append(Trial(self._run, index))
        self._add(index)

    def _add(self, index: int) -> None:
        trial = self._controller._live[index] = self._controller._trials[index]
        self._scheduler.on_trial_add(self._controller, trial)

    def on_status(self, index: int, status: str, ran_its_course: bool, failed: bool) -> None:
        controller, trial = self._controller, self._controller._trials[index]
        if failed or status == Trial.TERMINATED:
            controller._live.pop(index, None)
            controller._orders.pop(index, None)
        if failed:
            self._scheduler.on_trial_error(controller, trial)
        elif status == Trial.TERMINATED and (ran_its_course or index in self._told_to_stop):
            self._scheduler.on_trial_complete(controller, trial, _with_paths(trial.last_result))
        elif status == Trial.TERMINATED:
            self._scheduler.on_trial_remove(controller, trial)
        if status in (Trial.PENDING, Trial.PAUSED) and index not in controller._live:
            self._add(index)

    def judge(self, index: int, result: dict[str, Any]) -> _core.Verdict:
        controller = self._controller
        trial = controller._trials[index]
        answer = self._scheduler.on_trial_result(controller, trial, _with_paths(result))
        if not isinstance(answer, str) or answer not in _VERDICTS:
            raise TypeError(
                f"{type(self._scheduler).__name__}.on_trial_result must return "
                f"TrialScheduler.CONTINUE, PAUSE or STOP, not {answer!r:.60}."
            )
        ordered = controller._orders.pop(index, _VERDICTS[answer])
        if _core.Verdict.STOP not in (ordered, _VERDICTS[answer]):
            return ordered
        self._told_to_stop.add(index)
        return _core.Verdict.STOP

    def choose(self) -> tuple[int | None, list[int]]:
        """The trial to run, and those to stop."""
        trial = self._scheduler.choose_trial_to_run(self._controller)
        if trial is not None and not isinstance(trial, Trial):
            raise TypeError(
                f"{type(self._scheduler).__name__}.choose_trial_to_run must return one of the "
                f"trials or None, not {trial!r:.60}."
            )
        orders = self._controller._orders
        to_stop = [index for index, order in orders.items() if order is _core.Verdict.STOP]
        return None if trial is None else trial._index, to_stop
