import contextlib
import json
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from stretto._shared.storage import paths
from stretto._shared.storage.credentials import without_keys

if TYPE_CHECKING:
    from stretto._shared.storage.store import Store

_METADATA_FILE = ".metadata.json"
_DICT_CHECKPOINT = "_dict_checkpoint.pkl"


class Checkpoint:
    """A folder with a trial's saved state, such as the weights of its model.

    The object only points at the folder. `report` copies the files into the run's results, so you
    can delete your own folder afterwards.

    Args:
        path: The folder: a local path, a URI such as `s3://bucket/folder`, or a path on
            `filesystem`.
        filesystem: A `pyarrow.fs.FileSystem` that `path` lies on.

    Examples:
        ```python
        import tempfile
        from pathlib import Path

        from stretto import tune

        def train(config):
            with tempfile.TemporaryDirectory() as folder:
                Path(folder, "model.txt").write_text("weights")
                tune.report({"loss": 0.5}, checkpoint=tune.Checkpoint.from_directory(folder))

        result = tune.Tuner(train).fit()[0]
        with result.checkpoint.as_directory() as folder:
            print(Path(folder, "model.txt").read_text())
        ```
    """

    # None for this machine's.
    _filesystem: Any = None

    def __init__(self, path: paths.PathLike, filesystem: Any = None) -> None:
        self._filesystem, self.path = paths.resolve(path, "A checkpoint's path", filesystem)

    @classmethod
    def from_directory(cls, path: paths.PathLike) -> "Checkpoint":
        """Returns a checkpoint that points at a folder.

        Args:
            path: The folder that you have saved your files into.
        """
        return cls(path)

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "Checkpoint":
        """Returns a checkpoint that holds a pickled dict. New code uses `from_directory`.

        Args:
            data: The state. It is written to a temporary folder that lasts as long as the
                checkpoint.
        """
        import shutil
        import tempfile
        import weakref

        from stretto._shared.objects import stored_pickles

        checkpoint = cls(tempfile.mkdtemp(prefix="checkpoint_"))
        owner = os.getpid()

        def remove(path: str) -> None:
            if os.getpid() == owner:
                shutil.rmtree(path, ignore_errors=True)

        weakref.finalize(checkpoint, remove, checkpoint.path)
        with open(os.path.join(checkpoint.path, _DICT_CHECKPOINT), "wb") as file:
            stored_pickles.dump(data, file)
        return checkpoint

    def to_dict(self) -> dict[str, Any]:
        """Returns the dict that `from_dict` was given, or that `save_checkpoint` returned."""
        from stretto._shared.objects import stored_pickles

        with self.as_directory() as folder:
            if not os.path.exists(path := os.path.join(folder, _DICT_CHECKPOINT)):
                raise ValueError(f"{self.path} was not made from a dict. Use as_directory().")
            with open(path, "rb") as file:
                return dict(stored_pickles.load(file))

    @property
    def value(self) -> str:
        """An older name for `path`."""
        return self.path

    dir_or_data = value

    def __fspath__(self) -> str:
        return self.path

    @property
    def filesystem(self) -> Any:
        """The pyarrow file system that `path` lies on."""
        return paths.local_filesystem() if self._filesystem is None else self._filesystem

    @contextlib.contextmanager
    def as_directory(self) -> Iterator[str]:
        """Gives a local folder with the files, for use in a `with` statement.

        For a local checkpoint it is the checkpoint's own folder, so do not change it. One in an
        object store is downloaded, and the copy is deleted at the end.
        """
        if self._filesystem is None:
            self._require(os.path.isdir(self.path))
            yield self.path
        else:
            import tempfile

            with tempfile.TemporaryDirectory(prefix="checkpoint_") as folder:
                yield self.to_directory(folder)

    def to_directory(self, path: paths.PathLike | None = None) -> str:
        """Copies the files to a local folder, and returns its path.

        Args:
            path: The folder to copy them to. Without one, a temporary folder is made, which is
                yours to delete.
        """
        import shutil
        import tempfile

        store = self._store()
        names = store.sizes() if store else {}
        self._require(bool(names) if store else os.path.isdir(self.path))
        target = tempfile.mkdtemp(prefix="checkpoint_") if path is None else os.fspath(path)
        if store:
            store.folder = target
            store.download_files(names)
        elif os.path.realpath(target) != os.path.realpath(self.path):
            shutil.copytree(self.path, target, dirs_exist_ok=True)
        return target

    def get_metadata(self) -> dict[str, Any]:
        """Returns the dict that `set_metadata` stored, or an empty one."""
        if store := self._store():
            return dict(json.loads(store.read(_METADATA_FILE) or "{}"))
        try:
            with open(os.path.join(self.path, _METADATA_FILE), encoding="utf-8") as file:
                return dict(json.load(file))
        except FileNotFoundError:
            return {}

    def set_metadata(self, metadata: dict[str, Any]) -> None:
        """Stores a dict in the checkpoint's folder, in place of any earlier one.

        Args:
            metadata: Values that can be written as JSON.
        """
        text = json.dumps(metadata)
        if store := self._store():
            store.write(_METADATA_FILE, [text.encode()])
            return
        path = os.path.join(self.path, _METADATA_FILE)
        with open(f"{path}.new", "w", encoding="utf-8") as file:
            file.write(text)
        os.replace(f"{path}.new", path)

    def update_metadata(self, metadata: dict[str, Any]) -> None:
        """Adds entries to the stored metadata.

        Args:
            metadata: Values that can be written as JSON. They replace those under the same keys.
        """
        self.set_metadata({**self.get_metadata(), **metadata})

    def _store(self) -> "Store | None":
        if self._filesystem is None:
            return None
        from stretto._shared.storage.store import Store

        return Store(self._filesystem, self.path, "")

    def _require(self, exists: bool) -> None:
        if not exists:
            raise FileNotFoundError(
                f"The checkpoint {self.path} does not exist. It may have been moved, or deleted "
                "under num_to_keep."
            )

    def _without_credentials(self) -> "Checkpoint":
        """For storing. Whoever opens it then needs credentials of their own."""
        return Checkpoint(self.path, self._filesystem and without_keys(self._filesystem))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Checkpoint) and self.path == other.path

    def __hash__(self) -> int:
        return hash(self.path)

    def __repr__(self) -> str:
        where = "" if self._filesystem is None else f"filesystem={self._filesystem.type_name}, "
        return f"Checkpoint({where}path={self.path!r})"
