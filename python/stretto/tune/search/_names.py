"""Searchers by name."""

import importlib
from typing import Any

from stretto._shared import arguments as _arguments

# The modules are loaded when they are needed.
_CLASSES = {
    "auto": "_models.AutoSearch",
    "random": "basic_variant.BasicVariantGenerator",
    "variant_generator": "basic_variant.BasicVariantGenerator",
    "sobol": "_models.SobolSearch",
    "tpe": "_models.TPESearch",
    "gp": "_models.GPSearch",
    "cma_es": "_models.CMAESSearch",
    "cqr": "_models.QuantileTreeSearch",
    "forest": "_models.ForestSearch",
    "bohb": "bohb.TuneBOHB",
    "optuna": "optuna.OptunaSearch",
    "hyperopt": "hyperopt.HyperOptSearch",
    "bayesopt": "bayesopt.BayesOptSearch",
    "skopt": "skopt.SkOptSearch",
}


def create_searcher(search_alg: str, **kwargs: Any) -> Any:
    """The searcher of that name, made with these arguments."""
    if search_alg.lower() not in _CLASSES:
        raise ValueError(
            f"There is no search_alg named {search_alg!r}. Choose from {', '.join(_CLASSES)}."
        )
    module, name = _CLASSES[search_alg.lower()].split(".")
    return getattr(importlib.import_module(f"stretto.tune.search.{module}"), name)(**kwargs)


def by_name(given: Any) -> Any:
    """A searcher, which may be given as its name."""
    if isinstance(given, str):
        return create_searcher(given)
    return _arguments.by_name("search_alg", given, {})
