"""The user's own modules, packed for nodes that do not have them."""

import fnmatch
import os
import site
import sys
from collections.abc import Iterator, Sequence

_MOST_BYTES = 500 << 20
_SKIPPED = ("__pycache__", ".git", ".venv", "node_modules")

# For each folder on the import path: each file's name below it, and its bytes.
Packed = dict[str, dict[str, bytes]]


def _is_installed(path: str) -> bool:
    libraries = (os.path.dirname(os.__file__), site.getusersitepackages(), *site.getsitepackages())
    return any(path == library or path.startswith(library + os.sep) for library in libraries)


def _files_below(folder: str, excludes: Sequence[str]) -> Iterator[str]:
    def is_wanted(path: str) -> bool:
        names = (os.path.basename(path), os.path.relpath(path, folder))
        patterns = (*_SKIPPED, *(pattern.strip("/") for pattern in excludes))
        return not any(fnmatch.fnmatch(name, pattern) for name in names for pattern in patterns)

    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if is_wanted(os.path.join(parent, name))]
        yield from filter(is_wanted, (os.path.join(parent, name) for name in names))


def _sources_in(root: str) -> Iterator[str]:
    """All that could be imported from it: a function may import what the driver has not."""
    for entry in os.scandir(root):
        if entry.name.endswith(".py"):
            yield entry.path
        elif (
            entry.name != "stretto"
            and entry.is_dir()
            and (
                entry.name in sys.modules or os.path.exists(os.path.join(entry.path, "__init__.py"))
            )
        ):
            yield from (path for path in _files_below(entry.path, ()) if path.endswith(".py"))


def pack(roots: Sequence[str], whole: Sequence[str], excludes: Sequence[str]) -> Packed:
    """`roots` is the import path. All is taken of `whole`, and elsewhere only Python files."""
    packed: Packed = {}
    size = 0
    for root in dict.fromkeys(roots):
        if _is_installed(root) or not os.path.isdir(root):
            continue
        paths = set(_sources_in(root))
        for folder in whole:
            if root in (folder, os.path.dirname(folder)):
                paths.update(_files_below(folder, excludes))
        for path in filter(os.path.isfile, paths):
            if (size := size + os.path.getsize(path)) > _MOST_BYTES:
                raise ValueError(
                    f"The files to send to the nodes pass {_MOST_BYTES >> 20} MiB at {path}. "
                    "Leave data out with runtime_env={'excludes': [...]}."
                )
            with open(path, "rb") as file:
                packed.setdefault(root, {})[os.path.relpath(path, root)] = file.read()
    return packed


def _has_size(path: str, size: int) -> bool:
    return os.path.isfile(path) and os.path.getsize(path) == size


def _is_here(root: str, files: dict[str, bytes]) -> bool:
    for name, contents in files.items():
        if not _has_size(path := os.path.join(root, name), len(contents)):
            return False
        with open(path, "rb") as file:
            if file.read() != contents:
                return False
    return True


def unpack(packed: Packed, scratch: str) -> dict[str, str]:
    """Writes out each folder that this node lacks or has otherwise, and returns where it went."""
    moved = {}
    for number, (root, files) in enumerate(packed.items()):
        copy = os.path.join(scratch, "modules", str(number))
        if not os.path.exists(copy):
            if _is_here(root, files):
                continue
            for name, contents in files.items():
                os.makedirs(os.path.dirname(path := os.path.join(copy, name)), exist_ok=True)
                with open(path, "wb") as file:
                    file.write(contents)
        moved[root] = copy
    return moved
