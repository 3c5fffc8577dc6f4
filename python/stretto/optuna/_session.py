"""Adds trials to a study from its own process: by ask and tell, or ready made."""

import copy
import dataclasses
import functools
import traceback
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from stretto import _core
from stretto._api.asking.distributions import own_distribution
from stretto._api.asking.objective import BadValueError, Evaluation, values_in
from stretto._api.asking.trial import ATTRIBUTES_KEY, Link, Trial, encoded
from stretto.optuna._folder import StudyFolder
from stretto.optuna.logging import get_logger
from stretto.optuna.trial import FrozenTrial, TrialState


def _failure(error: BaseException | None) -> _core.Failure:
    error = error or RuntimeError("The trial was told to have failed.")
    details = "".join(traceback.format_exception(error))
    message, lines = (it.encode(errors="backslashreplace") for it in (str(error), details))
    return _core.exception_failure(type(error).__name__, message, "", lines, b"", False)


def as_frozen(trial: Trial, values: list[float] | None = None) -> FrozenTrial:
    return FrozenTrial(
        trial.number,
        TrialState.RUNNING if values is None else TrialState.COMPLETE,
        values,
        trial.params,
        trial.distributions,
        trial.user_attrs,
        intermediate_values=dict(trial.intermediate_values),
        constraints=trial.constraints,
        datetime_start=trial.datetime_start,
    )


def set_constraints(function: Callable[..., Any], trial: Trial, values: list[float]) -> None:
    for at, value in enumerate(function(as_frozen(trial, values))):
        trial.set_constraint(str(at), value)


@dataclasses.dataclass
class Session:
    folder: StudyFolder
    writer: Callable[[], _core.StoredStudy]
    # These three are as in Link.
    metrics: Sequence[str]
    prunes: Callable[[Trial, Sequence[bool]], bool]
    study: Callable[[], Any]

    def _trial(self, number: int, *, is_eager: bool) -> Trial:
        link = Link(
            lambda said: self.writer().define(number, said),
            lambda metrics: self.writer().report(number, metrics),
            self.folder.codec,
            self.metrics,
            self.folder.seed,
            self.prunes,
            self.study,
            is_eager,
        )
        offers = self.writer().config(number, self.folder.codec.decode_or_show)
        self.folder.running[number] = Trial(number, offers, link)
        return self.folder.running[number]

    def ask(self, *, by_user: bool) -> Trial | None:
        """`optimize` also takes up the trials that an earlier process has left unfinished."""
        number = self.writer().ask(not by_user)
        return None if number is None else self._trial(number, is_eager=by_user)

    def take_up(self, record: FrozenTrial, number: int) -> Trial:
        """A running trial with all that the record has."""
        trial = self._trial(number, is_eager=False)
        trial._params = dict(record.params)
        trial._distributions = {k: own_distribution(it) for k, it in record.distributions.items()}
        trial._attributes, trial._constraints = dict(record.user_attrs), dict(record.constraints)
        trial.datetime_start = record.datetime_start or trial.datetime_start
        for step, value in sorted(record.intermediate_values.items()):
            trial.report(value, step)
        return trial

    def enqueue(self, params: Mapping[str, Any], attributes: Mapping[str, Any]) -> None:
        values = {**params, **({ATTRIBUTES_KEY: dict(attributes)} if attributes else {})}
        self.writer().add(values, functools.partial(encoded, self.folder.codec), False)

    def add(self, record: Any) -> None:
        state = TrialState[record.state.name]
        if not state.is_finished():
            fixed = record.system_attrs.get("fixed_params", record.params)
            return self.enqueue(fixed, record.user_attrs)
        if record.params.keys() != record.distributions.keys():
            raise ValueError("A trial needs a distribution for each of its params, and no other.")
        if state is TrialState.COMPLETE:
            values_in(record.values, len(self.metrics))
        if not hasattr(record, "constraints"):
            # Older releases of Optuna keep them among the system's attributes.
            record = copy.copy(record)
            stored = record.system_attrs.get("constraints") or ()
            record.constraints = {str(at): value for at, value in enumerate(stored)}
        number = self.writer().add(
            dict(record.params), functools.partial(encoded, self.folder.codec), True
        )
        ended = record.datetime_complete
        notes = {"end": ended.timestamp()} if ended else {}
        return self.tell(self.take_up(record, number), state, record.values, Evaluation(), notes)

    def tell(
        self,
        trial: Trial,
        state: TrialState,
        values: Any,
        evaluation: Evaluation,
        notes: Mapping[str, Any] | None = None,
    ) -> None:
        more = dict(notes or {}).copy
        if state is TrialState.COMPLETE:
            return self.finish(trial, lambda: evaluation.complete(trial, values, more), ())
        is_pruned = state is TrialState.PRUNED
        trial._close(_core.DefinedEnd.PRUNED if is_pruned else _core.DefinedEnd.CAUGHT, **more())
        return self._end(trial, None if is_pruned else _failure(None))

    def finish(
        self, trial: Trial, work: Callable[[], None], catch: tuple[type[BaseException], ...]
    ) -> None:
        """The trial fails if `work` raises."""
        try:
            work()
        except BaseException as error:
            self._end(trial, _failure(error))
            is_caught = isinstance(error, (BadValueError, *catch))
            get_logger().warning(
                "Trial %d failed, with %s: %r",
                trial.number,
                trial.params,
                error,
                exc_info=is_caught and not isinstance(error, BadValueError),
            )
            if not is_caught:
                raise
        else:
            self._end(trial, None)

    def _end(self, trial: Trial, failure: _core.Failure | None) -> None:
        self.writer().end(trial.number, failure)
        self.folder.running.pop(trial.number, None)
