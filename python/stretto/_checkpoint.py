import contextlib
import json
import os
from collections.abc import Iterator
from typing import Any

_METADATA_FILE = ".metadata.json"


def local_path(path: "str | os.PathLike[str]", name: str) -> str:
    """The absolute form of a path or of a file:// URI."""
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"{name} must be a path, not {type(path).__name__}.")
    text = os.fspath(path).removeprefix("file://")
    if "://" in text:
        raise ValueError(f"{name} must be a local or mounted folder, not {text!r}.")
    return os.path.abspath(os.path.expanduser(text))


class Checkpoint:
    """A folder that holds a trial's state. It only points at the folder; `report` copies it."""

    def __init__(self, path: "str | os.PathLike[str]", filesystem: None = None) -> None:
        if filesystem is not None and getattr(filesystem, "type_name", "") != "local":
            raise ValueError("A checkpoint must be in a local or mounted folder.")
        self.path = local_path(path, "A checkpoint's path")

    @classmethod
    def from_directory(cls, path: "str | os.PathLike[str]") -> "Checkpoint":
        return cls(path)

    @contextlib.contextmanager
    def as_directory(self) -> Iterator[str]:
        """Gives the folder itself, which must not be changed."""
        self._require_folder()
        yield self.path

    def to_directory(self, path: "str | os.PathLike[str] | None" = None) -> str:
        """Copies the files to `path`, or to a new temporary folder, and returns where."""
        import shutil
        import tempfile

        self._require_folder()
        target = tempfile.mkdtemp(prefix="checkpoint_") if path is None else os.fspath(path)
        if os.path.realpath(target) != os.path.realpath(self.path):
            shutil.copytree(self.path, target, dirs_exist_ok=True)
        return target

    def get_metadata(self) -> dict[str, Any]:
        try:
            with open(os.path.join(self.path, _METADATA_FILE), encoding="utf-8") as file:
                return dict(json.load(file))
        except FileNotFoundError:
            return {}

    def set_metadata(self, metadata: dict[str, Any]) -> None:
        text = json.dumps(metadata)
        path = os.path.join(self.path, _METADATA_FILE)
        with open(f"{path}.new", "w", encoding="utf-8") as file:
            file.write(text)
        os.replace(f"{path}.new", path)

    def update_metadata(self, metadata: dict[str, Any]) -> None:
        self.set_metadata({**self.get_metadata(), **metadata})

    def _require_folder(self) -> None:
        if not os.path.isdir(self.path):
            raise FileNotFoundError(
                f"The checkpoint {self.path} does not exist. It may have been moved, or deleted "
                "under num_to_keep."
            )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Checkpoint) and self.path == other.path

    def __hash__(self) -> int:
        return hash(self.path)

    def __repr__(self) -> str:
        return f"Checkpoint(path={self.path!r})"
