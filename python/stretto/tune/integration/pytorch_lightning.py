"""Reports from Lightning. These work with both `lightning` and `pytorch_lightning`."""

import functools
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from stretto._api.training.lightning_packages import LightningSubclass
from stretto._api.training.lightning_reports import (
    after_other_callbacks,
    logged_metrics,
    report_from,
)

__all__ = ["TuneCallback", "TuneReportCallback", "TuneReportCheckpointCallback"]

_Metrics = str | Sequence[str] | Mapping[str, str] | None


class TuneCallback(LightningSubclass):
    """The base of a Lightning callback that calls its `_handle(trainer, pl_module)` at some hooks.

    Args:
        on: The Lightning hook at which to act, without its `on_`, or a list of such names.
    """

    _lightning_base = "Callback"

    def __init__(self, on: str | Sequence[str] = "validation_end") -> None:
        for hook in [on] if isinstance(on, str) else on:
            if not hasattr(self, f"on_{hook}"):
                raise ValueError(
                    f'Lightning has no hook on_{hook}. Try "validation_end" or "train_epoch_end".'
                )
            setattr(self, f"on_{hook}", functools.partial(self._on_hook, f"on_{hook}"))

    def _on_hook(self, hook: str, trainer: Any, *arguments: Any, **named: Any) -> None:
        handle = functools.partial(self._handle, trainer, trainer.lightning_module)
        after_other_callbacks(trainer, self._package, hook, handle)

    def _handle(self, trainer: Any, pl_module: Any) -> None:
        raise NotImplementedError(f"{type(self).__name__} must define _handle(trainer, pl_module).")


class TuneReportCheckpointCallback(TuneCallback):
    """A Lightning callback that reports the logged metrics of a trial, with a checkpoint.

    Pass it in the `callbacks` of a Lightning `Trainer`.

    Args:
        metrics: What to report: a name, a list of names, or a dict from the name to report to the
            name that is logged. By default all logged metrics are reported.
        filename: The name of Lightning's file in a checkpoint.
        save_checkpoints: Whether each report has a checkpoint.
        on: The Lightning hook at which to act, without its `on_`, or a list of such names.
    """

    def __init__(
        self,
        metrics: _Metrics = None,
        filename: str = "checkpoint",
        save_checkpoints: bool = True,
        on: str | Sequence[str] = "validation_end",
    ) -> None:
        names = [metrics] if isinstance(metrics, str) else metrics or []
        self._metrics = (
            dict(names) if isinstance(names, Mapping) else {name: name for name in names}
        )
        self._filename = filename if save_checkpoints else None
        super().__init__(on)

    def _handle(self, trainer: Any, pl_module: Any) -> None:
        if trainer.sanity_checking:
            return
        if (metrics := self._get_report_dict(trainer, pl_module)) is not None:
            report_from(trainer, metrics, self._filename)

    def _get_report_dict(self, trainer: Any, pl_module: Any) -> dict[str, Any] | None:
        """Libraries override it, to report metrics of their own."""
        metrics = logged = logged_metrics(trainer)
        if self._metrics:
            metrics = {ours: logged[name] for ours, name in self._metrics.items() if name in logged}
            for name in set(self._metrics.values()) - logged.keys():
                warnings.warn(
                    f"'{name}' has not been logged; only {list(logged)} have.", stacklevel=1
                )
        return metrics


class TuneReportCallback(TuneReportCheckpointCallback):
    """A Lightning callback that reports the logged metrics of a trial, with no checkpoint.

    Args:
        metrics: What to report: a name, a list of names, or a dict from the name to report to the
            name that is logged. By default all logged metrics are reported.
        on: The Lightning hook at which to act, without its `on_`, or a list of such names.
    """

    def __init__(
        self, metrics: _Metrics = None, on: str | Sequence[str] = "validation_end"
    ) -> None:
        super().__init__(metrics, save_checkpoints=False, on=on)
