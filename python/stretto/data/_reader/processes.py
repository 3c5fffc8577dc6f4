"""Applies a function to tables in forked processes, and gives the results back in order."""

import collections
import contextlib
import gc
import multiprocessing.connection
import os
import pickle
import signal
import sys
import traceback
from collections.abc import Callable, Generator, Iterable
from typing import NoReturn, TypeVar

import pyarrow as pa

from stretto._standalone.generators import loaded_generators
from stretto._worker.threads import set_thread_count

_Tag = TypeVar("_Tag")
Apply = Callable[[pa.Table], list[pa.Table]]

# A process then has work while the reading thread waits for Python's lock, or for another process.
_TASKS_FOR_EACH = 3


def _write(file: int, tables: list[pa.Table]) -> list[int]:
    """Returns each table's size."""
    sizes = []
    with open(file, "wb", closefd=False) as sink:
        sink.seek(0)
        for table in tables:
            start = sink.tell()
            with pa.ipc.new_stream(sink, table.schema) as writer:
                writer.write_table(table)
            sizes.append(sink.tell() - start)
    return sizes


def _read(file: int, sizes: list[int]) -> list[pa.Table]:
    buffers = [pa.allocate_buffer(size) for size in sizes]
    with open(file, "rb", closefd=False) as source:
        source.seek(0)
        for buffer in buffers:
            source.readinto(buffer)
    return [pa.ipc.open_stream(buffer).read_all() for buffer in buffers]


def _flush_output() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(AttributeError, OSError, ValueError):
            stream.flush()


def _sendable(error: BaseException) -> BaseException:
    try:
        copy: BaseException = pickle.loads(pickle.dumps(error))
    except Exception:
        return RuntimeError(f"{type(error).__name__}: {error}")
    return copy


class _Process:
    """Tables lie in files in memory, one for each task, so that neither side waits to send."""

    # A child closes the parent's ends, or its siblings would not notice the parent's death.
    _all: "set[_Process]" = set()  # noqa: RUF012

    def __init__(self, apply: Apply, name: str) -> None:
        self._name, self._parent = name, os.getpid()
        self._files = [os.memfd_create("stretto-batch") for _ in range(_TASKS_FOR_EACH)]
        self._sent = self._received = 0
        self._link, theirs = multiprocessing.connection.Pipe()
        self._all.add(self)
        _flush_output()
        self._pid = os.fork()
        if self._pid == 0:
            self._serve(apply, theirs)
        theirs.close()

    def _serve(self, apply: Apply, link: multiprocessing.connection.Connection) -> NoReturn:
        try:
            # The parent's garbage may hold a GPU's memory, or wait for a thread that is not here.
            gc.freeze()
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            for process in self._all:
                process._link.close()
            # An OpenMP pool that the parent has used would hang.
            set_thread_count(1)
            while True:
                file, sizes, seed = link.recv()
                for generator in loaded_generators():
                    generator.seed(seed % 2**32)
                answer: object
                try:
                    answer = _write(file, apply(*_read(file, sizes)))
                except BaseException as error:
                    answer = _sendable(error), traceback.format_exc()
                _flush_output()
                link.send(answer)
        except (EOFError, ConnectionError):
            os._exit(0)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)

    def send(self, table: pa.Table, seed: int) -> None:
        file = self._files[self._sent % _TASKS_FOR_EACH]
        self._sent += 1
        # If it has died, receive() says so in its turn.
        with contextlib.suppress(ConnectionError):
            self._link.send((file, _write(file, [table]), seed))

    def receive(self) -> list[pa.Table]:
        try:
            answer = self._link.recv()
        except (EOFError, ConnectionError):
            status = self._end()
            how = f"signal {-status}" if status < 0 else f"status {status}"
            raise RuntimeError(
                f"A process that ran {self._name} ended with {how}. If memory ran out, lower "
                "concurrency or batch_size. With concurrency=1 it runs in the process that reads."
            ) from None
        if isinstance(answer, tuple):
            error, trace = answer
            raise error from RuntimeError(
                f"{self._name} failed in a forked process. To debug it, or if it needs a GPU, pass "
                f"concurrency=1.\n\n{trace}"
            )
        self._received += 1
        return _read(self._files[(self._received - 1) % _TASKS_FOR_EACH], answer)

    def _end(self) -> int:
        pid, self._pid = self._pid, 0
        with contextlib.suppress(ChildProcessError, ProcessLookupError):
            if pid and os.getpid() == self._parent:
                os.kill(pid, signal.SIGKILL)
                return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        return 0

    def close(self) -> None:
        self._end()
        self._all.discard(self)
        self._link.close()
        for file in self._files:
            os.close(file)


def in_processes(
    apply: Apply, tasks: Iterable[tuple[_Tag, pa.Table, int]], count: int, name: str
) -> Generator[tuple[_Tag, list[pa.Table]], None, None]:
    """A task is a tag, a table, and the seed of the default random generators.

    The processes take tasks in turns. All are forked before the first result is given, and so by
    the thread that asks for it. They end with the generator.
    """
    # pyarrow imports pandas at its first conversion, which each process would repeat.
    pa.array([0])
    processes: list[_Process] = []
    waiting: collections.deque[tuple[_Tag, _Process]] = collections.deque()
    try:
        for number, (tag, table, seed) in enumerate(tasks):
            if number < count:
                processes.append(_Process(apply, name))
            done = []
            if len(waiting) == count * _TASKS_FOR_EACH:
                oldest, process = waiting.popleft()
                done.append((oldest, process.receive()))
            processes[number % count].send(table, seed)
            waiting.append((tag, processes[number % count]))
            yield from done
        for tag, process in waiting:
            yield tag, process.receive()
    finally:
        for process in processes:
            process.close()
