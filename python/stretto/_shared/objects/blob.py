"""A pickle with its arrays stored beside it, so that loading it maps them and copies nothing.

A blob is the number of parts, each part's size (all as 8 bytes, little-endian), and then the
parts, each at a multiple of 64 bytes. The first part is the pickle, and the rest are its buffers.
"""

import importlib
import io
import os
import pickle
import struct
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

import cloudpickle

from stretto import _core
from stretto._shared.objects import stored_pickles
from stretto._shared.objects.script import reduce_definition

_ALIGNMENT = 64
# Below this, copying is cheaper than mapping.
_MAPPED_BYTES = 1 << 16
# `from random import shuffle` gives a method of one. A copy would draw the same in every trial.
_DEFAULT_GENERATORS = {
    "random": "_inst",
    "numpy.random.mtrand": "_rand",
    "torch": "default_generator",
}


def _rebuild_tensor(data: Any, dtype: Any, shape: Any, grad: bool, parameter: bool) -> Any:
    import torch

    tensor = torch.frombuffer(data, dtype=dtype).reshape(shape)
    return torch.nn.Parameter(tensor, grad) if parameter else tensor.requires_grad_(grad)


def _reduce_tensor(tensor: Any, torch: Any) -> Any:
    """torch's own reducer puts the data inside the pickle."""
    plain = tensor.device.type == "cpu" and tensor.layout == torch.strided and tensor.is_leaf
    if not plain or tensor.is_quantized or tensor.is_nested or vars(tensor):
        return NotImplemented
    if tensor.nbytes < _MAPPED_BYTES or not tensor.is_contiguous() or "numpy" not in sys.modules:
        return NotImplemented
    data = tensor.detach().resolve_conj().resolve_neg().reshape(-1).view(torch.uint8).numpy()
    parameter = type(tensor) is torch.nn.Parameter
    details = (tensor.dtype, tuple(tensor.shape), tensor.requires_grad, parameter)
    return _rebuild_tensor, (pickle.PickleBuffer(data), *details)


def _default_generator(module: str) -> Any:
    return getattr(importlib.import_module(module), _DEFAULT_GENERATORS[module])


def _is_no_file(part: object) -> bool:
    return isinstance(part, str) and part == "<dynamic-code>"


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(
        self, file: io.BytesIO, on_buffer: Callable[[pickle.PickleBuffer], bool], stored: bool
    ) -> None:
        super().__init__(file, protocol=5, buffer_callback=on_buffer)
        self._stored = stored
        self.functions: list[types.FunctionType] = []
        self.modules: set[str] = set()
        self.imported: set[str] = set()
        self._generators = {
            id(getattr(sys.modules[module], name)): module
            for module, name in _DEFAULT_GENERATORS.items()
            if hasattr(sys.modules.get(module), name)
        }

    def reducer_override(self, value: Any) -> Any:
        if module := self._generators.get(id(value)):
            self.modules.add(module)
            return _default_generator, (module,)
        if isinstance(value, types.CodeType):
            # cloudpickle drops the file's name, without which a traceback shows no source.
            build, parts = self.dispatch_table[types.CodeType](value)
            return build, tuple(value.co_filename if _is_no_file(p) else p for p in parts)
        if isinstance(value, types.ModuleType):
            self.modules.add(value.__name__)
            self.imported.add(value.__name__)
        elif isinstance(value, types.FunctionType | type):
            self.modules.add(str(value.__module__))
            if isinstance(value, types.FunctionType):
                self.functions.append(value)
        elif (torch := sys.modules.get("torch")) and type(value) in (
            torch.Tensor,
            torch.nn.Parameter,
        ):
            return _reduce_tensor(value, torch)
        reduced = reduce_definition(value, super().reducer_override)
        if reduced is NotImplemented and isinstance(value, types.FunctionType | type):
            self.imported.add(str(value.__module__))
            return stored_pickles.reduce_to_public_name(value) if self._stored else reduced
        return reduced


class Blob:
    """A pickled value, ready to be written. It refers to the value's arrays and copies none.

    One that is `stored` in a run outlives this release, so it names no private module.
    """

    def __init__(self, value: object, *, stored: bool = False) -> None:
        buffers: list[memoryview] = []

        def keep_inside(buffer: pickle.PickleBuffer) -> bool:
            inside = buffer.raw().nbytes < _MAPPED_BYTES
            if not inside:
                buffers.append(buffer.raw())
            return inside

        file = io.BytesIO()
        pickler = _Pickler(file, keep_inside, stored)
        pickler.dump(value)
        # What a worker will need in order to load and run it.
        self.functions = pickler.functions
        self.modules = pickler.modules
        # Those of them that loading it imports.
        self.imported = pickler.imported
        self.parts = [file.getbuffer(), *buffers]
        self._sizes = [part.nbytes for part in self.parts]
        self.size = list(_offsets(self._sizes))[-1] + self._sizes[-1]

    def write(self, fd: int, start: int) -> None:
        header = struct.pack(f"<{len(self._sizes) + 1}Q", len(self._sizes), *self._sizes)
        pieces = [(0, memoryview(header)), *zip(_offsets(self._sizes), self.parts, strict=True)]
        for offset, part in pieces:
            written = 0
            while written < part.nbytes:
                written += os.pwrite(fd, part[written:], start + offset + written)


def _offsets(sizes: list[int]) -> Iterator[int]:
    end = 8 * (len(sizes) + 1)
    for size in sizes:
        start = -(-end // _ALIGNMENT) * _ALIGNMENT
        yield start
        end = start + size


def load(
    fd: int, start: int, size: int, keep_alive: object, loads: Callable[..., Any] = pickle.loads
) -> Any:
    """Arrays in the result are copy-on-write views of the file, and hold on to `keep_alive`."""
    if size < _MAPPED_BYTES:
        data = memoryview(os.pread(fd, size, start))
    else:
        data = _core.map_private(fd, start, size, keep_alive)
    (count,) = struct.unpack_from("<Q", data)
    sizes = list(struct.unpack_from(f"<{count}Q", data, 8))
    parts = [data[at : at + length] for at, length in zip(_offsets(sizes), sizes, strict=True)]
    return loads(parts[0], buffers=parts[1:])


def load_file(path: str) -> Any:
    with open(path, "rb") as file:
        return load(file.fileno(), 0, os.fstat(file.fileno()).st_size, None, stored_pickles.loads)
