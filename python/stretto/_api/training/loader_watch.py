"""Measures a DataLoader of the user's, and fingerprints its rows unless it is known to be split."""

from typing import Any

import torch

from stretto import _core
from stretto._api import context as _context
from stretto._api import session as _session
from stretto._api.training.devices import tensors_in

_VALUES_OF_A_ROW = 16
_MOST_BATCHES = 5000


def is_split(loader: Any) -> bool:
    batches = getattr(loader, "batch_sampler", None)
    samplers = (getattr(loader, "sampler", None), batches, getattr(batches, "sampler", None))
    return any(isinstance(sampler, torch.utils.data.DistributedSampler) for sampler in samplers)


def _tensors_in(batch: Any) -> list[torch.Tensor]:
    return [it for it in tensors_in(batch) if it.layout == torch.strided and it.dim() > 0]


def _fingerprint(tensors: list[torch.Tensor]) -> int:
    total = 0
    for tensor in tensors:
        if tensor.numel() and not tensor.is_complex():
            rows = tensor.detach().reshape(len(tensor), -1)
            sample = rows[:, :: max(rows.shape[1] // _VALUES_OF_A_ROW, 1)]
            total += _core.fingerprint_rows(sample.to("cpu", torch.float64).contiguous())
    return total


class LoaderWatch:
    """Ranks have read the same rows if their first batches agree, or their whole first epochs."""

    def __init__(self, loader: Any) -> None:
        self._split = is_split(loader)
        self._source = f"a {type(loader).__name__.strip('_')}"
        if hasattr(loader, "dataset"):
            self._source = f"a DataLoader over {type(loader.dataset).__name__}"
        self._batches_left = 0 if self._split or _context.place()[1] == 1 else _MOST_BATCHES
        self._sum = 0

    def on_batch(self, batch: Any, waited: float) -> None:
        if _session.running is None:
            return
        meter, tensors = _session.running.meter(), _tensors_in(batch)
        meter.waited += waited
        meter.rows += len(tensors[0]) if tensors else 1
        if self._split:
            meter.stats.read_a_shard = True
        elif self._batches_left:
            self._sum += _fingerprint(tensors)
            if self._batches_left == _MOST_BATCHES:
                self._publish()
            self._batches_left -= 1

    def on_epoch_end(self) -> None:
        if self._batches_left:
            self._publish()
        self._batches_left = 0

    def _publish(self) -> None:
        if self._sum and _session.running:
            _session.running.meter().read_unsplit(self._sum % 2**64, self._source, is_loader=True)
