"""A worker's torch devices, and moving batches there."""

import copy
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import torch

from stretto import _context, _session


def get_devices() -> list[torch.device]:
    """This worker's GPUs, or else the CPU."""
    trial = _session.running
    if (trial and not trial.launch.gpu_names) or not torch.cuda.is_available():
        return [torch.device("cpu")]
    if trial and (trial.launch.rank.world_size or _context.place()[1] == 1):
        return [torch.device("cuda", index) for index in trial.launch.own_devices()]
    return [torch.device("cuda", _context.get_context().get_local_rank())]


def get_device() -> torch.device:
    """The first of this worker's devices."""
    return get_devices()[0]


def map_tensors(change: Callable[[torch.Tensor], Any], value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return change(value)
    if isinstance(value, Mapping):
        changed: Any = copy.copy(value) if hasattr(value, "__setitem__") else {}
        for key, item in value.items():
            changed[key] = map_tensors(change, item)
        return changed
    if isinstance(value, list | tuple):
        items = [map_tensors(change, item) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    return value


def on_device(batches: Iterable[Any], device: torch.device) -> Iterator[Any]:
    if device.type == "cuda":
        return _one_ahead(batches, device)
    if device.type == "cpu":
        return iter(batches)
    return (map_tensors(lambda tensor: tensor.to(device), batch) for batch in batches)


def _one_ahead(batches: Iterable[Any], device: torch.device) -> Iterator[Any]:
    """Each batch is copied on a stream of its own, while the one before it is trained on."""
    copying = torch.cuda.Stream(device)

    def start(batch: Any) -> tuple[Any, Any, Any]:
        with torch.cuda.stream(copying):
            moved = map_tensors(lambda tensor: tensor.to(device, non_blocking=True), batch)
        return moved, copying.record_event(), batch

    def finish(moved: Any, copied: Any, source: Any) -> Any:
        # The source's pinned memory is reused as soon as it is dropped.
        copied.synchronize()
        training = torch.cuda.current_stream(device)
        map_tensors(lambda tensor: tensor.record_stream(training), moved)
        return moved

    under_way = None
    for batch in batches:
        previous, under_way = under_way, start(batch)
        if previous:
            yield finish(*previous)
    if under_way:
        yield finish(*under_way)
