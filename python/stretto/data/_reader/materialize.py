"""Keeps a dataset in memory, once for all the processes of a machine."""

import fcntl
import functools
import hashlib
import os

import pyarrow as pa

from stretto._api import session as _session
from stretto._shared.objects import store
from stretto.data._reader.schemas import concatenated
from stretto.data._reader.source import InMemory, Source


def collected(source: Source) -> pa.Table:
    table = source.in_memory()
    if table is None:
        table = concatenated(
            list(source.read_all()) or [source.schema().empty_table()], source.label
        )
    return table


def _through_node_file(source: Source, folder: str) -> pa.Table:
    """The first trial to ask writes it, and all map it."""
    path = os.path.join(folder, hashlib.sha256(source.identity.encode()).hexdigest()[:32])
    with open(f"{path}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not os.path.exists(path):
            table = collected(source)
            with pa.ipc.new_file(f"{path}.new", table.schema) as writer:
                writer.write_table(table.combine_chunks())
            os.rename(f"{path}.new", path)
    return pa.ipc.open_file(pa.memory_map(path)).read_all()


def held(source: Source) -> Source:
    if source.in_memory() is not None:
        return source
    if _session.running and source.repeatable:
        return InMemory.of(
            _through_node_file(source, os.environ["STRETTO_NODE_FOLDER"]), source.label
        )
    # In one part, since small parts would be copied into each process and not mapped.
    reference = store.put(collected(source).combine_chunks())
    pa.default_memory_pool().release_unused()
    return InMemory(functools.partial(store.get, reference), source.label)
