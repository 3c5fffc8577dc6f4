"""The base of the schedulers."""

from typing import Any

from stretto import _core
from stretto._objects.opaque import encode_option

__all__ = ["FIFOScheduler", "TrialScheduler"]


class TrialScheduler:
    """Names a native scheduler and holds its options. It keeps no state, so runs can share it."""

    _spec: _core.Spec | None = None

    def _describe(self, name: str, **options: Any) -> None:
        self._spec = _core.Spec(name, options, encode_option)
        _core.check_scheduler(self._spec)

    @property
    def metric(self) -> str | None:
        return self._spec.options.get("metric") if self._spec else None


class FIFOScheduler(TrialScheduler):
    """Lets every trial run to its end."""

    def __init__(self) -> None:
        self._describe("fifo")
