import sys
from collections.abc import Callable
from typing import Any

from stretto._api import session as _session


def logged_metrics(trainer: Any) -> dict[str, Any]:
    return {name: value.item() for name, value in trainer.callback_metrics.items()}


def after_other_callbacks(
    trainer: Any, package: str, hook: str, action: Callable[[], None]
) -> None:
    """From within a hook, runs `action` once EarlyStopping and the like have seen it too.

    Otherwise a checkpoint would hold their state of the epoch before. Lightning calls the callbacks
    of its Checkpoint class last, but refuses a Trainer that has one and no checkpointing.
    """

    def run_once(self: Any, *arguments: Any, **named: Any) -> None:
        trainer.callbacks.remove(self)
        action()

    base = sys.modules[package].callbacks.Checkpoint
    trainer.callbacks.append(type("StrettoReport", (base,), {hook: run_once})())


def report_from(trainer: Any, metrics: dict[str, Any], filename: str | None) -> None:
    """Every rank must call it, since saving is a collective."""
    trial = _session.running
    if filename is None or trial is None or trial.is_class:
        _session.report(metrics)
        return
    # Saved where it will stay, so that it is never copied.
    folder = trial.session.open_staging()
    trainer.save_checkpoint(f"{folder}/{filename}", weights_only=False)
    trial.report(metrics, folder)
