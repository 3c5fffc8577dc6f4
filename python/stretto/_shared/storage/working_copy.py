"""Reaches the store for src/control/working_copy.h."""

import os

from stretto import _core
from stretto._shared.storage.store import Store
from stretto.exceptions import StorageError

_JOURNAL = os.path.basename(_core.journal_directory(""))


def refresh(store: Store, address: str, *, to_write: bool) -> None:
    if _core.has_driver(store.folder):
        return
    try:
        sizes = store.sizes("." if to_write else _JOURNAL)
        store.download_files(_core.reconcile(store.folder, sizes, store.read))
    except OSError as error:
        raise StorageError(
            f"Could not read {address}: {error}\nCheck the address, the credentials and the "
            "network."
        ) from None


def require_writable(store: Store, address: str) -> None:
    """Found out now, and not at the end of the run."""
    try:
        store.write(f"{_JOURNAL}/writable", [b""])
    except OSError as error:
        raise StorageError(
            f"Could not write to {address}: {error}\nCheck that the bucket exists, and the "
            "credentials."
        ) from None
