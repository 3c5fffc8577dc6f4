"""The oldest releases of other packages that Stretto works with; `make test-matrix` runs them."""

import re
import sys

LEAST = {"torch": (2, 3), "lightning": (2, 2), "pytorch_lightning": (1, 9), "pyarrow": (16, 0)}


def release_of(package: str) -> tuple[int, ...]:
    """The first two numbers of an imported package's version."""
    return tuple(map(int, re.findall(r"\d+", sys.modules[package].__version__)[:2]))


def require_recent(package: str) -> None:
    if release_of(package) < LEAST[package]:
        least = ".".join(map(str, LEAST[package]))
        raise ImportError(
            f"Stretto needs {package} {least} or newer for this, and found "
            f"{sys.modules[package].__version__}. Run: pip install '{package}>={least}'"
        )
