"""Paths and URIs, as users give them."""

import os
from typing import Any

from stretto import _core
from stretto._shared import arguments as _arguments
from stretto._shared.storage.credentials import hidden_in, with_quoted_credentials
from stretto._shared.storage.credentials import without_credentials as without_credentials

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
    try:
        filesystem, path = pyarrow.fs.FileSystem.from_uri(with_quoted_credentials(uri))
    except (pyarrow.ArrowException, OSError) as error:
        scheme, why = uri.partition("://")[0], hidden_in(str(error), uri)
        kind = OSError if isinstance(error, OSError) else ValueError
        raise kind(f"{name} is a {scheme}:// URI that pyarrow cannot open: {why}") from None
    return filesystem, path


def resolve(path: PathLike, name: str, filesystem: Any = None) -> tuple[Any, str]:
    """The file system, which is None for this machine's, and the absolute path on it."""
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"{name} must be a path, not {type(path).__name__}.")
    text = os.fspath(path)
    if filesystem is None and ":/" in text:
        text = _core.without_local_scheme(text, name)
    if filesystem is not None:
        filesystem = _as_pyarrow(filesystem)
        text = without_credentials(text).partition("://")[2] or text
    elif "://" in text:
        filesystem, text = _from_uri(text, name)
    if filesystem is None or filesystem.type_name == "local":
        return None, os.path.abspath(os.path.expanduser(text))
    return filesystem, text.rstrip("/")


def local_filesystem() -> Any:
    import pyarrow.fs

    return pyarrow.fs.LocalFileSystem()
