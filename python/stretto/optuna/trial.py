"""Trials: as an objective sees them, and as a study keeps them."""

import copy
import datetime
import enum
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from stretto._api.asking.distributions import BaseDistribution, own_distribution
from stretto._api.asking.trial import Suggesting, Trial

__all__ = ["BaseTrial", "FixedTrial", "FrozenTrial", "Trial", "TrialState", "create_trial"]

BaseTrial = Suggesting


class TrialState(enum.IntEnum):
    """How a trial stands: `RUNNING`, `COMPLETE`, `PRUNED`, `FAIL` or `WAITING`."""

    RUNNING = 0
    COMPLETE = 1
    PRUNED = 2
    FAIL = 3
    WAITING = 4

    def is_finished(self) -> bool:
        """Returns whether a trial in this state has ended."""
        return self not in (TrialState.RUNNING, TrialState.WAITING)

    def __str__(self) -> str:
        return f"TrialState.{self.name}"


@dataclass
class FrozenTrial(Suggesting):
    """The record of a trial. Given to an objective, it answers with the parameters that it had.

    Args:
        number: The trial's number in its study.
        state: Whether it has completed, was pruned, has failed, is running or is waiting.
        values: The objective's values, with one for each direction.
        params: The value of each parameter.
        distributions: The distribution of each parameter.
        user_attrs: Values of your own, by name.
        system_attrs: Values that the library keeps with the trial.
        intermediate_values: The values that it reported, by step.
        constraints: The value of each constraint. It is met if that is at most 0.
        datetime_start: When it started.
        datetime_complete: When it ended.
    """

    number: int = -1
    state: TrialState = TrialState.COMPLETE
    values: list[float] | None = None
    params: dict[str, Any] = field(default_factory=dict)
    distributions: dict[str, BaseDistribution] = field(default_factory=dict)
    user_attrs: dict[str, Any] = field(default_factory=dict)
    system_attrs: dict[str, Any] = field(default_factory=dict)
    intermediate_values: dict[int, float] = field(default_factory=dict)
    constraints: dict[str, float] = field(default_factory=dict)
    datetime_start: datetime.datetime | None = None
    datetime_complete: datetime.datetime | None = None

    @property
    def value(self) -> float | None:
        """The objective's value, in a study with one direction."""
        if self.values is not None and len(self.values) > 1:
            raise RuntimeError(
                "A trial of a study with several directions has values, and no value."
            )
        return self.values[0] if self.values else None

    @property
    def last_step(self) -> int | None:
        """The highest step that it reported, if any."""
        return max(self.intermediate_values, default=None)

    @property
    def duration(self) -> datetime.timedelta | None:
        """How long it took, if it has ended."""
        start, end = self.datetime_start, self.datetime_complete
        return end - start if start and end else None

    @property
    def _trial_id(self) -> int:
        return self.number

    def _copy(self) -> "FrozenTrial":
        """The objects in its attributes, such as a model, are shared."""
        return FrozenTrial(**{name: copy.copy(value) for name, value in vars(self).items()})

    def _suggest(self, name: str, distribution: BaseDistribution) -> Any:
        if name not in self.params:
            raise ValueError(f"The trial has no value for '{name}'. It has {sorted(self.params)}.")
        return self.params[name]

    def report(self, value: float, step: int) -> None:
        """Records nothing, since the trial is no longer running.

        Args:
            value: The objective's value so far.
            step: How far the trial has come, such as the epoch, from 0.
        """

    def should_prune(self) -> bool:
        """Returns false, since the trial is no longer running."""
        return False

    def set_user_attr(self, key: str, value: Any) -> None:
        """Keeps a value in this record only.

        Args:
            key: Its name in `user_attrs`.
            value: Anything that can be pickled.
        """
        self.user_attrs[key] = value

    def set_constraint(self, key: str, value: float) -> None:
        """Keeps a constraint's value in this record only.

        Args:
            key: The constraint's name.
            value: The trial can be the best only if this is at most 0.
        """
        self.constraints[key] = float(value)


class FixedTrial(FrozenTrial):
    """A trial with given parameters, to run an objective on outside any study.

    Args:
        params: The value of each parameter.
        number: What its `number` is.
    """

    def __init__(self, params: Mapping[str, Any], number: int = 0) -> None:
        super().__init__(number, TrialState.RUNNING, params=dict(params))


def create_trial(
    *,
    state: TrialState = TrialState.COMPLETE,
    value: float | None = None,
    values: Sequence[float] | None = None,
    params: Mapping[str, Any] | None = None,
    distributions: Mapping[str, Any] | None = None,
    user_attrs: Mapping[str, Any] | None = None,
    system_attrs: Mapping[str, Any] | None = None,
    intermediate_values: Mapping[int, float] | None = None,
    constraints: Mapping[str, float] | None = None,
) -> FrozenTrial:
    """Returns the record of a trial that ran elsewhere, for `Study.add_trial`.

    Args:
        state: Whether it has completed, was pruned, has failed, is running or is waiting.
        value: The objective's value.
        values: In place of `value`, one for each direction.
        params: The value of each parameter.
        distributions: The distribution of each parameter.
        user_attrs: Values of your own, by name.
        system_attrs: Values that the library keeps with the trial.
        intermediate_values: The values that it reported, by step.
        constraints: The value of each constraint. It is met if that is at most 0.
    """
    if value is not None and values is not None:
        raise ValueError("Pass value or values, and not both.")
    now = datetime.datetime.now()
    return FrozenTrial(
        state=state,
        values=[value] if value is not None else values and list(values),  # type: ignore[arg-type]
        params=dict(params or {}),
        distributions={name: own_distribution(it) for name, it in (distributions or {}).items()},
        user_attrs=dict(user_attrs or {}),
        system_attrs=dict(system_attrs or {}),
        intermediate_values=dict(intermediate_values or {}),
        constraints=dict(constraints or {}),
        datetime_start=now,
        datetime_complete=now if state.is_finished() else None,
    )
