"""The retired name of `tune.search`, and of each module in it."""

import importlib
import sys

from stretto.tune.search import *  # noqa: F403
from stretto.tune.search import __all__  # noqa: F401

__path__: list[str] = []
_RENAMED = {"suggestion": ""}
_SAME = "basic_variant bayesopt bohb hyperopt optuna repeater skopt"

for _name in (*_RENAMED, *_SAME.split()):
    _target = f"stretto.tune.search.{_RENAMED.get(_name, _name)}".rstrip(".")
    globals()[_name] = sys.modules[f"{__name__}.{_name}"] = importlib.import_module(_target)
