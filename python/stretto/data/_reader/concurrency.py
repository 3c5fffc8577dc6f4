"""How many processes run a function: what its arguments ask for, within the CPUs of this rank."""

import os
import sys
import warnings
from typing import Any

from stretto import _core
from stretto._api import runtime
from stretto._api import session as _session
from stretto._shared import arguments as _arguments

ALL_CPUS = sys.maxsize

Concurrency = int | tuple[int, ...] | None


def asked_for(
    given: Any, compute: Any, num_gpus: float | None = None, default: int = 1
) -> tuple[int, int]:
    """The least and the most processes. `given` is the user's `concurrency`."""
    _arguments.refuse_ray_object("compute", compute)
    if given is None and compute is not None:
        given = getattr(compute, "bounds", (1, ALL_CPUS))
    if given is None:
        given = (1, default)
    bounds = given[:2] if isinstance(given, tuple | list) and len(given) > 1 else (given, given)
    least, most = (_arguments.at_least(1, "concurrency", bound) for bound in bounds)
    if least > most:
        raise ValueError(f"concurrency is a number, or the least and then the most, not {given}.")
    # A forked process cannot use CUDA once its parent has.
    return (1, 1) if num_gpus else (least, most)


def _own_cpus() -> int:
    if _session.running is None:
        machine = _core.total_of(runtime._find_platform("local", gpus=0).nodes).to_dict()
        return int(machine["CPU"]) // int(os.environ.get("LOCAL_WORLD_SIZE") or 1)
    launch = _session.running.launch
    return int(launch.threads or launch.request.to_dict().get("CPU", 1))


def process_count(bounds: tuple[int, int], name: str) -> int:
    """With 1, the function runs in the process that reads."""
    least, most = bounds
    if most == 1:
        return 1
    cpus = max(_own_cpus(), 1)
    if cpus < least:
        advice = (
            f' Ask for more, with resources_per_worker={{"CPU": {least}}} or tune.with_resources.'
            if _session.running
            else ""
        )
        warnings.warn(
            f"{name} has concurrency={least}, but is limited to this process's {cpus} "
            f"CPU{'s' * (cpus > 1)}.{advice}",
            stacklevel=2,
        )
    return min(most, cpus)
