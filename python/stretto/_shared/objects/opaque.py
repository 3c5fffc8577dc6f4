"""Objects in configs and metrics that are not plain data.

The journal holds a payload for each, and something plain to show for it. A payload is b"p" and a
pickle, or b"f" and the name of a file in the experiment's folder, or b"x" and anything if the
object could not be pickled.
"""

import contextlib
import enum
import numbers
import os
import pickle
import sys
from collections.abc import Mapping
from typing import Any

from stretto import _core
from stretto._shared.objects import blob, store, stored_pickles
from stretto._shared.objects.pickle_errors import pickled
from stretto.exceptions import StorageError

_INLINE_BYTES = 256
# params.pkl refers to an object above this size, so that no trial's folder has its own copy.
_COPIED_BYTES = 1 << 20
_SHOWN_CHARACTERS = 1000
_SHOWN_ELEMENTS = 1000


class Unavailable(str):
    """The text that stands in for an object which cannot be rebuilt in this process."""


def _shown(value: object) -> object:
    try:
        if isinstance(value, type) or hasattr(value, "__code__"):
            text = str(getattr(value, "__name__", value))
        elif isinstance(value, list | tuple | dict) and len(value) > _SHOWN_ELEMENTS:
            text = f"<{type(value).__name__} of {len(value)}>"
        else:
            text = str(value)
    except Exception:
        text = f"<{type(value).__name__}>"
    return text[:_SHOWN_CHARACTERS].encode(errors="replace").decode()


def _numpy_scalar(value: Any) -> object:
    """The Python number or string for a NumPy scalar, else None."""
    numpy = sys.modules.get("numpy")
    if numpy is None or not isinstance(value, numpy.generic) or value.dtype.kind not in "biufU":
        return None
    return float(value) if value.dtype.kind == "f" else value.item()


def encode_option(value: object) -> object:
    """For options of schedulers and stoppers, which must come out plain."""
    if (scalar := _numpy_scalar(value)) is not None:
        return scalar
    return _shown(value)


def encode_metric(value: Any) -> object:
    if (scalar := _numpy_scalar(value)) is not None:
        return scalar
    if isinstance(value, Mapping):
        return dict(value)
    shown = None
    if hasattr(value, "shape") and hasattr(value, "tolist"):
        is_tensor = hasattr(value, "detach")
        if is_tensor or not value.shape:
            return value.item() if is_tensor and value.numel() == 1 else value.tolist()
        if getattr(value.dtype, "kind", "O") in "biuf":
            shown = value.tolist()
    elif isinstance(value, numbers.Real) and not isinstance(value, enum.Enum):
        with contextlib.suppress(OverflowError):
            return float(value)
    try:
        payload = b"p" + stored_pickles.dumps(value, by_value=False)
    except Exception:
        payload = b"x"
    return _core.Opaque(payload, _shown(value) if shown is None else shown)


class _FileReference:
    def __init__(self, path: str) -> None:
        self._path = path

    def __reduce__(self) -> tuple[Any, ...]:
        return blob.load_file, (self._path,)


class Codec:
    """Encodes and decodes the objects of one experiment.

    An object that was encoded here decodes to itself, and not to a copy.
    """

    def __init__(self, folder: str, rebound: Mapping[bytes, bytes] | None = None) -> None:
        self._directory = os.path.join(_core.journal_directory(folder), "objects")
        # Stored payloads, and those of the objects that a restore was given in their place.
        self.rebound = dict(rebound or {})
        self.blobs: list[blob.Blob] = []
        self._objects: dict[bytes, Any] = {}
        self._encoded: dict[int, tuple[object, _core.Opaque]] = {}
        self._sizes: dict[bytes, int] = {}
        self._unwritten: dict[str, blob.Blob] | None = {}

    def encode(self, value: object, name: str = "config") -> object:
        if (scalar := _numpy_scalar(value)) is not None:
            return scalar
        if id(value) not in self._encoded:
            self._remember(value, self._store(pickled(value, name, stored=True)))
        return self._encoded[id(value)][1]

    def encode_if_possible(self, value: object) -> object:
        """For what only the driver needs, and only after a restore. The value may yet change."""
        try:
            return _core.Opaque(self._store(blob.Blob(value, stored=True)), _shown(value))
        except Exception:
            return _core.Opaque(b"x", _shown(value))

    def _remember(self, value: object, payload: bytes) -> None:
        self._objects.setdefault(payload, value)
        self._encoded[id(value)] = value, _core.Opaque(payload, _shown(value))

    def _store(self, data: blob.Blob) -> bytes:
        if self._unwritten is not None:
            self.blobs.append(data)
        if data.size <= _INLINE_BYTES:
            return b"p" + bytes(data.parts[0])
        import hashlib

        digest = hashlib.sha256()
        for part in data.parts:
            digest.update(part)
        name = digest.hexdigest()[:32]
        if self._unwritten is None:
            self._write(name, data)
        else:
            self._unwritten[name] = data
        payload = b"f" + name.encode()
        self._sizes[payload] = data.size
        return payload

    def start_writing(self) -> None:
        """Until this is called, nothing touches the folder: the run may still be refused."""
        unwritten, self._unwritten = self._unwritten, None
        self.blobs = []
        for name, data in (unwritten or {}).items():
            self._write(name, data)

    def _write(self, name: str, data: blob.Blob) -> None:
        path = os.path.join(self._directory, name)
        if os.path.exists(path):
            return
        try:
            os.makedirs(self._directory, exist_ok=True)
            with open(f"{path}.new", "wb") as file:
                data.write(file.fileno(), 0)
                os.fsync(file.fileno())
            os.rename(f"{path}.new", path)
        except OSError as error:
            with contextlib.suppress(OSError):
                os.remove(f"{path}.new")
            raise StorageError(
                f"Could not write {path}: {error.strerror}. Free some space there, or choose "
                "another storage_path."
            ) from None

    def _path(self, payload: bytes) -> str:
        return os.path.join(self._directory, os.path.basename(payload[1:].decode()))

    def decode(self, payload: bytes, shown: object) -> Any:
        payload = self.rebound.get(payload, payload)
        if payload in self._objects:
            return self._objects[payload]
        if payload.startswith(b"p"):
            return stored_pickles.loads(payload[1:])
        if not payload.startswith(b"f"):
            raise pickle.UnpicklingError(f"{shown} could not be pickled.")
        value = blob.load_file(self._path(payload))
        self._remember(value, payload)
        return value

    def decode_or_show(self, payload: bytes, shown: object) -> Any:
        """Results must open wherever they are read, with or without the user's modules."""
        try:
            return self.decode(payload, shown)
        except Exception:
            return Unavailable(shown) if isinstance(shown, str) else shown

    def why_unusable(self, payload: bytes, shown: object) -> str:
        """Ends a sentence about a stored object. It is empty if a trial can be given the object."""
        try:
            value = self.decode(payload, shown)
        except Exception as error:
            return f"cannot be loaded here ({error})"
        is_gone = isinstance(value, store.ObjectRef) and not store.is_alive(value)
        return "was put by a process that has ended" if is_gone else ""

    def decode_for_params(self, payload: bytes, shown: object) -> Any:
        payload = self.rebound.get(payload, payload)
        if payload.startswith(b"f"):
            if payload not in self._sizes:
                self._sizes[payload] = os.path.getsize(self._path(payload))
            if self._sizes[payload] > _COPIED_BYTES:
                return _FileReference(self._path(payload))
        return self.decode_or_show(payload, shown)
