"""What a trial calls while it runs."""

import shutil
import sys
import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from stretto import _core
from stretto._api.checkpoint import Checkpoint
from stretto._api.meter import Meter
from stretto._shared.job import Job
from stretto._shared.objects.opaque import encode_metric

if TYPE_CHECKING:
    from stretto._worker.resumed_draws import ResumedDraws
    from stretto._worker.seeds import Seeds
    from stretto._worker.shutdown import Shutdown

# A function that has been stopped this often without ending is swallowing SystemExit.
_MOST_IGNORED_STOPS = 3


class TrialStopped(SystemExit):
    """Raised out of `report` when the trial is to end."""


class RunningTrial:
    def __init__(
        self,
        session: _core.Session,
        launch: _core.Launch,
        job: Job,
        shutdown: "Shutdown | None",
        seeds: "Seeds",
    ) -> None:
        self.session = session
        self.launch = launch
        self.job = job
        self.seeds = seeds
        self.is_class = False
        # It is None in a replay, whose process is the user's and is never ended.
        self._shutdown = shutdown
        self._stops = 0
        # Set while a resumed trial draws the random numbers of its set-up again.
        self.draws: ResumedDraws | None = None
        self._meter: Meter | None = None
        self._suspended_before = 0.0
        # How many trainers it has fitted.
        self.trainers = 0
        # For a trainer's worker.
        self.shards: dict[str, Any] = {}
        self.metadata: dict[str, Any] = {}
        # Stands in for the newest checkpoint while that is none, or one of the outdated.
        self.start_from = job.start_from
        self.outdated: frozenset[str] = frozenset()
        # A folder from tune.checkpoint_dir, which the next report takes.
        self.unreported = ""
        self.last_metrics: dict[str, Any] = {}

    def meter(self) -> Meter:
        """Started at first use, since most trials have no need of it."""
        if self._meter is None:
            self._suspended_before = self.session.suspended_seconds()
            self._meter = Meter(self.session.send_stats, self.launch.rank.index)
        return self._meter

    def stop_meter(self) -> None:
        if self._meter:
            self._meter.stop()

    def report(self, metrics: dict[str, Any], checkpoint: str = "") -> None:
        if self.draws:
            # A trial that has not asked for its checkpoint starts over, with the same numbers.
            (self.draws.move_on if self.session.sequence() else self.draws.stop_watching)()
            self.draws = None
        if self._meter:
            self._meter.beat()
        self.last_metrics = metrics
        unreported, self.unreported = self.unreported, ""
        verdict = self.session.report(metrics, encode_metric, checkpoint or unreported)
        if self._meter:
            self._meter.suspended_seconds = (
                self.session.suspended_seconds() - self._suspended_before
            )
        if unreported:
            shutil.rmtree(unreported)
        if verdict is _core.Verdict.PROCEED:
            return
        self._stops += 1
        if self._shutdown and self._stops > _MOST_IGNORED_STOPS:
            self.session.finish(None, may_reuse=False)
            self._shutdown.finish()
            _core.exit_worker()
        raise TrialStopped(0)


class _WatchedCheckpoint(Checkpoint):
    """A trial that never asks for the path cannot have gone on from what lies there."""

    def __init__(self, path: str, session: _core.Session) -> None:
        self._path, self._session = path, session
        session.note_checkpoint_read(False)

    @property
    def path(self) -> str:  # type: ignore[override]
        self._session.note_checkpoint_read(True)
        return self._path

    def __reduce__(self) -> tuple[Any, ...]:
        return Checkpoint, (self.path,)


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
    """Records a trial's metrics for one iteration, such as an epoch.

    It returns once they are stored, so they survive a crash. If the scheduler pauses the trial, it
    returns when the trial may go on. Outside a trial it only warns.

    Args:
        metrics: A dict of values by name, such as `{"loss": 0.3}`. A bare number is recorded under
            the name `_metric`.
        checkpoint: The state that belongs to these metrics. Its files are copied into the trial's
            folder.
        **named_metrics: Further metrics, as in `report(loss=0.3)`.

    Raises:
        SystemExit: The trial is to stop. Let it pass, so that your `finally` blocks run.

    Examples:
        ```python
        from stretto import tune

        def train(config):
            for epoch in range(1, 4):
                tune.report({"loss": 1 / epoch, "epoch": epoch})

        print(tune.Tuner(train).fit()[0].metrics["loss"])
        ```
    """
    if checkpoint is not None and not isinstance(checkpoint, Checkpoint):
        raise TypeError(
            f"checkpoint must be a Checkpoint, not {type(checkpoint).__name__}. Save into a "
            "folder, and pass Checkpoint.from_directory(folder)."
        )
    values = named_metrics
    if metrics is not None:
        values = (
            metrics if type(metrics) is dict else as_metrics(metrics, "report() takes")
        ) | values
    if running is None:
        warnings.warn("report() was called outside a trial, so nothing is recorded.", stacklevel=2)
    elif running.is_class:
        raise RuntimeError("A Trainable class reports by returning a dict from step().")
    elif checkpoint and checkpoint._filesystem is not None:
        with checkpoint.as_directory() as folder:
            running.report(values, folder)
    else:
        running.report(values, checkpoint.path if checkpoint else "")


def get_checkpoint() -> Checkpoint | None:
    """Returns the checkpoint that a trial should go on from, or `None` on a fresh start.

    Call it at the start of your function. A trial that is retried, restored or resumed after a
    pause then loses only the work since its newest checkpoint.

    Examples:
        ```python
        import tempfile
        from pathlib import Path

        from stretto import tune

        def train(config):
            done = 0
            if checkpoint := tune.get_checkpoint():
                with checkpoint.as_directory() as folder:
                    done = int(Path(folder, "epoch.txt").read_text())
            for epoch in range(done + 1, 4):
                with tempfile.TemporaryDirectory() as folder:
                    Path(folder, "epoch.txt").write_text(str(epoch))
                    tune.report({"loss": 1 / epoch}, checkpoint=tune.Checkpoint(folder))

        tune.Tuner(train).fit()
        ```
    """
    if running is None:
        return None
    path = running.session.newest_checkpoint()
    if running.draws:
        running.draws.on_checkpoint(sys._getframe(1))
    if not path or path in running.outdated:
        return running.start_from
    return _WatchedCheckpoint(path, running.session)
