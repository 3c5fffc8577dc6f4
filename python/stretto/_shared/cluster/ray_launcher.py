"""Starts agents as actors of a running Ray cluster; see src/fleet/launcher.h."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass, field
from typing import Any

from stretto import _core
from stretto._shared.cluster.agent import PROGRAM
from stretto._shared.cluster.ray_demand import PendingGroups

_LOOK_SECONDS = 0.5
# An actor that has not started by then has lost its resources to another job.
_START_SECONDS = 30
_RAYS_OWN = ("node:", "object_store_memory", "bundle")


def connect(address: str) -> bool:
    """Returns whether the connection is ours to close."""
    try:
        import ray
    except ImportError:
        raise ImportError(f"address={address!r} is a Ray cluster. Run: pip install ray") from None
    if ray.is_initialized():
        return False
    try:
        ray.init(address="auto" if address == "ray" else address, logging_level="WARNING")
    except ConnectionError as error:
        raise ConnectionError(
            f"Could not join a Ray cluster at address={address!r}. Stretto needs none: without "
            f"`address` it uses this machine, or the whole Slurm job. Ray said: {error}"
        ) from None
    return True


def disconnect() -> None:
    sys.modules["ray"].shutdown()


def _as_node(name: str, resources: dict[str, float]) -> _core.NodeSpec:
    amounts = {
        k: v for k, v in resources.items() if not k.startswith(_RAYS_OWN) and "_group_" not in k
    }
    return _core.NodeSpec(name, list({**amounts, "GPU": int(amounts.get("GPU", 0))}.items()))


def total() -> dict[str, float]:
    nodes = sys.modules["ray"].nodes()
    alive = [_as_node(node["NodeID"], node["Resources"]) for node in nodes if node["Alive"]]
    return _core.total_of(alive).to_dict()


class Host:
    """The actor. It holds the resources, and the agent is its child."""

    def started(self) -> None:
        """Returns once Ray has granted the resources."""

    def run(self, arguments: list[str], secret: str, keeps_thread_count: bool) -> str:
        """Returns the agent's complaints, once it has ended."""
        environment = dict(os.environ)
        if not keeps_thread_count:
            # Ray sets it for the whole actor, and the agent would take it for the user's choice.
            environment.pop("OMP_NUM_THREADS", None)
        command = [PROGRAM, *arguments, sys.executable]
        return subprocess.run(
            command,
            input=secret + "\n",
            env=environment,
            capture_output=True,
            text=True,
            check=False,
        ).stderr


@dataclass
class _Hosted:
    offer: _core.NodeSpec
    actor: Any
    started: Any
    ended: Any
    since: float = field(default_factory=time.monotonic)


class RayLauncher:
    """The controller calls it on a thread of its own, so a slow answer holds no report up."""

    def __init__(self) -> None:
        import ray

        self._ray = ray
        self._hosted: dict[str, _Hosted] = {}
        self._given_up: set[str] = set()
        self._said = ""
        self._pending = PendingGroups()
        self._next_look = 0.0

    def start(self, arguments: list[str], secret: str) -> None:
        self._arguments, self._secret = arguments, secret
        self._host_class = self._ray.remote(Host)

    def poll(self, demand: _core.Demand) -> _core.LauncherStatus:
        if time.monotonic() >= self._next_look:
            try:
                self._look(demand)
            except Exception as error:
                self._said = f"Ray did not answer: {error}"
            self._next_look = time.monotonic() + _LOOK_SECONDS
        return _core.LauncherStatus(self._offers(), grows=True, over=False, said=self._said)

    def stop(self) -> None:
        self._pending.withdraw()
        # A killed actor could not clear its node's scratch folder away.
        endings = [hosted.ended for hosted in self._hosted.values()]
        self._ray.wait(endings, num_returns=len(endings), timeout=2)
        for node_id in list(self._hosted):
            self._give_back(node_id)

    def _look(self, demand: _core.Demand) -> None:
        from ray._private.state import available_resources_per_node

        for node_id, hosted in list(self._hosted.items()):
            self._review(node_id, hosted)
        taken = self._hosted.keys() | self._given_up
        free = [_as_node(k, v) for k, v in available_resources_per_node().items() if k not in taken]
        # After the list is read, since a group may have taken a part of a new node meanwhile.
        if self._pending.is_giving_back():
            return
        if parts := _core.parts_to_reserve(free, self._offers(), demand):
            self._pending.withdraw()
        for part in parts:
            self._reserve(part)
        # A group would compete with an actor that has yet to start.
        if all(self._is_done(hosted.started) for hosted in self._hosted.values()):
            self._pending.ask_for(_core.requests_for_autoscaler(self._offers(), demand))

    def _offers(self) -> list[_core.NodeSpec]:
        return [hosted.offer for hosted in self._hosted.values()]

    def _is_done(self, reference: Any) -> bool:
        return bool(self._ray.wait([reference], timeout=0)[0])

    def _review(self, node_id: str, hosted: _Hosted) -> None:
        if self._is_done(hosted.ended):
            try:
                self._said = self._ray.get(hosted.ended)
                # It was dismissed, or cannot join: another would fare no better.
                self._given_up.add(node_id)
            except self._ray.exceptions.RayError as error:
                self._said = str(error)
            self._give_back(node_id)
        elif time.monotonic() - hosted.since > _START_SECONDS and not self._is_done(hosted.started):
            self._give_back(node_id)

    def _reserve(self, part: _core.NodeSpec) -> None:
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        node_id, amounts = part.hostname, part.resources.to_dict()
        hosts = {node["NodeID"]: node["NodeManagerHostname"] for node in self._ray.nodes()}
        offer = _core.NodeSpec(f"{hosts[node_id]} ({node_id[:8]})", list(amounts.items()))
        actor = self._host_class.options(
            num_cpus=amounts.pop("CPU", 0),
            num_gpus=amounts.pop("GPU", 0),
            memory=int(amounts.pop("memory", 0)) or None,
            resources=amounts,
            scheduling_strategy=NodeAffinitySchedulingStrategy(node_id, soft=False),
        ).remote()
        started = actor.started.remote()
        arguments = [*self._arguments, offer.hostname]
        ended = actor.run.remote(arguments, self._secret, "OMP_NUM_THREADS" in os.environ)
        self._hosted[node_id] = _Hosted(offer, actor, started, ended)

    def _give_back(self, node_id: str) -> None:
        self._ray.kill(self._hosted.pop(node_id).actor)
