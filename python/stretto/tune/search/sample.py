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
        """Draws a value, or a list of values, outside a run.

        Args:
            config: The config to give to the function of a `sample_from`.
            size: How many values to draw. With more than one, a list is returned.
            random_state: A seed or a NumPy generator.
        """
        # Scripts count on np.random.seed to make the draws repeat.
        seed = _drawn_seed(
            sys.modules.get("numpy.random") if random_state is None else random_state
        )
        draws = [self._draw((seed + index) % 2**64, config) for index in range(size)]
        return draws[0] if size == 1 else draws

    def _draw(self, seed: int, config: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} is not a domain that Stretto knows.")

    def get_sampler(self) -> Sampler:
        """Returns an object that says how it is drawn, for the searchers of other libraries."""
        return Sampler()

    @property
    def sampler(self) -> Sampler:
        """What `get_sampler` returns."""
        return self.get_sampler()

    def cast(self, value: Any) -> Any:
        """Returns a value as the domain's type.

        Args:
            value: The value.
        """
        return value

    def is_valid(self, value: Any) -> bool:
        """Returns whether a value lies within the domain's bounds or choices.

        Args:
            value: The value.
        """
        return True

    def is_function(self) -> bool:
        """Returns whether it comes from `sample_from`."""
        return isinstance(self, Function)

    def is_grid(self) -> bool:
        """Returns false, since `grid_search` makes a dict and not a domain."""
        return False

    @property
    def domain_str(self) -> str:
        """The domain as text."""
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
        """Returns a copy in which all values are equally likely."""
        return self._with(_log=False)

    def loguniform(self: _Same, base: object = None) -> _Same:
        """Returns a copy that is drawn on a logarithmic scale.

        Args:
            base: It has no effect, since the draws are the same in any base.
        """
        return self._with(_log=True)

    def quantized(self: _Same, q: float) -> _Same:
        """Returns a copy whose values come in steps.

        Args:
            q: The step. Every value is a multiple of it.
        """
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
    """A domain of floats, as `uniform` and `loguniform` return it.

    Args:
        lower: The lowest value.
        upper: The highest value.
    """

    _kind = "real"
    _Uniform = default_sampler_cls = own_kind(Uniform, "Float._Uniform")
    _LogUniform = own_kind(LogUniform, "Float._LogUniform")
    _Normal = own_kind(Normal, "Float._Normal")

    def normal(self, mean: float = 0.0, sd: float = 1.0) -> "Float":
        """Returns a copy that is normally distributed. The bounds must be `None`.

        Args:
            mean: The mean.
            sd: The standard deviation.
        """
        if (self.lower, self.upper) != (-math.inf, math.inf):
            raise ValueError("A normal domain has no bounds. Write Float(None, None).normal().")
        return self._with(_kind="normal", _bounds=(mean, sd))

    def cast(self, value: Any) -> float:
        return float(value)


class Integer(_Numeric):
    """A domain of whole numbers, as `randint` and `lograndint` return it.

    Args:
        lower: The lowest value.
        upper: The bound above the values. It is itself never drawn.
    """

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
    """A domain of listed values, as `choice` returns it.

    Args:
        categories: The values, which may be any objects. One may be a dict with further domains,
            which then count only when it is chosen.
    """

    _Uniform = default_sampler_cls = own_kind(Uniform, "Categorical._Uniform")

    def __init__(self, categories: Iterable[Any]) -> None:
        self.categories = _options("choice", categories)

    def _draw(self, seed: int, config: Any) -> Any:
        return self.categories[randint(0, len(self.categories))._draw(seed, None)]

    def uniform(self) -> "Categorical":
        """Returns a copy. All its values are equally likely already."""
        return copy.copy(self)

    def grid(self) -> Mapping[str, list[Any]]:
        """Returns a `grid_search` over the same values."""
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
    """A value that is worked out from the rest of the config, as `sample_from` returns it.

    Args:
        func: A function that takes no argument, or the config. It is called once the other
            parameters have been drawn.
    """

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
    """Returns a domain of floats between two bounds, all equally likely.

    Args:
        lower: The lowest value.
        upper: The highest value.

    Examples:
        ```python
        from stretto import tune

        space = {"dropout": tune.uniform(0.0, 0.5)}
        print(space["dropout"].sample(size=3))
        ```
    """
    return Float(lower, upper).uniform()


def quniform(lower: float, upper: float, q: float) -> Float:
    """Returns a domain of floats between two bounds, in equal steps.

    Args:
        lower: The lowest value.
        upper: The highest value, which is included.
        q: The step. Every value is a multiple of it.
    """
    return Float(lower, upper).quantized(q)


def loguniform(lower: float, upper: float, base: object = None) -> Float:
    """Returns a domain of floats in which each power of ten is equally likely.

    It suits a learning rate, or any value whose order of magnitude is unknown.

    Args:
        lower: The lowest value, which must be above 0.
        upper: The highest value.
        base: It has no effect, since the draws are the same in any base.

    Examples:
        ```python
        from stretto import tune

        space = {"lr": tune.loguniform(1e-5, 1e-1)}
        print(space["lr"].sample(size=3))
        ```
    """
    return Float(lower, upper).loguniform()


def qloguniform(lower: float, upper: float, q: float, base: object = None) -> Float:
    """Returns a domain like that of `loguniform`, with each value rounded to a step.

    Args:
        lower: The lowest value, which must be above 0.
        upper: The highest value, which is included.
        q: The step. Every value is a multiple of it.
        base: It has no effect, since the draws are the same in any base.
    """
    return Float(lower, upper)._with(_q=q, _log=True)


def randn(mean: float = 0.0, sd: float = 1.0) -> Float:
    """Returns a domain of normally distributed floats.

    Args:
        mean: The mean.
        sd: The standard deviation.
    """
    return Float(None, None).normal(mean, sd)


def qrandn(mean: float, sd: float, q: float) -> Float:
    """Returns a domain of normally distributed floats, each rounded to a step.

    Args:
        mean: The mean.
        sd: The standard deviation.
        q: The step. Every value is a multiple of it.
    """
    return Float(None, None)._with(_kind="normal", _bounds=(mean, sd), _q=q)


def randint(lower: int, upper: int) -> Integer:
    """Returns a domain of whole numbers, all equally likely.

    Args:
        lower: The lowest value.
        upper: The bound above the values. It is itself never drawn.

    Examples:
        ```python
        from stretto import tune

        space = {"layers": tune.randint(1, 5)}  # 1, 2, 3 or 4
        print(space["layers"].sample(size=3))
        ```
    """
    return Integer(lower, upper).uniform()


def qrandint(lower: int, upper: int, q: int = 1) -> Integer:
    """Returns a domain of whole numbers in equal steps.

    Args:
        lower: The lowest value.
        upper: The highest value. It is included, unless `q` is 1.
        q: The step. Every value is a multiple of it.
    """
    return Integer(lower, upper).quantized(q)


def lograndint(lower: int, upper: int, base: object = None) -> Integer:
    """Returns a domain of whole numbers in which each power of ten is equally likely.

    Args:
        lower: The lowest value, which must be above 0.
        upper: The bound above the values. It is itself never drawn.
        base: It has no effect, since the draws are the same in any base.
    """
    return Integer(lower, upper).loguniform()


def qlograndint(lower: int, upper: int, q: int, base: object = None) -> Integer:
    """Returns a domain like that of `lograndint`, with each value rounded to a step.

    Args:
        lower: The lowest value, which must be above 0.
        upper: The highest value. It is included, unless `q` is 1.
        q: The step. Every value is a multiple of it.
        base: It has no effect, since the draws are the same in any base.
    """
    return Integer(lower, upper)._with(_q=q, _log=True)


def choice(categories: Iterable[Any]) -> Categorical:
    """Returns a domain of listed values, of which each trial gets one.

    Args:
        categories: The values, which may be any objects. One may be a dict with further domains,
            which then count only when it is chosen.

    Examples:
        ```python
        from stretto import tune

        space = {
            "batch_size": tune.choice([32, 64, 128]),
            "optimizer": tune.choice(
                [{"name": "adam"}, {"name": "sgd", "momentum": tune.uniform(0.5, 0.99)}]
            ),
        }
        tune.Tuner(print, param_space=space).fit()
        ```
    """
    return Categorical(categories)


def grid_search(values: Iterable[Any]) -> Mapping[str, list[Any]]:
    """Makes the run try every one of some values.

    With several grids, every combination is tried. The whole grid is run `num_samples` times, and
    other domains are drawn anew for each trial.

    Args:
        values: The values to try.

    Examples:
        ```python
        from stretto import tune

        space = {"depth": tune.grid_search([2, 4]), "bias": tune.grid_search([True, False])}
        print(len(tune.Tuner(print, param_space=space).fit()))  # 4
        ```
    """
    return {"grid_search": _options("grid_search", values)}


def sample_from(func: Callable[..., Any]) -> Function:
    """Returns a domain whose value a function works out, which may depend on other parameters.

    Args:
        func: A function that takes no argument, or the config. It is called once the other
            parameters have been drawn.

    Examples:
        ```python
        from stretto import tune

        space = {
            "heads": tune.choice([2, 4, 8]),
            "width": tune.sample_from(lambda config: 64 * config["heads"]),
        }
        tune.Tuner(print, param_space=space).fit()
        ```
    """
    return Function(func)
