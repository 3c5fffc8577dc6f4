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
_INERT_TYPES = frozenset(
    [
        types.FunctionType,
        types.BuiltinFunctionType,
        types.ModuleType,
        types.CodeType,
        types.CellType,
    ]
)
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


def _rebuild_view(
    data: Any, dtype: Any, shape: Any, order: Any, grad: bool, parameter: bool
) -> Any:
    """For a tensor that is small, and so is copied, or whose dimensions lie in another order."""
    import torch

    tensor = torch.frombuffer(data, dtype=dtype).reshape(shape).permute(order)
    if tensor.nbytes < _MAPPED_BYTES:
        tensor = tensor.clone()
    return torch.nn.Parameter(tensor, grad) if parameter else tensor.requires_grad_(grad)


def _set_attributes(tensor: Any, attributes: dict[str, Any]) -> None:
    vars(tensor).update(attributes)


def _reduce_tensor(tensor: Any, torch: Any, stored: bool) -> Any:
    """torch's own reducer puts the data inside the pickle, and is slow."""
    plain = tensor.device.type == "cpu" and tensor.layout == torch.strided and tensor.is_leaf
    if not plain or tensor.is_quantized or tensor.is_nested or "numpy" not in sys.modules:
        return NotImplemented
    is_simple = tensor.nbytes >= _MAPPED_BYTES and tensor.is_contiguous()
    if tensor.nbytes == 0 or (stored and (vars(tensor) or not is_simple)):
        return NotImplemented
    order = sorted(range(tensor.ndim), key=lambda at: 0 if is_simple else -tensor.stride(at))
    dense = tensor.detach().resolve_conj().resolve_neg().permute(order).contiguous()
    data = pickle.PickleBuffer(dense.as_strided([dense.numel()], [1]).view(torch.uint8).numpy())
    layout = [tuple(dense.shape)] + [[order.index(at) for at in sorted(order)]] * (not is_simple)
    details = (tensor.dtype, *layout, tensor.requires_grad, type(tensor) is torch.nn.Parameter)
    rebuild = _rebuild_tensor if is_simple else _rebuild_view
    return rebuild, (data, *details), vars(tensor) or None, None, None, _set_attributes


def _is_strided_array(value: Any) -> bool:
    """NumPy would put such an array inside the pickle."""
    is_array = type(value) is getattr(sys.modules.get("numpy"), "ndarray", None)
    return is_array and not value.flags.forc and not value.dtype.hasobject


def _default_generator(module: str) -> Any:
    return getattr(importlib.import_module(module), _DEFAULT_GENERATORS[module])


def _is_no_file(part: object) -> bool:
    return isinstance(part, str) and part == "<dynamic-code>"


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(
        self,
        file: io.BytesIO,
        on_buffer: Callable[[pickle.PickleBuffer], bool],
        stored: bool,
        on_cpu: bool,
    ) -> None:
        super().__init__(file, protocol=5, buffer_callback=on_buffer)
        self._stored, self._on_cpu = stored, on_cpu
        self.functions: list[types.FunctionType] = []
        self.modules: set[str] = set()
        self.imported: set[str] = set()
        self.is_inert = True
        self._generators = {
            id(getattr(sys.modules[module], name)): module
            for module, name in _DEFAULT_GENERATORS.items()
            if hasattr(sys.modules.get(module), name)
        }

    def reducer_override(self, value: Any) -> Any:
        if type(value) not in _INERT_TYPES and value is not types.CodeType:
            self.is_inert = False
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
        elif (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
            if self._on_cpu and value.device.type not in ("cpu", "meta"):
                raise ValueError(f"it is on {value.device}, and only the CPU's memory is shared")
            if type(value) in (torch.Tensor, torch.nn.Parameter):
                return _reduce_tensor(value, torch, self._stored)
        elif _is_strided_array(value):
            return value.copy().__reduce_ex__(5)
        reduced = reduce_definition(value, super().reducer_override)
        if reduced is NotImplemented and isinstance(value, types.FunctionType | type):
            self.imported.add(str(value.__module__))
            return stored_pickles.reduce_to_public_name(value) if self._stored else reduced
        return reduced


class Blob:
    """A pickled value, ready to be written. It refers to the value's arrays and copies none.

    One that is `stored` in a run outlives this release, so it names no private module. With
    `on_cpu`, a tensor on a GPU is refused.
    """

    def __init__(self, value: object, *, stored: bool = False, on_cpu: bool = False) -> None:
        buffers: list[memoryview] = []

        def keep_inside(buffer: pickle.PickleBuffer) -> bool:
            inside = buffer.raw().nbytes < _MAPPED_BYTES
            if not inside:
                buffers.append(buffer.raw())
            return inside

        file = io.BytesIO()
        pickler = _Pickler(file, keep_inside, stored, on_cpu)
        pickler.dump(value)
        # What a worker will need in order to load and run it.
        self.functions = pickler.functions
        self.modules = pickler.modules
        # Those of them that loading it imports.
        self.imported = pickler.imported
        # It has only functions, modules and built-in data, so loading it runs nothing but imports.
        self.is_inert = pickler.is_inert
        # Not getbuffer(): Python 3.13 prints an error if it collects the file before that view.
        self.parts = [memoryview(file.getvalue()), *buffers]
        self._sizes = [part.nbytes for part in self.parts]
        self.size = list(_offsets(self._sizes))[-1] + self._sizes[-1]

    def _pieces(self) -> list[tuple[int, memoryview]]:
        header = struct.pack(f"<{len(self._sizes) + 1}Q", len(self._sizes), *self._sizes)
        return [(0, memoryview(header)), *zip(_offsets(self._sizes), self.parts, strict=True)]

    def small_contents(self) -> bytes:
        """All of it, or nothing if it is large enough to be mapped."""
        contents = b""
        for offset, part in self._pieces() if self.size < _MAPPED_BYTES else ():
            contents = contents.ljust(offset, b"\0") + part
        return contents

    def write(self, fd: int, start: int) -> None:
        for offset, part in self._pieces():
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
        return _parse(memoryview(os.pread(fd, size, start)), loads)
    return _parse(_core.map_private(fd, start, size, keep_alive), loads)


def loads(contents: bytes) -> Any:
    return _parse(memoryview(contents), pickle.loads)


def load_locked(path: str) -> Any:
    """The file stays locked for as long as an array in the result maps it."""
    import fcntl

    with open(path, "rb") as file:
        fcntl.flock(file, fcntl.LOCK_SH)
        return load(file.fileno(), 0, os.fstat(file.fileno()).st_size, None)


def _parse(data: Any, loads: Callable[..., Any]) -> Any:
    (count,) = struct.unpack_from("<Q", data)
    sizes = list(struct.unpack_from(f"<{count}Q", data, 8))
    parts = [data[at : at + length] for at, length in zip(_offsets(sizes), sizes, strict=True)]
    return loads(parts[0], buffers=parts[1:])


def load_file(path: str) -> Any:
    with open(path, "rb") as file:
        return load(file.fileno(), 0, os.fstat(file.fileno()).st_size, None, stored_pickles.loads)
