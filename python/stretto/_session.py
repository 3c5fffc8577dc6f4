"""What a trial calls while it runs."""

import os
import warnings
from collections.abc import Mapping
from typing import Any

from stretto import _core
from stretto._checkpoint import Checkpoint
from stretto._objects.opaque import encode_metric
from stretto._resources import PlacementGroupFactory

# A function that has been stopped this often without ending is swallowing SystemExit.
_MOST_IGNORED_STOPS = 3


class TrialStopped(SystemExit):
    """Raised out of `report` when the trial is to end."""


class RunningTrial:
    def __init__(self, session: _core.Session, launch: _core.Launch, experiment: str) -> None:
        self.session = session
        self.launch = launch
        self.experiment = experiment
        self.is_class = False
        self._stops = 0

    def report(self, metrics: dict[str, Any], checkpoint: str = "") -> None:
        if self.session.report(metrics, encode_metric, checkpoint) is _core.Verdict.PROCEED:
            return
        self._stops += 1
        if self._stops > _MOST_IGNORED_STOPS:
            self.session.finish(None, may_reuse=False)
            _core.exit_worker()
        raise TrialStopped(0)


running: RunningTrial | None = None


def as_metrics(value: Any, source: str) -> dict[str, Any]:
    """A bare number counts as the metric "_metric"."""
    if type(value) is dict:
        return value
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, int | float) or isinstance(encode_metric(value), int | float):
        return {"_metric": value}
    raise TypeError(f"{source} a dict of metrics or a number, not {type(value).__name__}.")


def report(
    metrics: Mapping[str, Any] | float | None = None,
    checkpoint: Checkpoint | None = None,
    **named_metrics: Any,
) -> None:
    """Records one iteration's metrics, and a checkpoint if given, and returns once they are safe.

    If the trial is to stop, it raises SystemExit. Outside a trial it only warns.
    """
    if checkpoint is not None and not isinstance(checkpoint, Checkpoint):
        raise TypeError(
            f"checkpoint must be a Checkpoint, not {type(checkpoint).__name__}. Save into a "
            "folder, and pass Checkpoint.from_directory(folder)."
        )
    values = {} if metrics is None else as_metrics(metrics, "report() takes")
    if running is None:
        warnings.warn("report() was called outside a trial, so nothing is recorded.", stacklevel=2)
    elif running.is_class:
        raise RuntimeError("A Trainable class reports by returning a dict from step().")
    else:
        running.report({**values, **named_metrics}, checkpoint.path if checkpoint else "")


def get_checkpoint() -> Checkpoint | None:
    """The trial's newest checkpoint: None on a fresh start, and outside a trial."""
    path = running.session.newest_checkpoint() if running else ""
    return Checkpoint(path) if path else None


class TuneContext:
    """Facts about the running trial. Outside a trial, each is None."""

    def get_experiment_name(self) -> str | None:
        return running.experiment if running else None

    def get_trial_id(self) -> str | None:
        return running.launch.trial_id if running else None

    def get_trial_name(self) -> str | None:
        return running.launch.trial_name if running else None

    def get_trial_dir(self) -> str | None:
        """The trial's results folder."""
        if running is None:
            return None
        os.makedirs(running.launch.trial_path, exist_ok=True)
        return running.launch.trial_path

    def get_trial_resources(self) -> PlacementGroupFactory | None:
        return PlacementGroupFactory([running.launch.request.to_dict()]) if running else None


def get_context() -> TuneContext:
    return TuneContext()
