"""A worker's torch devices, and moving batches there."""

import copy
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import torch
from torch.nn.utils.rnn import PackedSequence

from stretto._api import context as _context
from stretto._api import session as _session


def get_devices() -> list[torch.device]:
    """Returns this worker's GPUs as torch devices, or else a list with the CPU."""
    trial = _session.running
    if (trial and not trial.launch.gpu_names) or not torch.cuda.is_available():
        return [torch.device("cpu")]
    if trial and (trial.launch.rank.world_size or _context.place()[1] == 1):
        return [torch.device("cuda", index) for index in trial.launch.own_devices()]
    return [torch.device("cuda", _context.get_context().get_local_rank())]


def get_device() -> torch.device:
    """Returns the torch device that this worker should use: its first GPU, or else the CPU."""
    return get_devices()[0]


def tensors_in(value: Any) -> Iterator[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from tensors_in(item)


def _moved(value: Any, device: torch.device) -> Any:
    # A PackedSequence keeps one of its tensors on the CPU.
    if isinstance(value, torch.Tensor | PackedSequence):
        return value.to(device, non_blocking=device.type == "cuda")
    if isinstance(value, Mapping):
        changed: Any = copy.copy(value) if hasattr(value, "__setitem__") else {}
        for key, item in value.items():
            changed[key] = _moved(item, device)
        return changed
    if isinstance(value, list | tuple):
        items = [_moved(item, device) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    return value


def on_device(batches: Iterable[Any], device: torch.device) -> Iterator[Any]:
    if device.type == "cuda":
        return _one_ahead(batches, device)
    if device.type == "cpu":
        return iter(batches)
    return (_moved(batch, device) for batch in batches)


def _one_ahead(batches: Iterable[Any], device: torch.device) -> Iterator[Any]:
    """Each batch is copied on a stream of its own, while the one before it is trained on."""
    copying = torch.cuda.Stream(device)

    def start(batch: Any) -> tuple[Any, Any, Any]:
        with torch.cuda.stream(copying):
            moved = _moved(batch, device)
        return moved, copying.record_event(), batch

    def finish(moved: Any, copied: Any, source: Any) -> Any:
        # The source's pinned memory is reused as soon as it is dropped.
        copied.synchronize()
        training = torch.cuda.current_stream(device)
        for tensor in tensors_in(moved):
            if tensor.is_cuda:
                tensor.record_stream(training)
        return moved

    under_way = None
    for batch in batches:
        previous, under_way = under_way, start(batch)
        if previous:
            yield finish(*previous)
    if under_way:
        yield finish(*under_way)
