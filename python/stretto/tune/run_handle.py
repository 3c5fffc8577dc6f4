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
    """Changes a run while it goes, from any process or machine that sees its folder.

    A call returns once the run has recorded it. If the run is not going, the call returns at once,
    and the change applies when the run is restored. What cannot be done raises a `ValueError`, and
    changes nothing.

    Args:
        path: The run's folder. It cannot be in an object store.

    Examples:
        ```python
        from stretto import tune

        def train(config):
            return {"loss": (config["lr"] - 0.01) ** 2}

        path = tune.Tuner(train, param_space={"lr": tune.uniform(0.1, 1)}).fit().experiment_path

        run = tune.RunHandle(path)
        run.add({"lr": 0.01})
        run.set(domains={"lr": tune.loguniform(1e-3, 1)}, num_samples=3)
        tune.Tuner.restore(path, train).fit()  # A run that is still going needs no restore.
        ```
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
        """Ends trials at once, with no retry. Their results and checkpoints stay.

        Args:
            *trials: The trials, each named by its number, its id, its `Result`, or `"best"`.
        """
        self._native.order(_core.Order.STOP, list(map(_name_of, trials)))

    def pause(self, *trials: TrialName) -> None:
        """Holds trials back. A running one pauses at its next report that loses no work.

        Args:
            *trials: The trials, each named by its number, its id, its `Result`, or `"best"`.
        """
        self._native.order(_core.Order.HOLD, list(map(_name_of, trials)))

    def continue_(self, *trials: TrialName) -> None:
        """Runs trials to their end, even if they were paused or the scheduler has stopped them.

        Args:
            *trials: The trials, each named by its number, its id, its `Result`, or `"best"`.
        """
        self._native.order(_core.Order.RUN_ON, list(map(_name_of, trials)))

    def add(
        self, config: Mapping[str, Any] | None = None, *, from_trial: TrialName | None = None
    ) -> str | None:
        """Runs one more trial next, on top of `num_samples`.

        Args:
            config: Values for some or all of the parameters. The searcher chooses the others.
            from_trial: A trial to branch from. The other values are then that trial's, and the new
                one goes on from its newest checkpoint.

        Returns:
            The new trial's id, or `None` if it has not been created yet.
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
        """Changes the run's space or its limits. The searcher keeps what it has learned.

        Args:
            domains: New domains for some parameters, such as `{"lr": tune.loguniform(1e-5, 1)}`.
            num_samples: The new total of trials for the whole run; -1 for no limit.
            max_concurrent_trials: The most trials that run at once; -1 for no limit.
            time_budget_s: The new total of seconds for the whole run; -1 for no limit.
            gpus: The GPUs that the run may use, such as `[0, 1]` or `["node3:0"]`, or `"all"`.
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
        """Returns the results so far."""
        return ResultGrid.from_path(self._location.run_path)

    def _codec(self) -> Codec:
        codec = Codec(self._location.folder)
        codec.start_writing()
        return codec
