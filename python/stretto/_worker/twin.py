"""A copy of a trial's process, forked before any of the user's code has run in it.

A trial that starts processes of its own, for a trainer or for Lightning's ranks, has them forked
from the twin: a new Python would import torch again, and the trial itself may have started CUDA.
"""

import contextlib
import fcntl
import importlib
import json
import os
import select
import signal
import socket
import traceback
from typing import NoReturn

from stretto import _core
from stretto._shared.objects import store
from stretto._worker.relay import short_address
from stretto._worker.threads import set_thread_count


def _moved_clear(descriptor: int) -> int:
    moved = fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, 10)
    os.close(descriptor)
    return moved


def _carry_out(link: socket.socket) -> NoReturn:
    try:
        _core.die_with_parent()
        with link, link.makefile() as lines:
            received = [_moved_clear(fd) for fd in socket.recv_fds(link, 1, 4)[1]]
            function, arguments, numbers, environment, directory = json.loads(lines.readline())
        store.readable.update({name: _moved_clear(fd) for name, fd in store.readable.items()})
        for descriptor, number in zip(received, numbers, strict=True):
            os.dup2(descriptor, number)
            os.close(descriptor)
        os.environ.clear()
        os.environ.update(environment)
        os.chdir(directory)
        if (threads := environment.get("OMP_NUM_THREADS", "")).isdigit():
            set_thread_count(int(threads))
        module, name = function.split(":")
        getattr(importlib.import_module(module), name)(*arguments)
    except BaseException:
        traceback.print_exc()
    os._exit(1)


def _serve(listener: socket.socket) -> NoReturn:
    _core.die_with_parent()
    links: dict[int, socket.socket] = {}
    while True:
        if select.select([listener], [], [], 0.05 if links else None)[0]:
            link = listener.accept()[0]
            if (pid := os.fork()) == 0:
                for other in (listener, *links.values()):
                    other.close()
                _carry_out(link)
            links[pid] = link
        while links and (ended := os.waitpid(-1, os.WNOHANG))[0]:
            with links.pop(ended[0]) as link, contextlib.suppress(OSError):
                link.sendall(b"%d\n" % ended[1])


class Twin:
    def __init__(self, address: str) -> None:
        self.address = address
        with socket.socket(socket.AF_UNIX) as listener:
            with short_address(address) as short:
                listener.bind(short)
            listener.listen()
            self._pid = os.fork()
            if self._pid == 0:
                try:
                    _serve(listener)
                finally:
                    os._exit(1)

    def end(self) -> None:
        with contextlib.suppress(OSError):
            os.remove(self.address)
            os.kill(self._pid, signal.SIGKILL)
            os.waitpid(self._pid, 0)
