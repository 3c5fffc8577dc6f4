"""The warm Python of a program that the command tunes; src/program/warm_python.h is its client.

It imports the program's heavy modules once. Then it makes each worker: a process that forks the
future program, and becomes a runner. That fork waits for its trial, and then runs the program.
"""

import collections
import gc
import os
import signal
import socket
import sys
import warnings
from typing import NoReturn

from . import as_new_python, sampler
from .late_imports import LateImports
from .packages import HEAVY_PACKAGES, package_of
from .preloading import (
    READ_AT_START,
    fork_hazard,
    keep_finalizers_from_forks,
    preload,
    preload_unless_affected,
)
from .script_scan import Scan, first_import_folder

_LINK_FD, _BRIEF_FD, _CHILD_FD = 3, 5, 5
_RUNNERS_FD = 4
# Libraries read these only when they first use a GPU.
_READ_LATE = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "STRETTO_")

_Brief = dict[str, list[str]]


def _read_brief(descriptor: int) -> _Brief:
    brief = collections.defaultdict(list)
    with open(descriptor, "rb") as file:
        for word in os.fsdecode(file.read()).split("\0")[:-1]:
            brief[word[0]].append(word[1:])
    return brief


def _variables_in(entries: list[str]) -> dict[str, str]:
    return dict(entry.partition("=")[::2] for entry in entries)


class _Server:
    def __init__(self, brief: _Brief, path: list[str]) -> None:
        self._brief = brief
        # With -I or -P, Python puts no folder of the program's in front.
        self._has_own_folder = path[:1] == [""]
        sys.path[:] = path[self._has_own_folder :]
        self._varying = set(_variables_in(brief["v"]))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            self._scan = Scan(brief["t"], self._path_for(brief["t"]))
        self._causes: list[str] = []

    def _path_for(self, target: list[str]) -> list[str]:
        return [first_import_folder(target)] * self._has_own_folder + sys.path

    def import_modules(self) -> str:
        """Returns why the trials cannot be forked from here, if they cannot."""
        scan, varying = self._scan, self._varying
        if early := sorted(name for name in varying if name.startswith(READ_AT_START)):
            return f"{early[0]} differs from trial to trial, and Python reads it at its start."
        if scan.obstacle:
            return scan.obstacle
        if varying:
            self._causes += preload_unless_affected(scan.leading, varying)
        else:
            preload(scan.leading)
        variables = varying | scan.variables
        self._causes += preload_unless_affected(scan.following, variables)
        if hazard := fork_hazard():
            return f"importing them {hazard}, which a forked process cannot use."
        self._late = LateImports(self._brief["f"][0], HEAVY_PACKAGES, variables)
        self._late.leave_out(scan.leading + scan.following)
        self._freeze()
        return ""

    @staticmethod
    def _freeze() -> None:
        keep_finalizers_from_forks()
        gc.freeze()

    def serve(self, link: socket.socket) -> socket.socket:
        """Returns only in a future program, with the link to its runner."""
        while ends := socket.recv_fds(link, 1, 3)[1]:
            if self._late.preload():
                self._freeze()
            # Once the process in between has gone, the worker is the fork server's child.
            if (between := os.fork()) == 0:
                if (worker := os.fork()) == 0:
                    link.close()
                    return self._become_runner(ends)
                link.send(b"%d" % worker)
                os._exit(0)
            for end in ends:
                os.close(end)
            if os.waitpid(between, 0)[1] != 0:
                link.send(b"0")
        sys.exit(0)

    def _become_runner(self, ends: list[int]) -> socket.socket:
        os.setpgid(0, 0)
        for end, number in zip(ends, (_LINK_FD, 1, 2), strict=True):
            os.dup2(end, number)
            os.close(end)
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        if child := os.fork():
            os.dup2(ours.fileno(), _CHILD_FD)
            os.set_inheritable(_CHILD_FD, True)
            environment = _variables_in(self._brief["s"])
            environment["STRETTO_WARM_CHILD"] = f"{self._brief['p'][0]} {child}"
            os.execve(self._brief["r"][0], self._brief["r"], environment)
        ours.close()
        os.close(_LINK_FD)
        os.close(_RUNNERS_FD)
        return theirs

    def _difference_from_new(self, trial: _Brief, changes: dict[str, str]) -> str:
        """How this fork differs from the Python that the trial's command would start."""
        target = trial["t"]
        if trial["i"] != self._brief["i"]:
            return "the interpreter or its options differ from trial to trial."
        for name in changes.keys() - self._varying:
            if not name.startswith(_READ_LATE):
                return f"each process has its own {name}, which libraries may read on import."
        if not self._scan.still_describes(target):
            before, now = self._scan, Scan(target, self._path_for(target))
            keeps_order = set(before.leading) <= set(now.leading)
            if now.obstacle or not keeps_order or not now.variables <= before.variables:
                return "the program now imports or sets other things than when the run began."
        folder = first_import_folder(target) or "."
        for name in os.listdir(folder) if self._has_own_folder else ():
            is_module = name.endswith(".py") or os.path.exists(f"{folder}/{name}/__init__.py")
            if is_module and name != "__main__.py" and name.removesuffix(".py") in sys.modules:
                return f"the program's own {name} hides a module of the same name."
        return ""

    def await_trial(self, runner: socket.socket) -> _Brief:
        """It exits if there is no trial, or if that must start cold."""
        with runner:
            if not (descriptors := socket.recv_fds(runner, 1, 3)[1]):
                os._exit(0)
            out, err, brief = descriptors
            trial = _read_brief(brief)
            os.chdir(trial["d"][0])
            common = _variables_in(self._brief["e"])
            changes = dict(_variables_in(trial["e"]).items() - common.items())
            if not as_new_python.can_run(trial["t"]):
                os._exit(0)
            if difference := self._difference_from_new(trial, changes):
                # Without heavy imports, a cold start costs too little to speak of.
                matters = not HEAVY_PACKAGES.isdisjoint(map(package_of, sys.modules))
                runner.send(os.fsencode(f"c{difference * matters}"))
                os._exit(0)
            for descriptor, number in ((out, 1), (err, 2)):
                os.dup2(descriptor, number)
                os.close(descriptor)
            os.environ.update(changes)
            sys.path[:] = self._path_for(trial["t"])
            runner.send(os.fsencode("w" + " And ".join(self._causes + self._late.causes)))
        return trial


def main(path: list[str]) -> NoReturn:
    # A collection during the imports would only find what is about to be frozen.
    gc.disable()
    # Slurm's warning of the job's end goes to every process.
    signal.signal(signal.SIGUSR1, signal.SIG_IGN)
    link = socket.socket(fileno=_LINK_FD)
    link.set_inheritable(False)
    server = _Server(_read_brief(_BRIEF_FD), path)
    trouble = server.import_modules()
    link.send(os.fsencode(trouble or "ready"))
    if trouble:
        os._exit(0)

    trial = server.await_trial(server.serve(link))
    signal.signal(signal.SIGUSR1, signal.SIG_DFL)
    gc.enable()
    if samples := trial["f"][0]:
        sampler.start(samples)
    as_new_python.run(trial["i"], trial["t"])
