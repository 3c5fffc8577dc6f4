"""Reads a space that is written with hyperopt's `hp`, which builds a graph of named calls."""

import math
from collections.abc import Mapping
from typing import Any

from stretto.tune.search import sample
from stretto.tune.search._foreign import library_of


def _rounded(low: float, high: float, q: float) -> tuple[float, float, float]:
    """Hyperopt rounds each draw, so its bounds need not be multiples of q."""
    return round(low / q) * q, round(high / q) * q, q


_DOMAINS: dict[str, Any] = {
    "uniform": sample.uniform,
    "quniform": lambda low, high, q: sample.quniform(*_rounded(low, high, q)),
    "loguniform": lambda low, high: sample.loguniform(math.exp(low), math.exp(high)),
    "qloguniform": lambda low, high, q: sample.qloguniform(
        *_rounded(math.exp(low), math.exp(high), q)
    ),
    "normal": lambda mu, sigma: sample.randn(mean=mu, sd=sigma),
    "qnormal": lambda mu, sigma, q: sample.qrandn(mean=mu, sd=sigma, q=q),
    "randint": lambda low, high=None: sample.randint(*((0, low) if high is None else (low, high))),
}


def _refusal(what: str) -> TypeError:
    return TypeError(
        f"Stretto does not read {what} in a hyperopt space. Write that parameter with "
        "tune.uniform, tune.choice, tune.sample_from and the like."
    )


def _whole(domain: Any) -> sample.Integer:
    if not isinstance(domain, sample.Float) or domain._kind != "real" or (domain._q or 0.5) % 1:
        raise _refusal(f"int({domain!r})")
    step = int(domain._q)
    bounds = int(domain.lower), int(domain.upper) + (step == 1)
    return (sample.qlograndint if domain._log else sample.qrandint)(*bounds, step)


def from_hyperopt(space: Any, labels: set[str]) -> Any:
    """`labels` are those of the parameters that have been read."""
    if isinstance(space, Mapping):
        return {key: from_hyperopt(member, labels) for key, member in space.items()}
    if type(space) in (list, tuple):
        return type(space)(from_hyperopt(member, labels) for member in space)
    if library_of(space) != "hyperopt":
        return space
    if space.name == "literal":
        return space.obj
    given, named = from_hyperopt((space.pos_args, dict(space.named_args)), labels)
    match space.name, given:
        case "dict", []:
            return named
        case "pos_args", _:
            return tuple(given)
        case "hyperopt_param", [label, domain]:
            if label in labels:
                raise _refusal(f"the parameter {label!r} twice")
            labels.add(label)
            return domain
        case "float", [sample.Float() as domain]:
            return domain
        case "int", [sample.Integer() as domain]:
            return domain
        case "int", [domain]:
            return _whole(domain)
        case "switch", [sample.Integer(lower=0) as index, *options] if index.upper == len(options):
            return sample.choice(options)
        case name, _ if name in _DOMAINS:
            return _DOMAINS[name](*given, **named)
    raise _refusal(f"the call {space.name}")
