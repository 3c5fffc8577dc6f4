from typing import Any

from stretto import _session


def logged_metrics(trainer: Any) -> dict[str, Any]:
    return {name: value.item() for name, value in trainer.callback_metrics.items()}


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
