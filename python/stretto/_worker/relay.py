"""Has a trial's twin fork a process in this one's place, and waits for it.

It is also run as a script that stands in for a warm Python, so it imports nothing of Stretto's.
"""

import contextlib
import json
import os
import socket
import sys
from collections.abc import Callable, Iterator, Sequence


@contextlib.contextmanager
def short_address(path: str) -> Iterator[str]:
    """A socket's path may have only 107 bytes."""
    folder = os.open(os.path.dirname(path), os.O_PATH)
    try:
        yield f"/proc/self/fd/{folder}/{os.path.basename(path)}"
    finally:
        os.close(folder)


def command(address: str, function: str, *arguments: str) -> list[str]:
    return [sys.executable, "-I", "-S", __file__, address, function, *arguments]


def send_to_twin(
    address: str, function: str, arguments: Sequence[str], descriptors: Sequence[int]
) -> Callable[[], int]:
    """`function` is "module:name". Returns a function that waits, and gives the wait status."""
    link = socket.socket(socket.AF_UNIX)
    with short_address(address) as short:
        link.connect(short)
    socket.send_fds(link, [b"\n"], descriptors)
    order = [function, list(arguments), list(descriptors), dict(os.environ), os.getcwd()]
    link.sendall(json.dumps(order).encode() + b"\n")
    return lambda: int(link.makefile().readline() or 9)


if __name__ == "__main__":
    wait = send_to_twin(sys.argv[1], sys.argv[2], sys.argv[3:], [1, 2, 3, 4])
    # The agent learns of the warm Python's end from this socket, of which ours is a copy.
    os.close(3)
    code = os.waitstatus_to_exitcode(wait())
    sys.exit(code) if code >= 0 else os.kill(os.getpid(), -code)
