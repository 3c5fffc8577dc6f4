"""`put` and `get`: objects written once to shared memory, which every worker maps."""

import mmap
import os
import threading
import weakref
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, overload

from stretto import _core
from stretto._shared.objects.script import made

if TYPE_CHECKING:
    from stretto._shared.objects.blob import Blob


class ObjectRef:
    """Stands for an object given to `put`. The object lives as long as this reference does."""

    def __init__(self, store: str, start: int, size: int) -> None:
        self._place = (store, start, size)

    def __reduce__(self) -> tuple[Any, ...]:
        return _find_reference, self._place

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ObjectRef) and self._place == other._place

    def __hash__(self) -> int:
        return hash(self._place)

    def __repr__(self) -> str:
        return f"ObjectRef({self._place[0]}{self._place[1] // mmap.PAGESIZE:08x})"


class Store:
    """The shared memory that this process writes to."""

    def __init__(self) -> None:
        self.fd = _core.create_shared_memory()
        self.name = os.urandom(8).hex()
        self.owner = os.getpid()
        self.references: weakref.WeakValueDictionary[int, ObjectRef] = weakref.WeakValueDictionary()
        self._end = 0
        self._lock = threading.Lock()

    def add(self, blob: "Blob") -> ObjectRef:
        size = -(-blob.size // mmap.PAGESIZE) * mmap.PAGESIZE
        with self._lock:
            start, self._end = self._end, self._end + size
            reference = self.references[start] = ObjectRef(self.name, start, blob.size)
            weakref.finalize(reference, self._release, start, size).atexit = False
            # In order, because other nodes are sent whatever lies before the file's end.
            blob.write(self.fd, start)
        return reference

    def _release(self, start: int, size: int) -> None:
        if os.getpid() == self.owner:
            _core.release_range(self.fd, start, size)


_own: Store | None = None
_own_lock = threading.Lock()
# The descriptor of each store that this process can read, by name.
readable: dict[str, int] = {}
# What has brought this process classes or functions of the script, which its children need too.
with_definitions: list[ObjectRef] = []


def own_store() -> Store:
    global _own  # noqa: PLW0603
    with _own_lock:
        if _own is None or _own.owner != os.getpid():
            _own = Store()
            readable[_own.name] = _own.fd
        return _own


def addresses() -> dict[str, str]:
    """Where another process on this machine finds the stores that this one reads."""
    return {name: f"/proc/{os.getpid()}/fd/{fd}" for name, fd in readable.items()}


def attach(stores: Mapping[str, str]) -> None:
    for name, path in stores.items():
        if name not in readable:
            readable[name] = os.open(path, os.O_RDONLY)


def _find_reference(store: str, start: int, size: int) -> ObjectRef:
    original = _own.references.get(start) if _own is not None and _own.name == store else None
    return original or ObjectRef(store, start, size)


def is_alive(reference: ObjectRef) -> bool:
    store, start, _ = reference._place
    if _own is not None and store == _own.name:
        return start in _own.references
    return store in readable


def put(value: object) -> ObjectRef:
    """Stores one copy of a value in shared memory, for all trials to read with `get`.

    Args:
        value: Anything that can be pickled, such as a large array.

    Returns:
        A small reference, which can be part of a config.

    Examples:
        ```python
        import stretto
        from stretto import tune

        def train(config):
            tune.report({"rows": len(stretto.get(config["data"]))})

        tune.Tuner(train, param_space={"data": stretto.put(list(range(1000)))}).fit()
        ```
    """
    from stretto._shared.objects.pickle_errors import pickled

    return own_store().add(pickled(value, "value"))


@overload
def get(references: ObjectRef, *, timeout: float | None = None) -> Any: ...
@overload
def get(references: Sequence[ObjectRef], *, timeout: float | None = None) -> list[Any]: ...
def get(references: ObjectRef | Sequence[ObjectRef], *, timeout: float | None = None) -> Any:
    """Returns the value that `put` stored, or a list of such values.

    Arrays and tensors are shared until they are written to. No other process sees a write.

    Args:
        references: What `put` returned, or a list of such references.
        timeout: It has no effect, since the call never has to wait.
    """
    from stretto._shared.objects.blob import load

    if isinstance(references, list | tuple):
        return [get(reference) for reference in references]
    if not isinstance(references, ObjectRef):
        raise TypeError(f"get() takes what put() returned, not a {type(references).__name__}.")
    if not is_alive(references):
        raise ValueError(
            f"{references} is gone: it was put by another process, or no reference to it was "
            "kept. Call put() again; for a restored run, pass param_space= with the new reference."
        )
    store, start, size = references._place
    known = len(made)
    value = load(readable[store], start, size, references)
    if len(made) > known:
        with_definitions.append(references)
    return value
