"""An experiment's place. One that is kept in a store has a working copy in a local folder."""

import os
import urllib.parse
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from stretto import _core
from stretto._shared.storage import paths

if TYPE_CHECKING:
    from stretto._shared.storage.store import Store


def _working_copies(filesystem: Any) -> str:
    import hashlib

    from stretto._shared.storage.store import identity

    digest = hashlib.sha256(identity(filesystem).encode()).hexdigest()[:12]
    return os.path.join(_core.cache_directory(), digest)


@dataclass(frozen=True)
class Location:
    folder: str
    #: None for a local or mounted folder.
    filesystem: Any = None
    # The local folder that stands for the file system's root, and the path's first character there.
    _root: str = ""
    _lead: str = ""
    # As the user wrote the storage, if as a URI.
    _uri: str = ""
    #: Which of the folder's runs the path named; 0 for the newest.
    run: int = 0

    @classmethod
    def of(cls, path: paths.PathLike, name: str, filesystem: Any = None) -> "Location":
        resolved, where = paths.resolve(path, name, filesystem)
        if resolved is None:
            return cls("").at(where)
        root = _working_copies(resolved)
        uri = paths.without_credentials(os.fspath(path)) if filesystem is None else ""
        folder = root + os.path.normpath("/" + where.lstrip("/")).rstrip("/")
        return cls("", resolved, root, "/" * where.startswith("/"), uri).at(folder)

    def at(self, path: str) -> "Location":
        """Another place in the same storage, by its local folder or by a run's own path."""
        folder, run = _core.run_named_by(path)
        same = self if folder.startswith(self._root) else Location("")
        return replace(same, folder=folder, run=run)

    def for_a_driver(self) -> "Location":
        """On a mount that cannot hold a live run, that is its working copy."""
        if self.is_copy or (folder := _core.place_to_write(self.folder)) == self.folder:
            return self
        return replace(self, folder=folder, _root=_core.mounted_copies(), _lead="/")

    @property
    def is_copy(self) -> bool:
        return bool(self._root)

    @property
    def run_path(self) -> str:
        """The local path that names its run."""
        return f"{_core.journal_directory(self.folder)}/run{self.run}" if self.run else self.folder

    def child(self, name: paths.PathLike) -> "Location":
        return self.at(os.path.normpath(os.path.join(self.folder, name)))

    def kept_at(self, local: str) -> str:
        """The path on the file system that something in the working copy has."""
        return self._lead + local[len(self._root) + 1 :] if self.is_copy else local

    @property
    def address(self) -> str:
        """For messages."""
        if not self._uri:
            return self.kept_at(self.folder)
        parts, path = urllib.parse.urlsplit(self._uri), self.kept_at(self.folder)
        inside = path if self._lead else path.partition("/")[2]
        return parts._replace(path=urllib.parse.quote(inside)).geturl()

    @property
    def store(self) -> "Store | None":
        if self.filesystem is None:
            return None
        from stretto._shared.storage.store import Store

        return Store(self.filesystem, self.kept_at(self.folder), self.folder)

    def fetched(self, *, to_write: bool = False) -> "Location":
        """Brings the working copy up to date: its journal, and for a driver all but checkpoints."""
        if store := self.store:
            from stretto._shared.storage.working_copy import refresh

            refresh(store, self.address, to_write=to_write)
        elif self.is_copy:
            _core.fetch_from_mount(self.folder)
        return self

    def require_writable(self) -> None:
        if store := self.store:
            from stretto._shared.storage import working_copy

            working_copy.require_writable(store, self.address)
