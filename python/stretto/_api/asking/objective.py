"""Runs an objective on a trial, and turns what it returns or raises into the trial's end."""

import functools
import gc
import inspect
import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from stretto import _core
from stretto._api import session as _session
from stretto._api.asking import lost_writes
from stretto._api.asking.trial import Link, Trial
from stretto._shared.objects.opaque import Codec

# Looking for lost writes takes time, so a process does it only for its first trials.
_TRIALS_WATCHED = 20


class BadValueError(ValueError):
    """The trial fails, and the study goes on."""


def asks_for_parameters(function: Any) -> bool:
    """Whether it is written as objective(trial), and not as train(config)."""
    try:
        first = next(iter(inspect.signature(function).parameters.values()))
    except (StopIteration, TypeError, ValueError):
        return False
    annotation = getattr(first.annotation, "__name__", str(first.annotation))
    return first.name == "trial" or annotation.endswith("Trial")


def values_in(returned: Any, count: int) -> list[float]:
    given = (
        returned if isinstance(returned, Sequence) and not isinstance(returned, str) else [returned]
    )
    try:
        values = [float(value) for value in given]
    except (TypeError, ValueError):
        raise BadValueError(
            f"The objective gave {returned!r:.60}, which is not a number."
        ) from None
    if len(values) != count:
        raise BadValueError(f"The objective gave {len(values)} values for {count} directions.")
    if any(map(math.isnan, values)):
        raise BadValueError("The objective gave NaN.")
    return values


def is_pruning(error: BaseException) -> bool:
    # A library's callback raises Optuna's own class of that name.
    return any(kind.__name__ == "TrialPruned" for kind in type(error).__mro__)


@dataclass
class Evaluation:
    """All that a process needs to bring a trial to its end."""

    objective: Any = None
    catch: tuple[type[BaseException], ...] = ()
    # It is given the ended trial and its values, and may set constraints.
    review: Callable[[Trial, list[float]], None] | None = None
    collects_garbage: bool = False

    def complete(self, trial: Trial, returned: Any, notes: Callable[[], Any] = dict) -> None:
        try:
            values = values_in(returned, len(trial._link.metrics))
        except BadValueError:
            trial._close(_core.DefinedEnd.CAUGHT, **notes())
            raise
        if self.review:
            self.review(trial, values)
        trial._close(_core.DefinedEnd.ENDED, **notes())
        trial._link.report(dict(zip(trial._link.metrics, values, strict=True)))

    def run(self, trial: Trial, notes: Callable[[], Any] = dict, **parameters: Any) -> None:
        """It raises if the trial fails."""
        try:
            returned = self.objective(trial, **parameters)
        except BaseException as error:
            if is_pruning(error):
                return trial._close(_core.DefinedEnd.PRUNED, **notes())
            is_caught = isinstance(error, self.catch)
            trial._close(
                _core.DefinedEnd.CAUGHT if is_caught else _core.DefinedEnd.ENDED, **notes()
            )
            raise
        finally:
            if self.collects_garbage:
                gc.collect()
        return self.complete(trial, returned, notes)


def any_advice(trial: Trial, advice: Sequence[bool]) -> bool:
    return any(advice)


def _no_study() -> Any:
    raise AttributeError("A Tuner's trial has no study. Use stretto.optuna.create_study for one.")


@dataclass(eq=False)
class InWorker:
    """The trainable that stands for an objective."""

    evaluation: Evaluation
    __name__: str
    metrics: Sequence[str] = ()
    seed: int = 0
    prunes: Callable[[Trial, Sequence[bool]], bool] = any_advice
    study: Callable[[], Any] = _no_study
    _trials: int = 0

    def __call__(self, config: Mapping[str, Any], **parameters: Any) -> None:
        running = _session.running
        assert running is not None

        def report(metrics: dict[str, Any]) -> bool:
            running.report(metrics)
            return _core.advises_stop(running.session)

        codec = Codec(running.job.folder)
        codec.start_writing()
        define = functools.partial(_core.define_trial, running.session)
        link = Link(define, report, codec, self.metrics, self.seed, self.prunes, self.study)
        trial = Trial(int(running.launch.trial_id.rpartition("_")[2]), dict(config), link)
        self._trials += 1
        self.evaluation.run(
            trial, self._watch() if self._trials <= _TRIALS_WATCHED else dict, **parameters
        )

    def _watch(self) -> Callable[[], dict[str, Any]]:
        before = lost_writes.marks_of(self.evaluation.objective)

        def notes() -> dict[str, Any]:
            if names := lost_writes.changed_since(before, self.evaluation.objective):
                self._trials = _TRIALS_WATCHED
                warnings.warn(lost_writes_text(names), stacklevel=1)
            return {"lost_writes": names}

        return notes


def lost_writes_text(names: Sequence[str]) -> str:
    return (
        f"The objective has changed {', '.join(names)} in a process of its own, so the script does "
        "not see that. Keep what you need with trial.set_user_attr()."
    )
