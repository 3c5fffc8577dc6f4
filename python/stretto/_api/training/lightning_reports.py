import os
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


def _save_in_own_folder(trainer: Any, path: str) -> None:
    """A sharded strategy has all ranks write at rank 0's path, which other nodes may lack."""
    strategy = trainer.strategy
    broadcast = strategy.broadcast

    def unless_path(value: Any, *arguments: Any, **named: Any) -> Any:
        is_path = isinstance(value, str | os.PathLike) and os.fspath(value) == path
        return value if is_path else broadcast(value, *arguments, **named)

    strategy.broadcast = unless_path
    try:
        trainer.save_checkpoint(path, weights_only=False)
    finally:
        del strategy.broadcast


def report_from(trainer: Any, metrics: dict[str, Any], filename: str | None) -> None:
    """Every rank must call it, since saving is a collective."""
    trial = _session.running
    if filename is None or trial is None or trial.is_class:
        _session.report(metrics)
        return
    # Saved where it will stay, so that it is never copied.
    folder = trial.session.open_staging()
    if trial.launch.rank.node_count > 1:
        _save_in_own_folder(trainer, f"{folder}/{filename}")
    else:
        trainer.save_checkpoint(f"{folder}/{filename}", weights_only=False)
    trial.report(metrics, folder)
