"""What the file formats share."""

import contextlib
import fnmatch
import functools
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
from stretto.data._reader.source import Stored

COMPRESSED = (".gz", ".bz2", ".zst", ".lz4")
# Spark's _SUCCESS, editors' and Office's lock files, and the like.
_HIDDEN = (".", "_", "~$")
# Hive, Spark and pyarrow write this for a missing value.
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
# A trial's folder has its config in its name, and then the time.
_TRIAL_FOLDER = re.compile(r"_\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d$")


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
    partition: tuple[tuple[str, str | None], ...]
    remote: Remote | None = None

    @property
    def filesystem(self) -> Any:
        """None for this machine's."""
        return self.remote and self.remote.filesystem


def filesystem_of(file: File) -> Any:
    return file.filesystem or pyarrow.fs.LocalFileSystem()


def label_of(files: list[File]) -> str:
    return files[0].path + (f" and {len(files) - 1} more" if len(files) > 1 else "")


def arrow_buffer(data: bytes) -> pa.Buffer:
    """Copies it for a parser, whose threads may let go of their input only as Python exits.

    If Python owned it, they would then ask for the GIL, and that aborts the process.
    """
    buffer = pa.allocate_buffer(len(data))
    pa.FixedSizeBufferWriter(buffer).write(data)
    return buffer


@functools.lru_cache(maxsize=64)
def _partition(folder: str) -> tuple[tuple[str, str | None], ...]:
    found: dict[str, str | None] = {}
    for name in folder.split("/"):
        key, _, value = map(urllib.parse.unquote, name.partition("="))
        if key and "=" in name and not _TRIAL_FOLDER.search(name):
            found[key] = None if value == _NO_VALUE else value
    return tuple(found.items())


def _file(path: str) -> File:
    status = os.stat(path)
    return File(path, status.st_size, status.st_mtime_ns, _partition(os.path.dirname(path)))


def _is_hidden_folder(name: str) -> bool:
    """A partition's column may well be named like _day."""
    return name.startswith(_HIDDEN) and not (name.startswith("_") and "=" in name)


def _data_among(paths: list[str], endings: tuple[str, ...]) -> list[str]:
    named = [path for path in paths if path.lower().endswith(endings)]
    return sorted(named or (path for path in paths if not os.path.splitext(path)[1]))


def _in_folder(folder: str, endings: tuple[str, ...], hidden: tuple[str, ...]) -> list[str]:
    found = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if not _is_hidden_folder(name)]
        found += [os.path.join(parent, name) for name in names if not name.startswith(hidden)]
    return _data_among(found, endings)


def _local_files(path: str, endings: tuple[str, ...], hidden: tuple[str, ...]) -> list[File] | None:
    matches = [path] if os.path.exists(path) else sorted(glob.glob(path, recursive=True))
    files = []
    for match in matches:
        if os.path.isdir(match):
            files += [_file(inside) for inside in _in_folder(match, endings, hidden)]
        else:
            files.append(_file(match))
    return files if matches else None


def _remote_files(
    remote: Remote, path: str, endings: tuple[str, ...], hidden: tuple[str, ...]
) -> list[File] | None:
    root = re.sub(r"/[^/]*[*?[].*", "", path)
    if (info := remote.filesystem.get_file_info(root)).is_file:
        return [File(root, info.size, 0, _partition(os.path.dirname(root)), remote)]
    listed = remote.filesystem.get_file_info(pyarrow.fs.FileSelector(root, True, True))
    sizes = {
        info.path: info.size
        for info in listed
        if info.is_file
        and not info.base_name.startswith(hidden)
        and not any(map(_is_hidden_folder, os.path.relpath(info.path, root).split("/")[:-1]))
    }
    chosen = _data_among([*sizes], endings) if root == path else sorted(fnmatch.filter(sizes, path))
    return (
        [File(it, sizes[it], 0, _partition(os.path.dirname(it)), remote) for it in chosen]
        if listed
        else None
    )


def _with_same_keys(files: list[File]) -> list[File]:
    """A file that lies in no folder of some key has a missing value there."""
    keys = dict.fromkeys(key for file in files for key, _ in file.partition)
    return [
        file
        if len(file.partition) == len(keys)
        else file._replace(partition=tuple((keys | dict(file.partition)).items()))
        for file in files
    ]


def find_files(
    paths: Any, endings: tuple[str, ...], filesystem: Any = None, hidden: tuple[str, ...] = _HIDDEN
) -> list[File]:
    """`paths` is a file, a folder, a glob or a list of them; each may be a URI.

    Inside a folder, files whose names start as one of `hidden` are passed over.
    """
    files = []
    for given in paths if isinstance(paths, list | tuple) else [paths]:
        on, path = resolve(given, "paths", filesystem)
        found = (
            _local_files(path, endings, hidden)
            if on is None
            else _remote_files(Remote(on), path, endings, hidden)
        )
        if found is None:
            raise FileNotFoundError(
                2, "No such file, folder or match", os.fspath(given) if on is None else path
            )
        files += found
    if not files:
        raise FileNotFoundError(f"There is no {endings[0]} file in {paths}.")
    return _with_same_keys(files)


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
            table = table.append_column(key, pa.repeat(pa.scalar(value, pa.string()), len(table)))
    return table


class FileSource(Stored):
    def __init__(self, files: list[File]) -> None:
        self.label = label_of(files)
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
