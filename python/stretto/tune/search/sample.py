"""The domains that a search space is made of."""

import inspect
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from stretto import _core
from stretto._shared import arguments as _arguments


def _drawn_seed(random_state: Any) -> int:
    if random_state is None:
        return int.from_bytes(os.urandom(8), "little")
    if hasattr(random_state, "bytes"):
        return int.from_bytes(random_state.bytes(8), "little")
    return _arguments.whole("random_state", random_state) % 2**64


class Domain:
    """The values that one parameter can take. Make one with `uniform`, `choice` and the like."""

    def sample(self, config: Any = None, size: int = 1, random_state: Any = None) -> Any:
        """One draw, or a list of `size`. `random_state` is a seed or a NumPy generator."""
        seed = _drawn_seed(random_state)
        draws = [self._draw((seed + index) % 2**64, config) for index in range(size)]
        return draws[0] if size == 1 else draws

    def _draw(self, seed: int, config: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} is not a domain that Stretto knows.")


class _Numeric(Domain):
    lower: float
    upper: float

    def __init__(self, call: str, kind: str, bounds: tuple[Any, Any], q: Any, log: bool) -> None:
        self._call, self._kind, self._bounds, self._q, self._log = call, kind, bounds, q, log
        unbounded = (float("-inf"), float("inf"))
        self.lower, self.upper = unbounded if kind == "normal" else bounds
        self._native()

    def _native(self) -> _core.Space:
        try:
            first, second = (_arguments.number("each bound", bound) for bound in self._bounds)
            step = 0.0 if self._q is None else _arguments.number("q", self._q)
            if self._q is not None and step <= 0:
                raise ValueError("q must be above 0.")
            if self._kind == "normal":
                return _core.Space.normal(first, second, step)
            if self._kind == "real":
                return _core.Space.real_range(first, second, step, self._log)
            return _core.Space.integer_range(first, second, step or 1, self._log)
        except (TypeError, ValueError) as error:
            raise type(error)(f"tune.{self!r}: {error}") from None

    def _draw(self, seed: int, config: Any) -> Any:
        return self._native().sample(seed)

    def __repr__(self) -> str:
        arguments = self._bounds if self._q is None else (*self._bounds, self._q)
        return f"{self._call}({', '.join(map(repr, arguments))})"


class Float(_Numeric):
    """A domain of floats, from `lower` to `upper`."""


class Integer(_Numeric):
    """A domain of ints, from `lower` to `upper`."""


def _options(call: str, values: Any) -> list[Any]:
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise TypeError(f"tune.{call} takes a list of values, as in tune.{call}([{values!r:.40}]).")
    # A set's order differs between processes, which would defeat a seed.
    options = sorted(values, key=repr) if isinstance(values, set | frozenset) else list(values)
    if not options:
        raise ValueError(f"tune.{call}([]) has no values. Give at least one.")
    return options


class Categorical(Domain):
    """One of `categories`."""

    def __init__(self, categories: Iterable[Any]) -> None:
        self.categories = _options("choice", categories)

    def _draw(self, seed: int, config: Any) -> Any:
        return self.categories[randint(0, len(self.categories))._draw(seed, None)]

    def __len__(self) -> int:
        return len(self.categories)

    def __getitem__(self, index: int) -> Any:
        return self.categories[index]

    def __repr__(self) -> str:
        return f"choice({self.categories!r})"


class Function(Domain):
    """A value that `func` works out from the rest of the config."""

    def __init__(self, func: Callable[..., Any]) -> None:
        if not callable(func):
            raise TypeError(f"tune.sample_from takes a function, not {func!r:.60}.")
        self.func = func
        self._takes_config = True
        try:
            inspect.signature(func).bind(None)
        except (TypeError, ValueError):
            self._takes_config = False

    def _draw(self, seed: int, config: Any) -> Any:
        return self.func(config) if self._takes_config else self.func()

    def __repr__(self) -> str:
        return f"sample_from({getattr(self.func, '__name__', 'function')})"


def uniform(lower: float, upper: float) -> Float:
    """A float between the bounds."""
    return Float("uniform", "real", (lower, upper), None, log=False)


def quniform(lower: float, upper: float, q: float) -> Float:
    """A uniform draw, rounded to a multiple of `q`. `upper` is included."""
    return Float("quniform", "real", (lower, upper), q, log=False)


def loguniform(lower: float, upper: float, base: object = None) -> Float:
    """A float whose logarithm is uniform. The base makes no difference to that."""
    return Float("loguniform", "real", (lower, upper), None, log=True)


def qloguniform(lower: float, upper: float, q: float, base: object = None) -> Float:
    """A log-uniform draw, rounded to a multiple of `q`."""
    return Float("qloguniform", "real", (lower, upper), q, log=True)


def randn(mean: float = 0.0, sd: float = 1.0) -> Float:
    """A normally distributed float."""
    return Float("randn", "normal", (mean, sd), None, log=False)


def qrandn(mean: float, sd: float, q: float) -> Float:
    """A normal draw, rounded to a multiple of `q`."""
    return Float("qrandn", "normal", (mean, sd), q, log=False)


def randint(lower: int, upper: int) -> Integer:
    """An int; `upper` is excluded."""
    return Integer("randint", "integer", (lower, upper), None, log=False)


def qrandint(lower: int, upper: int, q: int = 1) -> Integer:
    """A multiple of `q` between the bounds. `upper` is included unless `q` is 1."""
    return Integer("qrandint", "integer", (lower, upper), q, log=False)


def lograndint(lower: int, upper: int, base: object = None) -> Integer:
    """A log-uniform draw, rounded down; `upper` is excluded."""
    return Integer("lograndint", "integer", (lower, upper), None, log=True)


def qlograndint(lower: int, upper: int, q: int, base: object = None) -> Integer:
    """A multiple of `q` on a log scale. `upper` is included unless `q` is 1."""
    return Integer("qlograndint", "integer", (lower, upper), q, log=True)


def choice(categories: Iterable[Any]) -> Categorical:
    """One of the values, which may hold further domains."""
    return Categorical(categories)


def grid_search(values: Iterable[Any]) -> Mapping[str, list[Any]]:
    """Every one of the values, in each of the `num_samples` passes."""
    return {"grid_search": _options("grid_search", values)}


def sample_from(func: Callable[..., Any]) -> Function:
    """`func()` or `func(config)`, called once the other parameters have been drawn."""
    return Function(func)
