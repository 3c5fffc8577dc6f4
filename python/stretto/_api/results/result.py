"""The outcome of one trial."""

import functools
import os
from typing import TYPE_CHECKING, Any, NamedTuple

from stretto import _core
from stretto._api.checkpoint import Checkpoint
from stretto._api.results.plot import Plot
from stretto._api.results.run import Diagnosis, Run
from stretto._shared.storage.location import Location

if TYPE_CHECKING:
    from pathlib import Path

    import pandas


class RankTime(NamedTuple):
    seconds: float
    waited_for_data: float
    rows: int


class Resize(NamedTuple):
    before: dict[str, float]
    after: dict[str, float]
    reason: str


class Result:
    """What one trial has produced. A `ResultGrid` holds one for each trial.

    Attributes:
        config: The trial's hyperparameters.
        metrics: Its last report, with values that Stretto adds, such as `training_iteration`.
        checkpoint: Its newest checkpoint, or `None`.
        error: The exception that made it fail, or `None`.
        path: Its folder, on `filesystem`.
        trial_id: Its id.
        status: `"PENDING"`, `"RUNNING"`, `"PAUSED"`, `"TERMINATED"` or `"ERROR"`.
        failure: The kind of failure, such as `"timeout"`, or `None` if it has not failed.
        waiting_reason: What it waits for and who holds that, or `None` if it does not wait.
    """

    def __init__(self, run: Run, index: int) -> None:
        self._run = run
        self._index = index
        info = run.view.info(index)
        self.path: str = run.location.kept_at(info.path)
        self.trial_id: str = info.id
        self.status: str = info.status
        self.outcome = info.outcome
        self.failure: str | None = None
        if info.status == "ERROR" and info.failure is not None:
            self.failure = info.failure.kind
        self.waiting_reason: str | None = run.view.waiting_reason(index) or None
        self.metrics: dict[str, Any] = run.last_result(index)
        self.config: dict[str, Any] = run.view.config(index, run.decode)
        self.checkpoint: Checkpoint | None = run.newest_checkpoint(index)
        self.error: BaseException | None = run.error(index)

    # Only a Result that a run of format 1 holds has to ask.
    @functools.cached_property
    def outcome(self) -> str:
        """How the trial ended: "completed", "pruned", "interrupted", "failed" or "unfinished".

        A pruned trial is one that the scheduler stopped early.
        """
        return self._run.view.info(self._index).outcome

    @classmethod
    def from_path(cls, path: "str | os.PathLike[str]", storage_filesystem: Any = None) -> "Result":
        """Reads a trial's result from its folder.

        Args:
            path: The trial's folder, which must still lie in its run's folder.
            storage_filesystem: A `pyarrow.fs.FileSystem` that the path lies on. A local path or a
                URI such as `s3://bucket/runs` needs none.
        """
        own = location = Location.of(path, "path", storage_filesystem).fetched()
        if own.run and (run := Run.open(own)).view.trial_count() == 1:
            return cls(run, 0)
        # The folder of a trainer's first run is its experiment's.
        if not _core.newest_run(own.folder):
            location = own.child("..").fetched()
        for number in range(_core.newest_run(location.folder), 0, -1):
            run = Run.open(location, number)
            for index in run.indices():
                if run.view.info(index).path == own.folder:
                    return cls(run, index)
        raise ValueError(
            f"{own.address} is not a trial's folder in an experiment. For a whole experiment, use "
            "ResultGrid.from_path."
        )

    @property
    def log_dir(self) -> "Path":
        """An older name for `path`, as a `pathlib.Path`."""
        from pathlib import Path

        return Path(self.path)

    @property
    def filesystem(self) -> Any:
        """The pyarrow file system that `path` is on."""
        return self._run.filesystem

    @functools.cached_property
    def metrics_dataframe(self) -> "pandas.DataFrame":
        """A pandas DataFrame with a row for each of the trial's reports."""
        return self._run.history(self._index)

    @functools.cached_property
    def best_checkpoints(self) -> list[tuple[Checkpoint, dict[str, Any]]]:
        """The kept checkpoints, each with its metrics. The best, or the newest, is last."""
        run = self._run
        folder = run.view.info(self._index).path
        return [
            (run.checkpoint_at(os.path.join(folder, result["checkpoint_dir_name"])), result)
            for result in run.view.results(self._index, True, run.decode)
        ]

    @property
    def rank_times(self) -> list[RankTime]:
        """For each worker, its `seconds`, the seconds it `waited_for_data`, and its `rows`."""
        return [RankTime(*time) for time in self._run.view.rank_times(self._index)]

    @property
    def resizes(self) -> list[Resize]:
        """Each change of the trial's resources, oldest first: `before`, `after` and `reason`."""
        changes = self._run.view.resizes(self._index)
        return [Resize(before.to_dict(), after.to_dict(), why) for before, after, why in changes]

    @property
    def diagnoses(self) -> list[Diagnosis]:
        """The problems that were found in this trial, or in its whole run."""
        findings = self._run.diagnoses()
        return [
            found for found in findings if self.trial_id in (found.trial_ids or [self.trial_id])
        ]

    def get_best_checkpoint(self, metric: str | None = None, mode: str | None = None) -> Checkpoint:
        """Returns the kept checkpoint of this trial whose report had the best value.

        Args:
            metric: The name of the reported value to rank by. By default it is the run's.
            mode: `"min"` or `"max"`, for whether less or more is better. By default it is the
                run's.

        Raises:
            RuntimeError: No checkpoint was reported with that metric.
        """
        objective = self._run.objective(metric, mode)
        if best := self._run.best_checkpoint(self._index, objective):
            return best
        raise RuntimeError(
            f"No checkpoint of {self.trial_id} was reported with '{objective.metric}'. Pass both "
            "in one call: tune.report(metrics, checkpoint=...)."
        )

    def plot(self, path: "str | os.PathLike[str] | None" = None) -> Plot:
        """Returns the run's dashboard, which a notebook shows.

        Args:
            path: An HTML file to write it to. Outside a notebook, the default is `report.html` in
                the run's folder.
        """
        return self._run.plot(path)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Result) and self.path == other.path

    def __hash__(self) -> int:
        return hash(self.path)

    def __repr__(self) -> str:
        reported = {k: v for k, v in self.metrics.items() if k not in _core.ADDED_KEYS}
        lines = [f"error={self.error!r:.200}"] if self.error else []
        if not self.error and vars(self).get("outcome", "completed") != "completed":
            lines.append(f"outcome={self.outcome!r}")
        lines += [f"config={self.config!r:.500}", f"metrics={reported!r}"]
        lines += [f"path={self.path!r}", f"checkpoint={self.checkpoint!r}"]
        return "Result(\n  " + ",\n  ".join(lines) + "\n)"
