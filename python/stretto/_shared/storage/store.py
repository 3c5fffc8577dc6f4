"""A folder on one of pyarrow's file systems; src/control/uploader.h decides what goes when."""

import contextlib
import os
import posixpath
import shutil
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pyarrow.fs

_CHUNK_BYTES = 8 << 20
# These need no folders, and show an object only once it is whole.
_OBJECT_STORES = ("s3", "gcs", "abfs")


def _innermost(filesystem: Any) -> Any:
    return _innermost(filesystem.base_fs) if filesystem.type_name == "subtree" else filesystem


def identity(filesystem: Any) -> str:
    """Tells file systems apart, and has no credential in it."""
    if filesystem.type_name == "subtree":
        return f"{identity(filesystem.base_fs)} {filesystem.base_path}"
    options = filesystem.__reduce__()[1][0] if filesystem.type_name in ("s3", "gcs") else {}
    return f"{filesystem.type_name} {options.get('endpoint_override') or ''}"


class Store:
    """Names are relative to `path` there, and to `folder` here. Failures raise OSError."""

    def __init__(self, filesystem: Any, path: str, folder: str) -> None:
        self.filesystem, self.path, self.folder = filesystem, path, folder
        self._holds_objects = _innermost(filesystem).type_name in _OBJECT_STORES

    def path_of(self, name: str) -> str:
        return posixpath.normpath(posixpath.join(self.path, name))

    def sizes(self, below: str = ".", *, recursive: bool = True) -> dict[str, int]:
        selector = pyarrow.fs.FileSelector(self.path_of(below), True, recursive)
        return {
            posixpath.relpath("/" + info.path, "/" + self.path): info.size
            for info in self.filesystem.get_file_info(selector)
            if info.is_file
        }

    def read(self, name: str, most: int | None = None) -> bytes | None:
        with (
            contextlib.suppress(FileNotFoundError),
            self.filesystem.open_input_file(self.path_of(name)) as source,
        ):
            return bytes(source.read(most))
        return None

    def write(self, name: str, chunks: Iterable[bytes]) -> None:
        target = self.path_of(name)
        if not self._holds_objects:
            self.filesystem.create_dir(posixpath.dirname(target))
        draft = target if self._holds_objects else f"{target}.new"
        # Not in a `with` block: closing after a failure would publish the part that was written.
        stream = self.filesystem.open_output_stream(draft, compression=None)
        for chunk in chunks:
            stream.write(chunk)
        stream.close()
        if draft != target:
            self.filesystem.move(draft, target)

    def read_text(self, name: str) -> str:
        return (self.read(name) or b"").decode()

    def write_text(self, name: str, contents: str) -> None:
        self.write(name, [contents.encode()])

    def upload(self, name: str, size: int) -> None:
        with open(os.path.join(self.folder, name), "rb") as file:
            starts = range(0, size, _CHUNK_BYTES)
            self.write(name, (file.read(min(_CHUNK_BYTES, size - start)) for start in starts))

    def remove(self, name: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            self.filesystem.delete_dir(self.path_of(name))

    def download_files(self, names: Iterable[str]) -> None:
        def download(name: str) -> None:
            target = os.path.join(self.folder, name)
            os.makedirs(os.path.dirname(target), exist_ok=True)
            draft = f"{target}.{os.getpid()}.new"
            with (
                self.filesystem.open_input_file(self.path_of(name)) as source,
                open(draft, "wb") as file,
            ):
                shutil.copyfileobj(source, file, _CHUNK_BYTES)
            os.replace(draft, target)

        with ThreadPoolExecutor(8) as pool:
            list(pool.map(download, names))

    def download(self, name: str) -> None:
        """The folder appears whole, or not at all."""
        target = os.path.join(self.folder, name)
        draft = Store(self.filesystem, self.path_of(name), f"{target}.new")
        shutil.rmtree(draft.folder, ignore_errors=True)
        if names := draft.sizes():
            draft.download_files(names)
            os.rename(draft.folder, target)
