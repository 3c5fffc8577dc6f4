"""Lightning is installed under two names, and each refuses the other's strategies and callbacks."""

import functools
import importlib
import importlib.util
import inspect
import sys
import types
from typing import Any, ClassVar

from stretto._api.training.lightning_observer import PACKAGES
from stretto._shared.versions import require_recent


def _package_of(value: object) -> str | None:
    if isinstance(value, types.ModuleType):
        modules = [value.__name__]
    else:
        modules = [
            str(kind.__module__)
            for kind in (value if isinstance(value, type) else type(value)).__mro__
        ]
    tops = {module.partition(".")[0] for module in modules}
    return next((name for name in PACKAGES if name.partition(".")[0] in tops), None)


def _package_in_use() -> str:
    loaded = [name for name in PACKAGES if name in sys.modules]
    frame = inspect.currentframe()
    while len(loaded) > 1 and frame is not None:
        if not frame.f_globals.get("__name__", "").startswith("stretto"):
            for value in (*frame.f_locals.values(), *frame.f_globals.values()):
                if package := _package_of(value):
                    return package
        frame = frame.f_back
    installed = (name for name in PACKAGES if importlib.util.find_spec(name.partition(".")[0]))
    if chosen := next(iter(loaded or installed), None):
        return chosen
    raise ImportError("This needs Lightning. Run: pip install lightning")


@functools.cache
def _joined(ours: Any, package: str) -> Any:
    importlib.import_module(package)
    require_recent(package.partition(".")[0])
    module, _, name = f"{package}.{ours._lightning_base}".rpartition(".")
    base = getattr(importlib.import_module(module), name)
    names = {"_package": package, "_ours": ours, "__module__": ours.__module__}
    return type(base)(ours.__name__, (ours, base), names)


def _rebuild(ours: type, package: str) -> object:
    return object.__new__(_joined(ours, package))


class LightningSubclass:
    """An instance also derives from `_lightning_base` of the package that the calling code uses."""

    _lightning_base: ClassVar[str]
    _package: ClassVar[str] = ""
    _ours: ClassVar[type]

    def __new__(cls, *arguments: Any, **named: Any) -> Any:
        ours: Any = cls
        joined = cls if cls._package else _joined(ours, _package_in_use())
        return object.__new__(joined)

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild, (self._ours, self._package), vars(self)
