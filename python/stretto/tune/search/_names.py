"""Searchers by name."""

import importlib
from typing import Any

from stretto import _core
from stretto._shared import arguments as _arguments
from stretto.tune.search._native import Builtin
from stretto.tune.search.basic_variant import BasicVariantGenerator

# Each lies in a module of that name, which is loaded when it is needed.
_RAYS_CLASSES = {
    "bayesopt": "BayesOptSearch",
    "bohb": "TuneBOHB",
    "hyperopt": "HyperOptSearch",
    "optuna": "OptunaSearch",
    "skopt": "SkOptSearch",
}


def create_searcher(search_alg: str, **kwargs: Any) -> Any:
    """Returns the searcher of a name.

    Args:
        search_alg: The name, such as `"tpe"` or `"random"`.
        **kwargs: The arguments of that searcher's class. One that it does not take gives a warning.
    """
    if (typed := search_alg.lower()) in _RAYS_CLASSES:
        module = importlib.import_module(f"stretto.tune.search.{typed}")
        return _arguments.made_with_known(getattr(module, _RAYS_CLASSES[typed]), kwargs)
    name = _core.parse_searcher(search_alg).name
    kind = BasicVariantGenerator if name == "random" else _arguments.class_for(name, Builtin)
    return _arguments.made_with_known(kind, kwargs)


def by_name(given: Any) -> Any:
    """A searcher, which may be given as text, such as "tpe" or "gp(kappa=3)"."""
    _arguments.refuse_class("search_alg", given)
    if not isinstance(given, str):
        return given
    spec = _core.parse_searcher(given)
    options = spec.options
    if spec.name == "random":
        searcher = BasicVariantGenerator()
        searcher._options = options
        return searcher
    common = (options.pop(name, None) for name in ("metric", "mode", "points_to_evaluate"))
    metric, mode, points = common
    return Builtin(spec.name, None, metric, mode, points, None, **options)
