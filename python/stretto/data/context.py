"""Ray Data's settings. Order is always kept here and the iterators bound memory, so scripts may
set these, but only the size of a strategy has an effect.
"""

import types
from typing import Any, ClassVar

from stretto._shared import arguments as _arguments
from stretto.data._reader.concurrency import ALL_CPUS

__all__ = [
    "ActorPoolStrategy",
    "DataContext",
    "DatasetContext",
    "ExecutionOptions",
    "ExecutionResources",
    "TaskPoolStrategy",
]


class TaskPoolStrategy:
    """As `compute=`, it runs a function in several processes. `concurrency=` is shorter.

    Args:
        size: The most processes. By default there is one for each CPU.
    """

    def __init__(self, size: int | None = None) -> None:
        self.bounds = (1, ALL_CPUS if size is None else _arguments.at_least(1, "size", size))


class ActorPoolStrategy:
    """As `compute=`, it runs a function in several processes. `concurrency=` is shorter.

    Args:
        size: The number of processes.
        min_size: In place of `size`, the fewest processes that give no warning.
        max_size: In place of `size`, the most processes. By default there is one for each CPU.
        initial_size: It has no effect, since all processes start at once.
        max_tasks_in_flight_per_actor: It has no effect.
    """

    def __init__(
        self,
        *,
        size: int | None = None,
        min_size: int | None = None,
        max_size: int | None = None,
        initial_size: int | None = None,
        max_tasks_in_flight_per_actor: int | None = None,
    ) -> None:
        if size is not None:
            if (min_size, max_size) != (None, None):
                raise ValueError("Pass either size, or min_size and max_size.")
            min_size = max_size = _arguments.at_least(1, "size", size)
        self.bounds = (
            1 if min_size is None else min_size,
            ALL_CPUS if max_size is None else max_size,
        )


class ExecutionResources(types.SimpleNamespace):
    """Holds limits that scripts written for Ray set. They have no effect.

    Args:
        cpu: A number of CPUs.
        gpu: A number of GPUs.
        object_store_memory: A number of bytes.
        memory: A number of bytes.
    """

    def __init__(
        self,
        cpu: float | None = None,
        gpu: float | None = None,
        object_store_memory: float | None = None,
        memory: float | None = None,
    ) -> None:
        super().__init__(cpu=cpu, gpu=gpu, object_store_memory=object_store_memory, memory=memory)


class ExecutionOptions(types.SimpleNamespace):
    """Holds options that scripts written for Ray set. Order is always kept here.

    Args:
        **options: Any settings, which become attributes and have no effect.
    """

    def __init__(self, **options: Any) -> None:
        limits = {name: ExecutionResources() for name in ("resource_limits", "exclude_resources")}
        super().__init__(**{"preserve_order": True, **limits, **options})


class DataContext(types.SimpleNamespace):
    """Holds settings that scripts written for Ray change. `memory_budget` bounds memory here.

    Args:
        **options: Any settings, which become attributes and have no effect.
    """

    _current: ClassVar["DataContext | None"] = None

    def __init__(self, **options: Any) -> None:
        super().__init__(**{"execution_options": ExecutionOptions(), **options})

    @classmethod
    def get_current(cls) -> "DataContext":
        """Returns this process's one instance."""
        if DataContext._current is None:
            DataContext._current = cls()
        return DataContext._current


DatasetContext = DataContext
