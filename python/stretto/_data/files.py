"""What the file formats share."""

import contextlib
import glob
import os
import urllib.parse
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from stretto._checkpoint import local_path
from stretto._data.source import Source


class File(NamedTuple):
    path: str
    size: int
    changed: int
    #: From folders named like year=2020.
    partition: tuple[tuple[str, str], ...]


def _file(path: str, root: str) -> File:
    folders = os.path.relpath(path, root).split(os.sep)[:-1]
    pairs = (urllib.parse.unquote(folder).partition("=") for folder in folders if "=" in folder)
    status = os.stat(path)
    return File(
        path, status.st_size, status.st_mtime_ns, tuple((key, value) for key, _, value in pairs)
    )


def _in_folder(folder: str, endings: tuple[str, ...]) -> list[str]:
    found = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        # Spark's _SUCCESS, editors' and Office's lock files, and the like.
        folders[:] = [name for name in folders if not name.startswith((".", "_"))]
        found += [
            os.path.join(parent, name) for name in names if not name.startswith((".", "_", "~$"))
        ]
    named = [path for path in found if path.lower().endswith(endings)]
    return sorted(named or (path for path in found if not os.path.splitext(path)[1]))


def find_files(paths: Any, endings: tuple[str, ...]) -> list[File]:
    """`paths` is a file, a folder, a glob or a list of them."""
    files = []
    for given in paths if isinstance(paths, list | tuple) else [paths]:
        path = local_path(given, "paths")
        matches = [path] if os.path.exists(path) else sorted(glob.glob(path, recursive=True))
        if not matches:
            raise FileNotFoundError(2, "No such file, folder or match", os.fspath(given))
        for match in matches:
            if os.path.isdir(match):
                files += [_file(inside, match) for inside in _in_folder(match, endings)]
            else:
                files.append(_file(match, os.path.dirname(match)))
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
