"""Makes `import ray` give Stretto, for `python -m stretto`."""

import os

from stretto._shared.ray_names import ALIASES

# Tells the Pythons that this one starts to do the same; see _worker/site/sitecustomize.py.
VARIABLE = "STRETTO_AS_RAY"
SITE = os.path.join(os.path.dirname(os.path.dirname(__file__)), "_worker", "site")


def is_on() -> bool:
    return "ray" in ALIASES


def turn_on() -> None:
    ALIASES["ray"] = "stretto"
    os.environ[VARIABLE] = "1"


def turn_off() -> None:
    """For a process that needs the real Ray, before it imports that."""
    ALIASES.pop("ray", None)
    os.environ.pop(VARIABLE, None)
