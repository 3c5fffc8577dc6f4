"""What the file formats share."""

import contextlib
import fnmatch
import glob
import os
import re
import urllib.parse
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.fs

from stretto._shared.storage.paths import resolve
from stretto._shared.storage.store import identity
from stretto.data._reader.source import Source


class Remote:
    """A file system that can be hashed, and that reads the same in every process."""

    def __init__(self, filesystem: Any) -> None:
        self.filesystem = filesystem

    def __repr__(self) -> str:
        return identity(self.filesystem)


class File(NamedTuple):
    path: str
    size: int
    changed: int
    #: From folders named like year=2020.
    partition: tuple[tuple[str, str], ...]
    remote: Remote | None = None

    @property
    def filesystem(self) -> Any:
        """None for this machine's."""
        return self.remote and self.remote.filesystem


def _partition(path: str, root: str) -> tuple[tuple[str, str], ...]:
    folders = os.path.relpath(path, root).split(os.sep)[:-1]
    pairs = (urllib.parse.unquote(folder).partition("=") for folder in folders if "=" in folder)
    return tuple((key, value) for key, _, value in pairs)


def _file(path: str, root: str) -> File:
    status = os.stat(path)
    return File(path, status.st_size, status.st_mtime_ns, _partition(path, root))


def _is_hidden(name: str) -> bool:
    """Spark's _SUCCESS, editors' and Office's lock files, and the like."""
    return name.startswith((".", "_", "~$"))


def _data_among(paths: list[str], endings: tuple[str, ...]) -> list[str]:
    named = [path for path in paths if path.lower().endswith(endings)]
    return sorted(named or (path for path in paths if not os.path.splitext(path)[1]))


def _in_folder(folder: str, endings: tuple[str, ...]) -> list[str]:
    found = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if not _is_hidden(name)]
        found += [os.path.join(parent, name) for name in names if not _is_hidden(name)]
    return _data_among(found, endings)


def _local_files(path: str, endings: tuple[str, ...]) -> list[File] | None:
    matches = [path] if os.path.exists(path) else sorted(glob.glob(path, recursive=True))
    files = []
    for match in matches:
        if os.path.isdir(match):
            files += [_file(inside, match) for inside in _in_folder(match, endings)]
        else:
            files.append(_file(match, os.path.dirname(match)))
    return files if matches else None


def _remote_files(remote: Remote, path: str, endings: tuple[str, ...]) -> list[File] | None:
    root = re.sub(r"/[^/]*[*?[].*", "", path)
    if (info := remote.filesystem.get_file_info(root)).is_file:
        return [File(root, info.size, 0, (), remote)]
    listed = remote.filesystem.get_file_info(pyarrow.fs.FileSelector(root, True, True))
    sizes = {
        info.path: info.size
        for info in listed
        if info.is_file and not any(map(_is_hidden, os.path.relpath(info.path, root).split("/")))
    }
    chosen = _data_among([*sizes], endings) if root == path else sorted(fnmatch.filter(sizes, path))
    return (
        [File(it, sizes[it], 0, _partition(it, root), remote) for it in chosen] if listed else None
    )


def find_files(paths: Any, endings: tuple[str, ...], filesystem: Any = None) -> list[File]:
    """`paths` is a file, a folder, a glob or a list of them; each may be a URI."""
    files = []
    for given in paths if isinstance(paths, list | tuple) else [paths]:
        on, path = resolve(given, "paths", filesystem)
        found = (
            _local_files(path, endings) if on is None else _remote_files(Remote(on), path, endings)
        )
        if found is None:
            raise FileNotFoundError(
                2, "No such file, folder or match", os.fspath(given) if on is None else path
            )
        files += found
    if not files:
        raise FileNotFoundError(f"There is no {endings[0]} file in {paths}.")
    return files


@contextlib.contextmanager
def blaming(file: File) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, ValueError, OSError) as error:
        raise ValueError(f"{file.path} cannot be read. {error}") from None


def require_unchanged(file: File) -> None:
    if file.remote:
        return
    if not os.path.exists(file.path):
        raise ValueError("It is gone, or this node does not see it. Use shared storage or a URI.")
    status = os.stat(file.path)
    if (status.st_size, status.st_mtime_ns) != (file.size, file.changed):
        raise ValueError("It has changed since the dataset was made. Make the dataset again.")


def with_partition(table: pa.Table, file: File, wanted: Sequence[str] | None) -> pa.Table:
    for key, value in file.partition:
        if key not in table.column_names and (wanted is None or key in wanted):
            table = table.append_column(key, pa.repeat(value, len(table)))
    return table


class FileSource(Source):
    def __init__(self, files: list[File]) -> None:
        self.label = files[0].path + (f" and {len(files) - 1} more" if len(files) > 1 else "")
        self._files = files
        self._schema = pa.schema([])
        # A file, where in it the piece lies, and its rows.
        self._pieces: list[tuple[File, Any, int]] = []

    def counts(self) -> Sequence[int]:
        return [rows for _, _, rows in self._pieces]

    def schema(self) -> pa.Schema:
        return self._schema

    def name_of(self, piece: int) -> str:
        return self._pieces[piece][0].path
