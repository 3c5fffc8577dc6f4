"""Starts real agents, which reach the driver over TCP on loopback."""

import os
import subprocess

import pytest

import stretto
from stretto import _core
from stretto._shared.cluster import ray_launcher
from stretto._shared.cluster.agent import PROGRAM
from support import (
    need_root,
)


class Launcher:
    def __init__(self, count, cpus, hidden, before_start):
        self.offers = [_core.NodeSpec(f"n{number}", [("CPU", cpus)]) for number in range(count)]
        self.hidden, self.before_start = hidden, before_start
        self.agents = []
        self.grows = False
        self.on_poll = lambda: None

    def start(self, arguments, secret):
        self.arguments, self.secret = arguments, secret
        self.before_start(self)
        self.agents += [self.agent(offer.hostname, secret) for offer in self.offers]

    def agent(self, name, secret, program=PROGRAM):
        command = [program, *self.arguments, name]
        if self.hidden:
            mounts = "".join(f"mount -t tmpfs tmpfs {folder} && " for folder in self.hidden)
            command = ["unshare", "--mount", "sh", "-c", mounts + 'exec "$@"', "sh", *command]
        options = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        agent = subprocess.Popen(command, env={**os.environ, "NODE": name}, **options)
        agent.stdin.write(secret + "\n")
        agent.stdin.close()
        return agent

    def poll(self, demand):
        self.on_poll()
        return _core.LauncherStatus(self.offers, grows=self.grows, over=False, said="")

    def stop(self):
        for agent in self.agents:
            agent.terminate()
            agent.wait()


@pytest.fixture
def nodes(monkeypatch):
    """nodes(count) sends later runs to that many agents, which cannot see the `hidden` folders."""
    monkeypatch.setenv("STRETTO_LISTEN", "127.0.0.1")

    def use(count, *, cpus=1, hidden=(), before_start=lambda launcher: None, **options):
        for folder in hidden:
            need_root()
            folder.mkdir(exist_ok=True)
        launcher = Launcher(count, cpus, hidden, before_start)
        # The test's launcher takes the place of Ray's.
        monkeypatch.setattr(ray_launcher, "connect", lambda address: False)
        monkeypatch.setattr(ray_launcher, "total", lambda: {"CPU": count * cpus})
        monkeypatch.setattr(ray_launcher, "RayLauncher", lambda: launcher)
        stretto.init("ray", **options)
        return launcher

    return use
