"""What `init` says about the machine or the cluster. Each run starts its own processes."""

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
    local_mode logging_config logging_format logging_level namespace object_store_memory
    enable_resource_isolation cgroup_path system_reserved_cpu system_reserved_memory storage
    proxy_server_url redis_max_memory webui_host include_webui""".split()  # noqa: SIM905
)
_OWN_ARGUMENTS = (
    "num_cpus",
    "num_gpus",
    "memory",
    "resources",
    "runtime_env",
    "preload",
    "node_timeout_s",
    "node_wait_s",
)


class Runtime:
    """Returned by `init`. As a context manager, it calls `shutdown` at the end."""

    def __init__(self, site: _core.Site, *, explicit: bool) -> None:
        self._site = site
        # Of the Ray cluster that trials go to, and whether it was we who connected to it.
        self._ray_address, self._connected = "", False
        self._explicit = explicit
        self._gpus_declared = False
        self._environment: dict[str, str] = {}
        self._working_dir = ""
        self._import_paths: list[str] = []
        # Sent to other nodes whole, less the excludes.
        self._shipped: list[str] = []
        self._excludes: list[str] = []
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

    @property
    def _spans_machines(self) -> bool:
        return bool(self._ray_address) or self._site.uses_srun

    def _total(self) -> dict[str, float]:
        if not self._ray_address:
            return self._site.total().to_dict()
        from stretto._shared.cluster import ray_helper, ray_launcher

        return ray_helper.total(self._ray_address) if as_ray.is_on() else ray_launcher.total()

    def _site_for_run(self, *, needs_are_known: bool) -> _core.Site:
        if not self._ray_address:
            return self._site
        from stretto._shared.cluster import ray_helper
        from stretto._shared.cluster.ray_launcher import RayLauncher

        if as_ray.is_on():
            helper = ray_helper.command(self._ray_address, "known" if needs_are_known else "all")
            return self._site.with_helper("the Ray cluster", helper)
        return self._site.with_launcher(RayLauncher(needs_are_known=needs_are_known))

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
            elif key != "config":
                message = f"runtime_env['{key}'] has no effect: trials use the driver's Python."
                warnings.warn(message, stacklevel=3)


_runtime: Runtime | None = None
# In a worker: what the driver's machine has.
inherited_resources: dict[str, float] | None = None


def _reach(address: str | None) -> _core.Reach:
    # A run inside a trial has only the trial's node.
    if inherited_resources is not None or address not in (None, "auto"):
        return _core.Reach.THIS_MACHINE
    return _core.Reach.WIDEST if address else _core.Reach.USUAL


def _ray_address(address: str | None) -> str | None:
    _arguments.instance("address", address, str, "a string")
    if address == "auto" and inherited_resources is None:
        address = os.environ.get("RAY_ADDRESS") or None
    if address and address.startswith("ray://"):
        raise ValueError(
            f"{address} is Ray Client, through which the nodes could not reach this driver. Run "
            "the "
            'script on the cluster, as with `ray job submit`, and use address="ray".'
        )
    if address in (None, "local", "auto"):
        return None
    if address != "ray" and ":" not in str(address):
        raise ValueError(f'address must be "local", "auto", "ray" or HOST:PORT, not {address!r}.')
    return address


def current() -> Runtime:
    global _runtime  # noqa: PLW0603
    if _runtime is None:
        _runtime = Runtime(_core.Site.find(None, None, None, [], _reach(None)), explicit=False)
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
    node_timeout_s: float | None = None,
    node_wait_s: float | None = None,
    **ray_arguments: Any,
) -> Runtime:
    """Declares what trials may use, in place of what is found. Calling it is optional.

    Inside a Slurm job, trials use all of the job; `address="local"` keeps them to this machine.
    `address="ray"`, or a Ray cluster's HOST:PORT, sends them there. A node that dies is noticed
    within `node_timeout_s`, and a trial waits up to `node_wait_s` for one that can hold it.

    `preload` names more modules to import once, before workers are forked; `no_preload` names
    packages that each trial must import itself. `log_to_driver=False` keeps trials' output off
    the console.
    """
    global _runtime  # noqa: PLW0603
    for name in ray_arguments:
        if name not in _IGNORED_ARGUMENTS and not name.startswith("_"):
            raise _arguments.unknown_argument("init", name, [*_OWN_ARGUMENTS, *_IGNORED_ARGUMENTS])
    ray_address = _ray_address(address)
    if ray_address and (num_cpus, num_gpus, memory, resources) != (None,) * 4:
        raise ValueError("A Ray cluster says what its nodes have. Leave num_cpus and the like out.")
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
    site = _core.Site.find(
        amount("num_cpus", num_cpus),
        amount("num_gpus", num_gpus),
        amount("memory", ray_arguments.get("_memory", memory)),
        [(name, _arguments.number(name, value)) for name, value in (resources or {}).items()],
        _reach(ray_address or address),
    )
    site.set_patience(amount("node_timeout_s", node_timeout_s), amount("node_wait_s", node_wait_s))
    runtime = Runtime(site, explicit=True)
    runtime._ray_address = ray_address or ""
    runtime._gpus_declared = num_gpus is not None
    if ray_address and not as_ray.is_on():
        from stretto._shared.cluster.ray_launcher import connect

        runtime._connected = connect(ray_address)
    runtime._preload, runtime._no_preload = list(preload), list(no_preload)
    runtime._log_to_driver = log_to_driver is not False
    runtime._apply_runtime_env(runtime_env or {})
    _runtime = runtime
    return runtime


def shutdown() -> None:
    """Forgets what `init` declared."""
    global _runtime  # noqa: PLW0603
    if _runtime is not None and _runtime._connected:
        from stretto._shared.cluster.ray_launcher import disconnect

        disconnect()
    _runtime = None


def is_initialized() -> bool:
    return _runtime is not None or inherited_resources is not None


def cluster_resources() -> dict[str, float]:
    """All that trials may use: "CPU", "GPU", "memory" in bytes, and custom resources."""
    if inherited_resources is not None and _runtime is None:
        return dict(inherited_resources)
    return current()._total()


def get_gpu_ids() -> list[int | str]:
    """Those of the trial that calls it; none in the driver."""
    from stretto._api.session import running

    return [
        int(name) if name.isdigit() else name
        for name in (running.launch.gpu_names if running else ())
    ]


def available_resources() -> dict[str, float]:
    """What this process's running trials do not hold."""
    available = _runtime._available() if _runtime is not None else None
    return cluster_resources() if available is None else available.to_dict()
