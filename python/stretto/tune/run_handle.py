"""Steers a run from outside its driver."""

import datetime
import math
import os
from collections.abc import Mapping, Sequence
from typing import Any

from stretto import _core
from stretto._api import settings as _settings
from stretto._api.results.result import Result
from stretto._api.results.trial import Trial
from stretto._shared import arguments as _arguments
from stretto._shared.objects.opaque import Codec
from stretto._shared.storage.location import Location
from stretto.tune._driver.find_domains import undrawn_in
from stretto.tune._driver.space import named_domains
from stretto.tune.result_grid import ResultGrid

__all__ = ["RunHandle"]

TrialName = int | str | Result | Trial


def _name_of(trial: TrialName) -> str:
    if isinstance(trial, Result):
        return str(trial._index)
    return trial.trial_id if isinstance(trial, Trial) else str(trial)


class RunHandle:
    """Changes the run in `path`, from any process or machine that sees that folder.

    A call returns once the run has recorded it. If no driver is running, it returns at once, and
    the change applies at the next restore. What cannot be done raises a ValueError, and changes
    nothing. A trial is named by its number, its id, its `Result`, or "best".

        run = tune.RunHandle("~/ray_results/sweep")
        run.stop(7)
        run.add({"lr": 0.01})
        run.set(domains={"lr": tune.loguniform(1e-5, 1)}, max_concurrent_trials=2)
    """

    def __init__(self, path: "str | os.PathLike[str]") -> None:
        self._location = Location.of(path, "path")
        if self._location.filesystem is not None:
            raise ValueError(
                f"{self._location.address} is in an object store, where a run takes no "
                "instructions. Stop it, and pass the changes to Tuner.restore."
            )
        self._native = _core.RunHandle(self._location.run_path)

    def stop(self, *trials: TrialName) -> None:
        """Ends these trials at once, with no retry. Their results and checkpoints stay."""
        self._native.order(_core.Order.STOP, list(map(_name_of, trials)))

    def pause(self, *trials: TrialName) -> None:
        """Holds these trials back. A running one pauses at its next report that loses no work."""
        self._native.order(_core.Order.HOLD, list(map(_name_of, trials)))

    def continue_(self, *trials: TrialName) -> None:
        """Runs these trials to their end, past the scheduler, even if it has stopped them."""
        self._native.order(_core.Order.RUN_ON, list(map(_name_of, trials)))

    def add(
        self, config: Mapping[str, Any] | None = None, *, from_trial: TrialName | None = None
    ) -> str | None:
        """Runs one more trial next, and returns its id if that exists by then.

        The searcher chooses what `config` leaves out. With `from_trial`, the rest is as in that
        trial, and the new one goes on from its newest checkpoint.
        """
        _arguments.instance("config", config, Mapping, "a dict of values")
        if undrawn_in(config):
            raise TypeError("add() takes values. To change a domain, use set(domains=...).")
        source = None if from_trial is None else _name_of(from_trial)
        return self._native.add(dict(config or {}), self._codec().encode, source).trial

    @_arguments.spell_checked
    def set(
        self,
        *,
        domains: Mapping[str, Any] | None = None,
        num_samples: int | None = None,
        max_concurrent_trials: int | None = None,
        time_budget_s: float | datetime.timedelta | None = None,
        gpus: Sequence[int | str] | str | None = None,
    ) -> None:
        """Changes what is given. The searcher keeps what it has learned.

        `domains` are new ones for some parameters. `num_samples` and `time_budget_s` are totals for
        the whole run, and -1 lifts any limit. `gpus` are those that the run may use, or "all".
        """
        given = {
            "num_samples": num_samples,
            "max_concurrent_trials": max_concurrent_trials,
            "time_budget_s": time_budget_s,
        }
        settings = {
            name: -1 if value in (-1, math.inf) else _settings.plain(_settings.STORED[name], value)
            for name, value in given.items()
            if value is not None
        }
        names = gpus.split(",") if isinstance(gpus, str) else gpus
        self._native.set(
            settings,
            named_domains(domains or {}, self._codec()),
            None if names is None else [str(name).strip() for name in names],
        )

    def stop_run(self) -> None:
        """Stops the whole run cleanly, and waits for that. It can be restored."""
        self._native.stop_run()

    def results(self) -> ResultGrid:
        """The results so far."""
        return ResultGrid.from_path(self._location.run_path)

    def _codec(self) -> Codec:
        codec = Codec(self._location.folder)
        codec.start_writing()
        return codec
