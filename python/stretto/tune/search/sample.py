"""The domains that a search space is made of."""

import copy
import inspect
import math
import os
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from stretto import _core
from stretto._shared import arguments as _arguments
from stretto.tune.search._samplers import LogUniform as LogUniform
from stretto.tune.search._samplers import Normal as Normal
from stretto.tune.search._samplers import Quantized as Quantized
from stretto.tune.search._samplers import Sampler as Sampler
from stretto.tune.search._samplers import Uniform as Uniform
from stretto.tune.search._samplers import _BackwardsCompatibleNumpyRng, own_kind  # noqa: F401

_Same = TypeVar("_Same", bound="_Numeric")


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
        # Scripts count on np.random.seed to make the draws repeat.
        seed = _drawn_seed(
            sys.modules.get("numpy.random") if random_state is None else random_state
        )
        draws = [self._draw((seed + index) % 2**64, config) for index in range(size)]
        return draws[0] if size == 1 else draws

    def _draw(self, seed: int, config: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} is not a domain that Stretto knows.")

    def get_sampler(self) -> Sampler:
        """Describes how it is drawn."""
        return Sampler()

    @property
    def sampler(self) -> Sampler:
        return self.get_sampler()

    def cast(self, value: Any) -> Any:
        return value

    def is_valid(self, value: Any) -> bool:
        return True

    def is_function(self) -> bool:
        return isinstance(self, Function)

    def is_grid(self) -> bool:
        """A grid is a dict, and never a domain."""
        return False

    @property
    def domain_str(self) -> str:
        return repr(self)


class _Numeric(Domain):
    _Uniform: Any
    _LogUniform: Any
    # One of "real", "integer" and "normal".
    _kind: str
    _q: Any = None
    _log = False
    # Of a normal domain, its mean and deviation.
    _bounds: tuple[Any, Any]

    def __init__(self, lower: Any, upper: Any) -> None:
        self.lower = -math.inf if lower is None else lower
        self.upper = math.inf if upper is None else upper

    def _with(self: _Same, **changes: Any) -> _Same:
        changed = copy.copy(self)
        vars(changed).update(changes)
        changed._native()
        return changed

    def uniform(self: _Same) -> _Same:
        return self._with(_log=False)

    def loguniform(self: _Same, base: object = None) -> _Same:
        return self._with(_log=True)

    def quantized(self: _Same, q: float) -> _Same:
        return self._with(_q=q)

    def get_sampler(self) -> Sampler:
        if self._kind == "normal":
            sampler = Float._Normal(*self._bounds)
        else:
            sampler = self._LogUniform() if self._log else self._Uniform()
        return sampler if self._q is None else Quantized(sampler, self._q)

    def is_valid(self, value: Any) -> bool:
        return bool(self.lower <= value <= self.upper)

    def _numbers(self) -> tuple[Any, Any]:
        return self._bounds if self._kind == "normal" else (self.lower, self.upper)

    def _native(self) -> _core.Space:
        try:
            first, second = (_arguments.number("each bound", bound) for bound in self._numbers())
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
        name = {"real": "uniform", "integer": "randint", "normal": "randn"}[self._kind]
        steps = [] if self._q is None else [self._q]
        arguments = ", ".join(map(repr, [*self._numbers(), *steps]))
        return f"{'q' * len(steps)}{'log' * self._log}{name}({arguments})"


class Float(_Numeric):
    """A domain of floats, from `lower` to `upper`."""

    _kind = "real"
    _Uniform = default_sampler_cls = own_kind(Uniform, "Float._Uniform")
    _LogUniform = own_kind(LogUniform, "Float._LogUniform")
    _Normal = own_kind(Normal, "Float._Normal")

    def normal(self, mean: float = 0.0, sd: float = 1.0) -> "Float":
        if (self.lower, self.upper) != (-math.inf, math.inf):
            raise ValueError("A normal domain has no bounds. Write Float(None, None).normal().")
        return self._with(_kind="normal", _bounds=(mean, sd))

    def cast(self, value: Any) -> float:
        return float(value)


class Integer(_Numeric):
    """A domain of ints, from `lower` to `upper`."""

    _kind = "integer"
    _Uniform = default_sampler_cls = own_kind(Uniform, "Integer._Uniform")
    _LogUniform = own_kind(LogUniform, "Integer._LogUniform")

    def cast(self, value: Any) -> int:
        return int(value)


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

    _Uniform = default_sampler_cls = own_kind(Uniform, "Categorical._Uniform")

    def __init__(self, categories: Iterable[Any]) -> None:
        self.categories = _options("choice", categories)

    def _draw(self, seed: int, config: Any) -> Any:
        return self.categories[randint(0, len(self.categories))._draw(seed, None)]

    def uniform(self) -> "Categorical":
        return copy.copy(self)

    def grid(self) -> Mapping[str, list[Any]]:
        return grid_search(self.categories)

    def get_sampler(self) -> Sampler:
        return self._Uniform()  # type: ignore[no-any-return]

    def is_valid(self, value: Any) -> bool:
        return value in self.categories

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
    return Float(lower, upper).uniform()


def quniform(lower: float, upper: float, q: float) -> Float:
    """A uniform draw, rounded to a multiple of `q`. `upper` is included."""
    return Float(lower, upper).quantized(q)


def loguniform(lower: float, upper: float, base: object = None) -> Float:
    """A float whose logarithm is uniform. The base makes no difference to that."""
    return Float(lower, upper).loguniform()


def qloguniform(lower: float, upper: float, q: float, base: object = None) -> Float:
    """A log-uniform draw, rounded to a multiple of `q`."""
    return Float(lower, upper)._with(_q=q, _log=True)


def randn(mean: float = 0.0, sd: float = 1.0) -> Float:
    """A normally distributed float."""
    return Float(None, None).normal(mean, sd)


def qrandn(mean: float, sd: float, q: float) -> Float:
    """A normal draw, rounded to a multiple of `q`."""
    return Float(None, None)._with(_kind="normal", _bounds=(mean, sd), _q=q)


def randint(lower: int, upper: int) -> Integer:
    """An int; `upper` is excluded."""
    return Integer(lower, upper).uniform()


def qrandint(lower: int, upper: int, q: int = 1) -> Integer:
    """A multiple of `q` between the bounds. `upper` is included unless `q` is 1."""
    return Integer(lower, upper).quantized(q)


def lograndint(lower: int, upper: int, base: object = None) -> Integer:
    """A log-uniform draw, rounded down; `upper` is excluded."""
    return Integer(lower, upper).loguniform()


def qlograndint(lower: int, upper: int, q: int, base: object = None) -> Integer:
    """A multiple of `q` on a log scale. `upper` is included unless `q` is 1."""
    return Integer(lower, upper)._with(_q=q, _log=True)


def choice(categories: Iterable[Any]) -> Categorical:
    """One of the values, which may hold further domains."""
    return Categorical(categories)


def grid_search(values: Iterable[Any]) -> Mapping[str, list[Any]]:
    """Every one of the values, in each of the `num_samples` passes."""
    return {"grid_search": _options("grid_search", values)}


def sample_from(func: Callable[..., Any]) -> Function:
    """`func()` or `func(config)`, called once the other parameters have been drawn."""
    return Function(func)
