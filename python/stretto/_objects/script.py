"""Lets a trial pickle what the user's script defines, although the script is never imported."""

import functools
import sys
import types
from typing import Any


def _functions_of(target: Any) -> list[Any]:
    while isinstance(target, functools.partial):
        target = target.func
    if isinstance(target, types.FunctionType | types.MethodType):
        return [target]
    return list(vars(target if isinstance(target, type) else type(target)).values())


def publish_script_names(target: Any) -> None:
    """`torch.save(model)` and `Pool.map(f)` look a class or a function up in `__main__`."""
    for function in _functions_of(target):
        names = getattr(function, "__globals__", {})
        if names.get("__name__") == "__main__":
            # With __file__ there, multiprocessing would run the script again.
            own = {name: value for name, value in names.items() if not name.startswith("__")}
            vars(sys.modules["__main__"]).update(own)
            return
