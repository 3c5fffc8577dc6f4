"""What `init` says about the machine or the cluster. It starts no process."""

import importlib
import inspect
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from stretto import _core
from stretto._shared import arguments as _arguments
from stretto._shared import as_ray

# Ray's arguments that tune parts which Stretto does not have.
_IGNORED_ARGUMENTS = frozenset(
    """configure_logging dashboard_host dashboard_port include_dashboard job_config labels
    local_mode logging_format logging_level namespace object_store_memory
    enable_resource_isolation cgroup_path system_reserved_cpu system_reserved_memory storage
    proxy_server_url redis_max_memory webui_host include_webui""".split()  # noqa: SIM905
)


class Runtime:
    """Returned by `init`. As a context manager, it calls `shutdown` at the end."""

    def __init__(self, platform: _core.Platform, *, explicit: bool) -> None:
        self._platform = platform
        # Whether it was we who connected this process to Ray.
        self._connected = False
        if platform.ray_address and not as_ray.is_on():
            from stretto._shared.cluster.ray_launcher import connect

            self._connected = connect(platform.ray_address)
        self._explicit = explicit
        self._gpus_declared = "gpus" in declared
        self._environment: dict[str, str] = {}
        # Each worker calls it before it loads the trainable.
        self._setup_hook: Callable[[], object] | None = None
        self._working_dir = ""
        self._import_paths: list[str] = []
        # Sent to other nodes whole, less the excludes.
        self._shipped: list[str] = []
        self._excludes: list[str] = []
        self._preload: list[str] = []
        self._no_preload: list[str] = []
        self._log_to_driver = True
        # Whether a trial has borrowed it, for a trainer.
        self._is_borrowed = False
        self._available: Callable[[], _core.Resources | None] = lambda: None

    def __enter__(self) -> "Runtime":
        return self

    def __exit__(self, *exception: object) -> None:
        shutdown()

    def _total(self) -> dict[str, float]:
        if not self._platform.ray_address:
            return _core.total_of(self._platform.nodes).to_dict()
        from stretto._shared.cluster import ray_helper

        return ray_helper.total(self._platform.ray_address)

    def _apply_runtime_env(self, runtime_env: Mapping[str, Any]) -> None:
        for key, value in runtime_env.items():
            if key == "env_vars":
                self._environment = {str(name): str(text) for name, text in value.items()}
            elif key == "working_dir":
                self._working_dir = os.path.abspath(value)
                self._import_paths.append(self._working_dir)
                self._shipped.append(self._working_dir)
            elif key == "py_modules":
                paths = [os.path.abspath(it) for it in value if isinstance(it, str | os.PathLike)]
                self._import_paths += map(os.path.dirname, paths)
                self._shipped += paths
            elif key == "excludes":
                self._excludes = list(value)
            elif key == "worker_process_setup_hook":
                self._setup_hook = _function_named(value) if isinstance(value, str) else value
                if not callable(self._setup_hook):
                    raise TypeError(f"{key} must be a function or its full name, not {value!r}.")
            elif key != "config":
                message = f"runtime_env['{key}'] has no effect: trials use the driver's Python."
                warnings.warn(message, stacklevel=3)


_runtime: Runtime | None = None
# The "cpus" and "gpus" from the options of `python -m stretto`.
declared: dict[str, int] = {}
# In a worker: what the driver's machine has.
inherited_resources: dict[str, float] | None = None
at_shutdown: list[Callable[[], None]] = []


def _function_named(name: str) -> Any:
    module, _, function = name.rpartition(".")
    return getattr(importlib.import_module(module), function, None) if module else None


def _make_ray_launcher(address: str) -> object:
    from stretto._shared.cluster import ray_helper

    return ray_helper.make_launcher(address)


def _find_platform(address: str | None = None, **options: Any) -> _core.Platform:
    _arguments.instance("address", address, str, "a string")
    # A run inside a trial has only the trial's node.
    if inherited_resources is not None and address in (None, "auto"):
        address = "local"
    for name, amount in declared.items():
        if options.get(name) not in (None, amount):
            message = f"--num-{name} {amount} replaces the script's num_{name}={options[name]:g}."
            warnings.warn(message, stacklevel=3)
        options[name] = amount
    return _core.Platform.find(address or "", _make_ray_launcher, **options)


def batch_job() -> _core.BatchJob | None:
    """The job that this driver is in. Asking does not count as calling `init`."""
    if inherited_resources is not None:
        return None
    return (_runtime._platform if _runtime else _find_platform()).job


def current() -> Runtime:
    global _runtime  # noqa: PLW0603
    if _runtime is None:
        _runtime = Runtime(_find_platform(), explicit=False)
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
    logging_config: Any = None,
    preload: Sequence[str] = (),
    no_preload: Sequence[str] = (),
    node_timeout_s: float | None = None,
    node_wait_s: float | None = None,
    **ray_arguments: Any,
) -> Runtime:
    """Declares the hardware that trials may use, and where they run.

    Calling it is optional. Without it, a run uses all the CPUs, GPUs and memory of this machine, or
    of all the nodes of the Slurm job that it is in.

    Args:
        address: Where trials run. `"local"` keeps them on this machine. `"ray"`, or a Ray cluster's
            `HOST:PORT`, sends them to that cluster. The variable `RAY_ADDRESS` does so too, unless
            resources are declared here or the script is in a Slurm job.
        num_cpus: The CPUs that trials may use, in place of those found.
        num_gpus: The GPUs that trials may use, in place of those found.
        memory: The bytes of memory that trials may use, in place of those found.
        resources: Amounts of resources that you name yourself, such as `{"licence": 2}`. Trials ask
            for them with `tune.with_resources`.
        ignore_reinit_error: If true, a second call keeps the first call's settings and does not
            raise.
        log_to_driver: `False` keeps what trials print off the console.
        runtime_env: What trials need around them. `"env_vars"` is a dict of environment variables.
            `"working_dir"` is a folder and `"py_modules"` a list of paths; both are importable in
            trials and are sent to other nodes, except what matches the patterns in `"excludes"`.
            `"worker_process_setup_hook"` is a function that each trial's process calls first.
        logging_config: A `stretto.LoggingConfig`, which sets up Python's logging.
        preload: Names of further modules to import once, before the trials' processes are forked.
        no_preload: Names of packages that each trial must import by itself.
        node_timeout_s: A node that dies is noticed within this many seconds; by default 10.
        node_wait_s: How many seconds a trial waits for a node that can hold it; by default 600.
        **ray_arguments: Ray's arguments for parts that Stretto does not have, such as
            `include_dashboard`. They have no effect, except that `_memory` means `memory`.

    Returns:
        A context manager, which calls `shutdown` at its end.

    Examples:
        ```python
        import stretto

        stretto.init(num_cpus=2, resources={"licence": 1})
        print(stretto.cluster_resources())
        ```
    """
    global _runtime  # noqa: PLW0603
    for name in ray_arguments:
        if name not in _IGNORED_ARGUMENTS and not name.startswith("_"):
            *own, _ = inspect.signature(init).parameters
            raise _arguments.unknown_argument("init", name, [*own, *_IGNORED_ARGUMENTS])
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
    platform = _find_platform(
        address,
        cpus=amount("num_cpus", num_cpus),
        gpus=amount("num_gpus", num_gpus),
        memory=amount("memory", ray_arguments.get("_memory", memory)),
        custom=[(name, _arguments.number(name, it)) for name, it in (resources or {}).items()],
        node_timeout_s=amount("node_timeout_s", node_timeout_s),
        node_wait_s=amount("node_wait_s", node_wait_s),
    )
    runtime = Runtime(platform, explicit=True)
    runtime._connected |= _runtime is not None and _runtime._connected
    runtime._gpus_declared |= num_gpus is not None
    runtime._preload, runtime._no_preload = list(preload), list(no_preload)
    runtime._log_to_driver = log_to_driver is not False
    runtime._apply_runtime_env(runtime_env or {})
    if hasattr(logging_config, "_set_up_logging"):
        logging_config._set_up_logging()
    elif logging_config is not None:
        warnings.warn("logging_config has no effect: it is no stretto.LoggingConfig.", stacklevel=2)
    _runtime = runtime
    return runtime


def shutdown() -> None:
    """Forgets what `init` declared, and ends the Python process that is kept between runs."""
    global _runtime  # noqa: PLW0603
    for call in at_shutdown:
        call()
    if _runtime is not None and _runtime._connected:
        from stretto._shared.cluster.ray_launcher import disconnect

        disconnect()
    _runtime = None


def is_initialized() -> bool:
    """Returns whether `init` or a run has settled what trials may use. In a trial it is true."""
    return _runtime is not None or inherited_resources is not None


def cluster_resources() -> dict[str, float]:
    """Returns all that trials may use: "CPU", "GPU", "memory" in bytes, and your own resources."""
    if inherited_resources is not None and _runtime is None:
        return dict(inherited_resources)
    return current()._total()


def get_gpu_ids() -> list[int | str]:
    """Returns the ids of the GPUs that the calling trial holds. Outside a trial there are none."""
    from stretto._api.session import running

    return [
        int(name) if name.isdigit() else name
        for name in (running.launch.gpu_names if running else ())
    ]


def available_resources() -> dict[str, float]:
    """Returns the part of `cluster_resources` that this process's running trials do not hold."""
    available = _runtime._available() if _runtime is not None else None
    return cluster_resources() if available is None else available.to_dict()
