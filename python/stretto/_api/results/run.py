"""What the result classes share: a run's native view, and the means to decode its objects."""

import contextlib
import functools
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from stretto import _core
from stretto._api.checkpoint import Checkpoint
from stretto._api.results.plot import Plot, in_notebook
from stretto._shared import arguments as _arguments
from stretto._shared.dicts import flattened
from stretto._shared.objects import stored_pickles
from stretto._shared.objects.opaque import Codec
from stretto._shared.storage.location import Location
from stretto._shared.storage.paths import local_filesystem
from stretto.exceptions import TrialError

if TYPE_CHECKING:
    import pandas


@dataclass(frozen=True)
class Diagnosis:
    """A finding: a problem that Stretto has noticed in a run, such as a trial that hangs.

    Attributes:
        code: The kind of problem. The manual's list of findings has an entry for each.
        evidence: What was seen.
        fix: What to do about it.
        details: Longer evidence, such as a stack trace.
        trial_ids: The trials that it concerns. It is empty if it concerns the whole run.
        resolved: Whether it no longer holds, as when its failed trials have since succeeded.
    """

    code: str
    evidence: str
    fix: str
    details: str
    trial_ids: tuple[str, ...]
    resolved: bool = False

    def __str__(self) -> str:
        if self.resolved:
            return f"[{self.code}] Resolved. It said: {self.evidence}"
        return f"[{self.code}] {self.evidence} Fix: {self.fix}"


class Run:
    def __init__(self, view: _core.RunView, codec: Codec, location: Location) -> None:
        self.view = view
        self.location = location
        self.folder = view.folder
        self._number = view.run
        self.decode = codec.decode_or_show

    @classmethod
    def open(cls, location: Location, number: int = 0) -> "Run":
        folder = location.folder
        return cls(_core.RunView.open(folder, number or location.run), Codec(folder), location)

    # A pickled run is only its address, and is opened when something is first read from it.
    def __getstate__(self) -> dict[str, Any]:
        return {"folder": self.folder, "_number": self._number, "location": self.location}

    @property
    def filesystem(self) -> Any:
        kept_on = self.location.filesystem
        return local_filesystem() if kept_on is None else kept_on

    @functools.cached_property
    def view(self) -> _core.RunView:
        return _core.RunView.open(self.location.fetched().folder, self._number)

    @functools.cached_property
    def decode(self) -> Any:
        return Codec(self.folder).decode_or_show

    @property
    def path(self) -> str:
        """It opens and restores this run, also once its folder has a newer one."""
        return self.location.kept_at(self.folder if self.view.is_newest() else self.view.own_path)

    def indices(self) -> range:
        return range(self.view.trial_count())

    def plot(self, path: "str | os.PathLike[str] | None") -> Plot:
        plot = Plot(self.view.page())
        if path is not None or not in_notebook():
            plot.save(path or os.path.join(self.folder, "report.html"))
        if path is None and plot.path:
            print(f"The plots are in {plot.path}")
        return plot

    def diagnoses(self) -> list[Diagnosis]:
        found = [Diagnosis(**fields) for fields in self.view.findings()]
        # Not in the journal, since it stops being true when the run is restored.
        if (state := self.view.state()) in ("interrupted", "killed"):
            evidence = f"The run was {state} before its end, so these results are partial."
            found.append(Diagnosis("partial", evidence, f"Restore it from {self.path}.", "", ()))
        return found

    def objective(self, metric: str | None, mode: str | None) -> _core.Objective:
        """What was asked for, filled in from the run's own."""
        own = self.view.objective()
        mode = mode or own.mode
        metric = metric or own.metric or ("_metric" if own.mode else "")
        if not metric or not mode:
            raise ValueError(
                "The best needs a metric and a mode. Pass them here, as in "
                'metric="loss", mode="min", or set them in TuneConfig.'
            )
        return _arguments.objective(metric, mode)

    def last_result(self, index: int) -> dict[str, Any]:
        result = self.view.last_result(index, self.decode) or {}
        if result:
            result["experiment_tag"] = self.view.tag(index)
            result["done"] = result["done"] or self.view.info(index).status == "TERMINATED"
        return result

    def checkpoint(self, index: int, name: str | None) -> Checkpoint | None:
        path = self.view.info(index).path
        return self.checkpoint_at(os.path.join(path, name)) if name else None

    def newest_checkpoint(self, index: int) -> Checkpoint | None:
        return self.checkpoint(index, self.view.newest_checkpoint(index, not self.location.is_copy))

    def checkpoint_at(self, local: str) -> Checkpoint:
        """While a run goes on, its store may not have it yet."""
        if not self.location.is_copy or os.path.isdir(local):
            return Checkpoint(local)
        return Checkpoint(self.location.kept_at(local), self.location.filesystem)

    def best_checkpoint(self, index: int, objective: _core.Objective) -> Checkpoint | None:
        best = self.view.best_result(index, objective, True, self.decode)
        return self.checkpoint(index, best["checkpoint_dir_name"] if best else None)

    def error(self, index: int) -> BaseException | None:
        """The trial's own exception if it can be rebuilt, with its traceback as the cause."""
        info = self.view.info(index)
        if info.status != "ERROR" or info.failure is None:
            return None
        described = TrialError(info.failure.details)
        with contextlib.suppress(Exception):
            error = stored_pickles.loads(info.failure.payload)
            if isinstance(error, Exception):
                error.__cause__ = described
                return error
        return described

    def history(self, index: int) -> "pandas.DataFrame":
        return dataframe(self.view.results(index, False, self.decode))

    def summary(self, objective: _core.Objective | None) -> "pandas.DataFrame":
        """One row for each trial: its last result, or its best by `objective`."""
        rows = []
        for index in self.indices():
            best = objective and self.view.best_result(index, objective, False, self.decode)
            row = best or self.last_result(index)
            info = self.view.info(index)
            row = row or {"trial_id": info.id, "config": self.view.config(index, self.decode)}
            rows.append({**row, "logdir": info.id, "outcome": row.get("outcome", info.outcome)})
        return dataframe(rows)


class RunResults:
    """What a `ResultGrid` and an `ExperimentAnalysis` both offer."""

    _run: Run

    @property
    def experiment_path(self) -> str:
        """The path that opens and restores this run."""
        return self._run.path

    @property
    def is_partial(self) -> bool:
        """Whether the run was cut short, or is still going."""
        return self._run.view.state() != "finished"

    @property
    def diagnoses(self) -> list[Diagnosis]:
        """The problems that were found in the run. A healthy one has none."""
        return self._run.diagnoses()

    def plot(self, path: "str | os.PathLike[str] | None" = None) -> Plot:
        """Returns the run's dashboard, which a notebook shows.

        Args:
            path: An HTML file to write it to. Outside a notebook, the default is `report.html` in
                the run's folder.
        """
        return self._run.plot(path)

    def _repr_html_(self) -> str:
        return self._run.view.html()


def dataframe(rows: Iterable[Mapping[str, Any]]) -> "pandas.DataFrame":
    try:
        import pandas
    except ImportError:
        raise ImportError("Dataframes need pandas. Run: pip install pandas") from None
    return pandas.DataFrame([dict(flattened(row)) for row in rows])
