"""Paths and URIs, as users give them."""

import os
import urllib.parse
from typing import Any

from stretto import _arguments

PathLike = str | os.PathLike[str]


def _as_pyarrow(filesystem: Any) -> Any:
    import pyarrow.fs

    if type(filesystem).__module__.partition(".")[0] != "pyarrow" and hasattr(
        filesystem, "protocol"
    ):
        return pyarrow.fs.PyFileSystem(pyarrow.fs.FSSpecHandler(filesystem))
    wanted = "a pyarrow.fs.FileSystem or an fsspec one"
    _arguments.instance("The file system", filesystem, pyarrow.fs.FileSystem, wanted)
    return filesystem


def _from_uri(uri: str, name: str) -> tuple[Any, str]:
    try:
        import pyarrow.fs
    except ImportError:
        raise ImportError(
            f"{name} is a URI, which needs pyarrow. Run: pip install pyarrow"
        ) from None
    parts = urllib.parse.urlsplit(uri)
    try:
        filesystem, path = pyarrow.fs.FileSystem.from_uri(uri)
    except pyarrow.ArrowException as error:
        why = str(error).replace(uri, without_credentials(uri))
        raise ValueError(
            f"{name} is a {parts.scheme}:// URI that pyarrow cannot open: {why}"
        ) from None
    return filesystem, path


def without_credentials(uri: str) -> str:
    parts = urllib.parse.urlsplit(uri)
    return (
        parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl() if parts.password else uri
    )


def resolve(path: PathLike, name: str, filesystem: Any = None) -> tuple[Any, str]:
    """The file system, which is None for this machine's, and the absolute path on it."""
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"{name} must be a path, not {type(path).__name__}.")
    text = os.fspath(path).removeprefix("file://")
    if filesystem is not None:
        filesystem = _as_pyarrow(filesystem)
        text = text.partition("://")[2] or text
    elif "://" in text:
        filesystem, text = _from_uri(text, name)
    if filesystem is None or filesystem.type_name == "local":
        return None, os.path.abspath(os.path.expanduser(text))
    return filesystem, text.rstrip("/")


def local_filesystem() -> Any:
    import pyarrow.fs

    return pyarrow.fs.LocalFileSystem()
