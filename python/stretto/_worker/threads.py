import os
import sys

from stretto import _core


def set_thread_count(threads: int) -> None:
    """The libraries have read OMP_NUM_THREADS already, so each must be told."""
    os.environ["OMP_NUM_THREADS"] = str(threads)
    _core.resize_thread_pools(threads)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(threads)
    if pyarrow := sys.modules.get("pyarrow"):
        pyarrow.set_cpu_count(threads)
