"""The packages that may be imported before a fork."""

import glob
import importlib.machinery
import os
from collections.abc import Sequence

from .installed import is_users_file

# Slow to import, and known to start no thread pool or device that a fork would break.
HEAVY_PACKAGES = frozenset(
    """numpy scipy pandas sklearn joblib matplotlib PIL yaml tqdm torch torchvision torchaudio
    torchmetrics lightning pytorch_lightning lightning_fabric transformers timm xgboost lightgbm
    pyarrow accelerate sympy networkx statsmodels filelock datasets tokenizers safetensors
    huggingface_hub stretto""".split()  # noqa: SIM905
)
# Many projects have a module of their own by one of these names.
COMMON_NAMES = frozenset(["datasets", "tokenizers"])
# These patch or load something, and work only if they are imported before the packages above.
MUST_COME_FIRST = frozenset(["comet_ml", "unsloth", "gevent", "eventlet", "isaacgym", "cudf"])


def package_of(module: str) -> str:
    return module.partition(".")[0]


def installed_place(package: str, path: Sequence[str] | None = None) -> str | None:
    """The file that an import of it would load, unless that is the user's own."""
    spec = importlib.machinery.PathFinder.find_spec(package, path)
    if spec is None or spec.origin is None:
        return None
    folder = glob.escape(os.path.dirname(os.path.dirname(spec.origin)))
    is_installed = not is_users_file(spec.origin) or glob.glob(f"{folder}/{package}-*.dist-info")
    return spec.origin if is_installed else None
