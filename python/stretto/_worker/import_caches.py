"""What libraries read from the environment on import, which was before the fork."""

import os
import sys
from collections.abc import Callable

_RANK_ZERO_MODULES = ("lightning_utilities.core.rank_zero", "torchmetrics.utilities.prints")
# Older releases remember how many GPUs they have seen.
_GPU_COUNTS = (
    ("torch.cuda", "device_count"),
    ("lightning_fabric.accelerators.cuda", "num_cuda_devices"),
    ("lightning.fabric.accelerators.cuda", "num_cuda_devices"),
)


def _tell_rank() -> None:
    rank = int(os.environ.get("RANK") or os.environ.get("LOCAL_RANK") or 0)
    for name in sys.modules.keys() & _RANK_ZERO_MODULES:
        sys.modules[name].rank_zero_only.rank = rank


def refreshers() -> list[Callable[[], None]]:
    """A worker calls each once it has set a trial's variables."""
    counts = [getattr(sys.modules.get(module), name, None) for module, name in _GPU_COUNTS]
    found = [clear for count in counts if (clear := getattr(count, "cache_clear", None))]
    return [*found, _tell_rank] if sys.modules.keys() & _RANK_ZERO_MODULES else found
