"""What a trial may ask a parameter to be. The names and arguments are Optuna's."""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any

from stretto import _core

Encode = Callable[[Any], Any]
# What `_taken` returns for an offer that the distribution does not hold.
REFUSED: Any = object()


class BaseDistribution:
    """The base of the classes that say which values a parameter can have."""

    def single(self) -> bool:
        """Returns whether it holds only one value."""
        raise NotImplementedError

    def _domain(self, encode: Encode) -> _core.Space:
        """What the searcher draws from. `_taken` makes one of ours of such a draw."""
        raise NotImplementedError

    def _taken(self, offer: Any) -> Any:
        raise NotImplementedError

    def _drawn(self, seed: int) -> Any:
        return self._taken(self._domain(str).sample(seed))

    def _stored(self) -> list[Any]:
        return [type(self).__name__, *vars(self).values()]


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


@functools.lru_cache(1024)
def _whole_steps(low: float, high: float, step: float) -> int:
    # In binary, 0.3 is not three steps of 0.1.
    return int((Decimal(str(high)) - Decimal(str(low))) // Decimal(str(step)))


def _after_steps(low: float, step: float, count: int) -> float:
    return float(Decimal(str(low)) + count * Decimal(str(step)))


def _check_range(low: float, high: float, log: bool) -> None:
    if not -math.inf < low <= high < math.inf:
        raise ValueError(f"low and high must be finite and in order, not {low} and {high}.")
    if log and low <= 0:
        raise ValueError(f"With log=True, low must be above 0, not {low}.")


@dataclasses.dataclass(unsafe_hash=True)
class FloatDistribution(BaseDistribution):
    """The floats between two bounds.

    Args:
        low: The lowest value.
        high: The highest value. With a `step`, it is lowered to the last whole step.
        log: If true, each power of ten is equally likely. `low` must then be above 0.
        step: The distance between values, counted from `low`. It cannot go with `log`.
    """

    low: float
    high: float
    log: bool = False
    step: float | None = None

    def __post_init__(self) -> None:
        self.low, self.high = float(self.low), float(self.high)
        _check_range(self.low, self.high, self.log)
        if self.step is None:
            return
        if self.log or self.step <= 0:
            raise ValueError(
                f"step must be above 0 and cannot go with log=True; it is {self.step}."
            )
        self.step = float(self.step)
        self.high = _after_steps(self.low, self.step, _whole_steps(self.low, self.high, self.step))

    def single(self) -> bool:
        return self.low == self.high

    def _domain(self, encode: Encode) -> _core.Space:
        # With half a step more at each end, each value is the nearest for an equal share of draws.
        margin = (self.step or 0) / 2
        return _core.Space.real_range(self.low - margin, self.high + margin, 0, self.log)

    def _taken(self, offer: Any) -> Any:
        if not _is_number(offer):
            return REFUSED
        if self.step is None:
            return float(offer) if self.low <= offer <= self.high else REFUSED
        if not self.low - self.step / 2 <= offer <= self.high + self.step / 2:
            return REFUSED
        stepped = _after_steps(self.low, self.step, round((offer - self.low) / self.step))
        return min(max(stepped, self.low), self.high)


@dataclasses.dataclass(unsafe_hash=True)
class IntDistribution(BaseDistribution):
    """The whole numbers between two bounds.

    Args:
        low: The lowest value.
        high: The highest value, which is included.
        log: If true, each power of ten is equally likely. `low` must then be above 0.
        step: The distance between values, counted from `low`. It cannot go with `log`.
    """

    low: int
    high: int
    log: bool = False
    step: int = 1

    def __post_init__(self) -> None:
        self.low, self.high, self.step = int(self.low), int(self.high), int(self.step)
        _check_range(self.low, self.high, self.log)
        if self.step < 1 or (self.log and self.step != 1):
            raise ValueError(f"step must be at least 1, and 1 with log=True; it is {self.step}.")
        self.high -= (self.high - self.low) % self.step

    def single(self) -> bool:
        return self.low == self.high

    def _domain(self, encode: Encode) -> _core.Space:
        # Each value is the nearest for as many whole numbers as any other.
        below = self.step // 2
        return _core.Space.integer_range(
            self.low - below, self.high - below + self.step, 1, self.log
        )

    def _taken(self, offer: Any) -> Any:
        if not _is_number(offer) or not math.isfinite(offer):
            return REFUSED
        value = self.low + (int(offer) - self.low + self.step // 2) // self.step * self.step
        return value if self.low <= value <= self.high else REFUSED


@dataclasses.dataclass(unsafe_hash=True)
class CategoricalDistribution(BaseDistribution):
    """A list of values.

    Args:
        choices: The values to choose from.
    """

    choices: Sequence[Any]

    def __post_init__(self) -> None:
        self.choices = tuple(self.choices)
        if not self.choices:
            raise ValueError("choices is empty. Give at least one.")

    def single(self) -> bool:
        return len(self.choices) == 1

    def _domain(self, encode: Encode) -> _core.Space:
        return _core.Space.choice([_core.Space.constant(it, encode) for it in self.choices])

    def _taken(self, offer: Any) -> Any:
        equal = [it for it in self.choices if it is offer or (it == offer) is True]
        # True equals 1, so the one of the same type comes first.
        return min(equal, key=lambda it: type(it) is not type(offer), default=REFUSED)

    def _drawn(self, seed: int) -> Any:
        return self.choices[seed % len(self.choices)]


def from_stored(stored: Sequence[Any]) -> BaseDistribution:
    kinds: dict[str, Any] = {kind.__name__: kind for kind in BaseDistribution.__subclasses__()}
    return kinds[stored[0]](*stored[1:])  # type: ignore[no-any-return]


def own_distribution(given: Any) -> BaseDistribution:
    """It takes Optuna's own classes too."""
    if isinstance(given, BaseDistribution):
        return given
    if hasattr(given, "choices"):
        return CategoricalDistribution(given.choices)
    if not hasattr(given, "low"):
        raise TypeError(f"{given!r:.60} is not a distribution.")
    kind = IntDistribution if isinstance(given.low, int) else FloatDistribution
    return kind(given.low, given.high, given.log, given.step)
