"""What a script asks Ray about the place where it runs."""

import os
import socket
from typing import Any

from stretto._api import runtime as _runtime
from stretto._api import session as _session


class RuntimeEnv(dict[str, Any]):
    """A `runtime_env`, written with keywords."""

    def __init__(self, **fields: Any) -> None:
        super().__init__({name: value for name, value in fields.items() if value is not None})

    def to_dict(self) -> dict[str, Any]:
        return dict(self)


class RuntimeContext:
    """A node goes by its host name."""

    def get_assigned_resources(self) -> dict[str, float]:
        """What this trial, or this worker of a trainer, holds."""
        if _session.running is None:
            raise RuntimeError("Only a trial has assigned resources, and this is the driver.")
        return _session.running.launch.request.to_dict()

    def get_accelerator_ids(self) -> dict[str, list[str]]:
        return {"GPU": [str(name) for name in _runtime.get_gpu_ids()]}

    def get_node_id(self) -> str:
        return socket.gethostname()

    def get_worker_id(self) -> str:
        return f"{socket.gethostname()}-{os.getpid()}"


def get_runtime_context() -> RuntimeContext:
    return RuntimeContext()


def nodes() -> list[dict[str, Any]]:
    """The machines that trials may use."""
    trial = _session.running
    if trial.job.modules is not None if trial else _runtime.current()._platform.ray_address:
        raise RuntimeError(
            "nodes() is not known on a Ray cluster, or in a trial of a run that spans machines. "
            "cluster_resources() has their sum."
        )
    if trial:
        found = [(socket.gethostname(), dict(trial.job.resources))]
    else:
        found = [(it.hostname, it.resources.to_dict()) for it in _runtime.current()._platform.nodes]
    return [
        {"NodeID": name, "NodeManagerHostname": name, "Alive": True, "Resources": resources}
        for name, resources in found
    ]
