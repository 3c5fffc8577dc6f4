"""What `init` says about the machine. It starts nothing: each run starts its own processes."""

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from stretto import _arguments, _core

# Ray's arguments that tune parts which Stretto does not have.
_IGNORED_ARGUMENTS = frozenset(
    """configure_logging dashboard_host dashboard_port include_dashboard job_config labels
    local_mode logging_config logging_format logging_level namespace object_store_memory
    enable_resource_isolation cgroup_path system_reserved_cpu system_reserved_memory storage
    proxy_server_url redis_max_memory webui_host include_webui""".split()  # noqa: SIM905
)
_OWN_ARGUMENTS = ("num_cpus", "num_gpus", "memory", "resources", "runtime_env", "preload")


class Runtime:
    """Returned by `init`. As a context manager, it calls `shutdown` at the end."""

    def __init__(self, node: _core.NodeSpec, *, explicit: bool) -> None:
        self._node = node
        self._explicit = explicit
        self._environment: dict[str, str] = {}
        self._import_paths: list[str] = []
        self._preload: list[str] = []
        self._no_preload: list[str] = []
        self._log_to_driver = True
        # In a trial: the address of its twin, from which a warm Python can be forked.
        self._twin = ""
        self._available: Callable[[], _core.Resources | None] = lambda: None

    def __enter__(self) -> "Runtime":
        return self

    def __exit__(self, *exception: object) -> None:
        shutdown()

    def _apply_runtime_env(self, runtime_env: Mapping[str, Any]) -> None:
        for key, value in runtime_env.items():
            if key == "env_vars":
                self._environment = {str(name): str(text) for name, text in value.items()}
            elif key == "working_dir":
                self._import_paths.append(os.path.abspath(value))
            elif key == "py_modules":
                paths = (item for item in value if isinstance(item, str | os.PathLike))
                self._import_paths += [os.path.dirname(os.path.abspath(path)) for path in paths]
            elif key not in ("excludes", "config"):
                message = f"runtime_env['{key}'] has no effect: trials use the driver's Python."
                warnings.warn(message, stacklevel=3)


_runtime: Runtime | None = None
# In a worker: what the driver's machine has.
inherited_resources: dict[str, float] | None = None


def current() -> Runtime:
    global _runtime  # noqa: PLW0603
    if _runtime is None:
        _runtime = Runtime(_core.probe_node(None, None, None, []), explicit=False)
    return _runtime


def init(
    address: str | None = None,
    *,
    num_cpus: float | None = None,
    num_gpus: int | None = None,
    memory: float | None = None,
    resources: Mapping[str, float] | None = None,
    ignore_reinit_error: bool = False,
    log_to_driver: bool | None = None,
    runtime_env: Mapping[str, Any] | None = None,
    preload: Sequence[str] = (),
    no_preload: Sequence[str] = (),
    **ray_arguments: Any,
) -> Runtime:
    """Declares what trials may use, in place of what is found. Calling it is optional.

    `preload` names more modules to import once, before workers are forked; `no_preload` names
    packages that each trial must import itself. `log_to_driver=False` keeps trials' output off
    the console.
    """
    global _runtime  # noqa: PLW0603
    for name in ray_arguments:
        if name not in _IGNORED_ARGUMENTS and not name.startswith("_"):
            raise _arguments.unknown_argument("init", name, [*_OWN_ARGUMENTS, *_IGNORED_ARGUMENTS])
    if address not in (None, "local", "auto"):
        raise ValueError(f"Stretto runs on this machine and cannot join {address!r}. Leave it out.")
    if _runtime is not None and _runtime._explicit:
        if ignore_reinit_error:
            return _runtime
        raise RuntimeError(
            "init() has already been called. Call shutdown() first, or pass "
            "ignore_reinit_error=True to keep the first call's settings."
        )

    def amount(name: str, value: object) -> float | None:
        return None if value is None else _arguments.number(name, value)

    _arguments.instance("resources", resources, Mapping, "a dict")
    _arguments.instance("preload", preload, (list, tuple, set), "a list of module names")
    _arguments.instance("no_preload", no_preload, (list, tuple, set), "a list of package names")
    node = _core.probe_node(
        amount("num_cpus", num_cpus),
        amount("num_gpus", num_gpus),
        amount("memory", ray_arguments.get("_memory", memory)),
        [(name, _arguments.number(name, value)) for name, value in (resources or {}).items()],
    )
    runtime = Runtime(node, explicit=True)
    runtime._preload, runtime._no_preload = list(preload), list(no_preload)
    runtime._log_to_driver = log_to_driver is not False
    runtime._apply_runtime_env(runtime_env or {})
    _runtime = runtime
    return runtime


def shutdown() -> None:
    """Forgets what `init` declared."""
    global _runtime  # noqa: PLW0603
    _runtime = None


def is_initialized() -> bool:
    return _runtime is not None or inherited_resources is not None


def cluster_resources() -> dict[str, float]:
    """All that trials may use: "CPU", "GPU", "memory" in bytes, and custom resources."""
    if inherited_resources is not None and _runtime is None:
        return dict(inherited_resources)
    return current()._node.resources.to_dict()


def available_resources() -> dict[str, float]:
    """What this process's running trials do not hold."""
    available = _runtime._available() if _runtime is not None else None
    return cluster_resources() if available is None else available.to_dict()
