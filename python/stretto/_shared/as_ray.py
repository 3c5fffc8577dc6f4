"""Makes `import ray` give Stretto, for `python -m stretto`."""

import os
import sys
from typing import Any

from stretto import _core
from stretto._shared.ray_names import ALIASES

# Tells the Pythons that this one starts to do the same; see _worker/site/sitecustomize.py.
VARIABLE = "STRETTO_AS_RAY"
SITE = os.path.join(os.path.dirname(os.path.dirname(__file__)), "_worker", "site")

# Libraries choose by `ray.__version__`. This one passes every lower bound on Ray 2. It fails every
# upper bound, as it should: a library that sets one, such as AutoGluon, relies on Ray's tasks or
# internals, and then keeps to its own way.
RAY_VERSION = "2.999.0"


class _Metadata:
    """Tells importlib.metadata of a package "ray", so that no library tries to install it."""

    @staticmethod
    def find_spec(*arguments: object) -> None:
        return None

    @staticmethod
    def find_distributions(context: Any = None) -> list[Any]:
        if not is_on() or str(getattr(context, "name", "")).lower() != "ray":
            return []
        from importlib.metadata import Distribution

        class Ray(Distribution):
            def read_text(self, filename: str) -> str | None:
                fields = f"Metadata-Version: 2.1\nName: ray\nVersion: {RAY_VERSION}\n"
                return fields if filename == "METADATA" else None

            def locate_file(self, path: Any) -> Any:
                raise FileNotFoundError(f"Stretto stands in for Ray, and has no {path}.")

        return [Ray()]


def is_on() -> bool:
    return "ray" in ALIASES


def turn_on() -> None:
    ALIASES["ray"] = "stretto"
    os.environ[VARIABLE] = "1"
    vars(sys.modules["stretto"])["__version__"] = RAY_VERSION
    if _Metadata not in sys.meta_path:
        sys.meta_path.insert(0, _Metadata)


def turn_off() -> None:
    """For a process that needs the real Ray, before it imports that."""
    ALIASES.pop("ray", None)
    os.environ.pop(VARIABLE, None)
    vars(sys.modules["stretto"])["__version__"] = _core.VERSION
