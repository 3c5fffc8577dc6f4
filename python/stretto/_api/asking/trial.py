"""The `trial` that an objective is given."""

import datetime
import functools
import random
import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from stretto import _core
from stretto._api.asking.distributions import (
    REFUSED,
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from stretto._shared.objects.opaque import Codec

_Choice = TypeVar("_Choice")
# An enqueued trial's config has its attributes under this key, until it runs.
ATTRIBUTES_KEY = "__user_attrs__"


class TrialPruned(Exception):
    """Raise it in an objective to give the trial up."""


class Suggesting:
    """The ways to ask for a parameter. Asking again for a name gives the same value."""

    def _suggest(self, name: str, distribution: BaseDistribution) -> Any:
        raise NotImplementedError

    def suggest_float(
        self, name: str, low: float, high: float, *, step: float | None = None, log: bool = False
    ) -> float:
        """Returns this trial's value for a parameter that is a float.

        Args:
            name: The parameter's name.
            low: The lowest value.
            high: The highest value, which is included.
            step: The distance between values, counted from `low`. It cannot go with `log`.
            log: If true, each power of ten is equally likely. `low` must then be above 0.
        """
        return self._suggest(name, FloatDistribution(low, high, log, step))  # type: ignore[no-any-return]

    def suggest_int(self, name: str, low: int, high: int, step: int = 1, log: bool = False) -> int:
        """Returns this trial's value for a parameter that is a whole number.

        Args:
            name: The parameter's name.
            low: The lowest value.
            high: The highest value, which is included.
            step: The distance between values, counted from `low`. It cannot go with `log`.
            log: If true, each power of ten is equally likely. `low` must then be above 0.
        """
        return int(self._suggest(name, IntDistribution(low, high, log, step)))

    def suggest_categorical(self, name: str, choices: Sequence[_Choice]) -> _Choice:
        """Returns this trial's value for a parameter that is one of a list.

        Args:
            name: The parameter's name.
            choices: The values to choose from.
        """
        return self._suggest(name, CategoricalDistribution(choices))  # type: ignore[no-any-return]

    def suggest_uniform(self, name: str, low: float, high: float) -> float:
        """Is an older form of `suggest_float(name, low, high)`.

        Args:
            name: The parameter's name.
            low: The lowest value.
            high: The highest value, which is included.
        """
        return self.suggest_float(name, low, high)

    def suggest_loguniform(self, name: str, low: float, high: float) -> float:
        """Is an older form of `suggest_float(name, low, high, log=True)`.

        Args:
            name: The parameter's name.
            low: The lowest value.
            high: The highest value, which is included.
        """
        return self.suggest_float(name, low, high, log=True)

    def suggest_discrete_uniform(self, name: str, low: float, high: float, q: float) -> float:
        """Is an older form of `suggest_float(name, low, high, step=q)`.

        Args:
            name: The parameter's name.
            low: The lowest value.
            high: The highest value, which is included.
            q: The distance between values.
        """
        return self.suggest_float(name, low, high, step=q)


@dataclass
class Link:
    """A trial's way to its run, from a worker or from the study's own process."""

    define: Callable[[_core.TrialDefined], None]
    # It returns whether the scheduler would stop the trial.
    report: Callable[[dict[str, Any]], bool]
    codec: Codec
    metrics: Sequence[str]
    seed: int
    # It turns the scheduler's answers to all reports so far into that of should_prune().
    prunes: Callable[["Trial", Sequence[bool]], bool]
    study: Callable[[], Any]
    # The trial may be told of by another process, so nothing can wait for its end.
    is_eager: bool = False


def encoded(codec: Codec, value: object) -> object:
    """An attribute that cannot be pickled is kept as its text."""
    try:
        return codec.encode(value)
    except Exception:
        return codec.encode_if_possible(value)


class Trial(Suggesting):
    """What an objective is given, to ask for its parameters and to report its progress.

    Asking again for a name gives the same value.

    Attributes:
        number: The trial's number in its study, from 0.
        intermediate_values: What it has reported, by step.

    Examples:
        ```python
        from stretto import optuna

        def objective(trial):
            lr = trial.suggest_float("lr", 1e-3, 0.5, log=True)
            x = 1.0
            for step in range(10):
                x -= lr * 2 * x
                trial.report(x**2, step)
                if trial.should_prune():
                    raise optuna.TrialPruned
            return x**2

        optuna.create_study().optimize(objective, n_trials=10)
        ```
    """

    def __init__(self, number: int, offers: dict[str, Any], link: Link) -> None:
        self.number = self._trial_id = number
        self.datetime_start = datetime.datetime.now()
        self.intermediate_values: dict[int, float] = {}
        self._fixed = set(offers.pop(_core.FIXED_KEY, ()))
        self._attributes: dict[str, Any] = dict(offers.pop(ATTRIBUTES_KEY, {}))
        self._offers, self._link = offers, link
        self._params: dict[str, Any] = {}
        self._distributions: dict[str, BaseDistribution] = {}
        self._constraints: dict[str, float] = {}
        self._advice: list[bool] = []

    @property
    def params(self) -> dict[str, Any]:
        """The values of the parameters that it has asked for so far."""
        return dict(self._params)

    @property
    def distributions(self) -> dict[str, BaseDistribution]:
        """The distribution of each of those parameters."""
        return dict(self._distributions)

    @property
    def user_attrs(self) -> dict[str, Any]:
        """What `set_user_attr` has stored."""
        return dict(self._attributes)

    @property
    def constraints(self) -> dict[str, float]:
        """What `set_constraint` has stored."""
        return dict(self._constraints)

    @property
    def last_step(self) -> int | None:
        """The highest step that it has reported, if any."""
        return max(self.intermediate_values, default=None)

    @property
    def study(self) -> Any:
        """The study that it belongs to."""
        return self._link.study()

    def _suggest(self, name: str, distribution: BaseDistribution) -> Any:
        if name in self._params:
            self._compare(name, distribution)
            return self._params[name]
        value = distribution._taken(self._offers[name]) if name in self._offers else REFUSED
        if name in self._fixed:
            value = self._fixed_value(name, distribution, value)
        if value is REFUSED:
            draws = random.Random(f"{self._link.seed} {self.number} {name}")
            value = distribution._drawn(draws.getrandbits(63))
        self._params[name], self._distributions[name] = value, distribution
        # The searcher should hear of a new parameter before this trial has ended.
        if name not in self._offers or self._link.is_eager:
            self._define(_core.DefinedEnd.NONE, [name])
        return value

    def _compare(self, name: str, distribution: BaseDistribution) -> None:
        first = self._distributions[name]
        if type(first) is not type(distribution):
            raise ValueError(f"'{name}' was asked for as {first}, and now as {distribution}.")
        if first != distribution:
            warnings.warn(
                f"'{name}' was asked for as {first}, and keeps that value for {distribution}.",
                RuntimeWarning,
                stacklevel=4,
            )

    def _fixed_value(self, name: str, distribution: BaseDistribution, nearest: Any) -> Any:
        fixed = self._offers[name]
        if nearest is not REFUSED and nearest == fixed:
            return nearest
        if isinstance(distribution, CategoricalDistribution):
            raise ValueError(f"{name}={fixed!r} is fixed, and is none of {distribution.choices}.")
        warnings.warn(f"{name}={fixed!r} is fixed, and lies outside {distribution}.", stacklevel=4)
        return fixed

    def report(self, value: float, step: int) -> None:
        """Records an intermediate value, by which `should_prune` judges the trial.

        Args:
            value: The objective's value so far.
            step: How far the trial has come, such as the epoch, from 0.
        """
        if len(self._link.metrics) > 1:
            raise NotImplementedError(
                "A study with several directions takes no intermediate values."
            )
        try:
            value, step = float(value), int(step)
        except (TypeError, ValueError):
            raise TypeError(f"report() takes a number and a step, not {value!r:.60}.") from None
        if step < 0:
            raise ValueError(f"step must be at least 0, not {step}.")
        if step in self.intermediate_values:
            warnings.warn(f"Step {step} has a value already, which it keeps.", stacklevel=2)
            return
        self.intermediate_values[step] = value
        self._advice.append(self._link.report({self._link.metrics[0]: value, "step": step}))

    def should_prune(self) -> bool:
        """Returns whether the pruner would give the trial up. If so, raise `TrialPruned`."""
        if len(self._link.metrics) > 1:
            raise NotImplementedError("A study with several directions prunes no trials.")
        return bool(self._link.prunes(self, self._advice))

    def set_user_attr(self, key: str, value: Any) -> None:
        """Keeps a value of your own with the trial.

        Args:
            key: Its name in `user_attrs`.
            value: Anything that can be pickled.
        """
        self._attributes[key] = value
        if self._link.is_eager:
            self._define(_core.DefinedEnd.NONE, [])

    def set_constraint(self, key: str, value: float) -> None:
        """Records how far the trial is from meeting a constraint.

        Args:
            key: The constraint's name.
            value: The trial can be the best only if this is at most 0.
        """
        if key in self._constraints:
            warnings.warn(
                f"The constraint '{key}' has a value already, which it keeps.", stacklevel=2
            )
        self._constraints.setdefault(key, float(value))

    def _define(self, end: _core.DefinedEnd, names: Sequence[str], /, **more: Any) -> None:
        encode = functools.partial(encoded, self._link.codec)
        notes = {
            "distributions": {name: it._stored() for name, it in self._distributions.items()},
            "user_attrs": self._attributes,
            "constraints": self._constraints,
            "start": self.datetime_start.timestamp(),
            "end": None if end is _core.DefinedEnd.NONE else time.time(),
            "is_caught": end is _core.DefinedEnd.CAUGHT,
            **more,
        }
        domains = [(name, self._distributions[name]._domain(encode)) for name in names]
        violation = sum(it for it in self._constraints.values() if it > 0)
        self._link.define(_core.TrialDefined(self._params, domains, end, violation, notes, encode))

    def _close(self, end: _core.DefinedEnd, /, **more: Any) -> None:
        self._define(end, list(self._params), **more)
