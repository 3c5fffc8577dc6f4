"""Settles whether the store or the local working copy has the later state of an experiment."""

import contextlib
import os
import re
import shutil

from stretto import _core
from stretto._storage.store import Store
from stretto.exceptions import StorageError

_JOURNAL = os.path.basename(_core.journal_directory(""))
# Present while the working copy may hold something that the store does not.
_AHEAD = f"{_JOURNAL}/ahead"
# Enough to hold a segment's first record, which has the time at which its driver started.
_SEGMENT_START = 256
_IN_CHECKPOINT = re.compile(r"([^/]+/)?checkpoint_\d{6,}/")


def set_ahead(store: Store, ahead: bool) -> None:
    path = os.path.join(store.folder, _AHEAD)
    if ahead:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        open(path, "w").close()
    else:
        os.remove(path)


def _extends(store: Store, segment: str, size: int) -> bool:
    """Whether the working copy has that very segment, and at least as much of it."""
    with (
        contextlib.suppress(FileNotFoundError),
        open(os.path.join(store.folder, segment), "rb") as file,
    ):
        start = store.read(segment, min(size, _SEGMENT_START)) or b""
        return file.read(len(start)) == start and os.fstat(file.fileno()).st_size >= size
    return False


def _refresh(store: Store, *, to_write: bool) -> None:
    sizes = store.sizes("." if to_write else _JOURNAL)
    segments = sorted(name for name in sizes if re.fullmatch(rf"{_JOURNAL}/run[\d-]+\.log", name))
    ahead = os.path.exists(os.path.join(store.folder, _AHEAD))
    in_step = _extends(store, segments[-1], sizes[segments[-1]]) if segments else ahead
    if not in_step and _core.newest_run(store.folder):
        # Another machine has carried the run on. What never got uploaded is kept all the same.
        if ahead:
            os.rename(store.folder, f"{store.folder}.superseded-{os.urandom(3).hex()}")
        else:
            shutil.rmtree(store.folder)
    missing = [
        name
        for name in sizes
        if not _IN_CHECKPOINT.match(name) and not os.path.exists(os.path.join(store.folder, name))
    ]
    store.download_files(missing)


def refresh(store: Store, address: str, *, to_write: bool) -> None:
    if _core.has_driver(store.folder):
        return
    try:
        _refresh(store, to_write=to_write)
    except OSError as error:
        raise StorageError(
            f"Could not read {address}: {error}\nCheck the address, the credentials and the "
            "network."
        ) from None


def require_writable(store: Store, address: str) -> None:
    """Found out now, and not at the end of the run."""
    try:
        store.write(f"{_JOURNAL}/lock", [b""])
    except OSError as error:
        raise StorageError(
            f"Could not write to {address}: {error}\nCheck that the bucket exists, and the "
            "credentials."
        ) from None
