"""A trial, as callbacks and an ExperimentAnalysis show it."""

import functools
import math
import numbers
import os
from dataclasses import dataclass
from typing import Any

from stretto._api.checkpoint import Checkpoint
from stretto._api.resources import PlacementGroupFactory
from stretto._api.results.run import Run
from stretto._api.results.searched import searched_values
from stretto._shared.dicts import flattened


@dataclass
class TrialDraft:
    """What `trial_name_creator` and `trial_dirname_creator` are given."""

    trainable_name: str
    trial_id: str
    experiment_tag: str
    custom_trial_name: str
    config: dict[str, Any]

    @property
    def evaluated_params(self) -> dict[str, Any]:
        return searched_values(self.config, self.experiment_tag)

    def __str__(self) -> str:
        return self.custom_trial_name or f"{self.trainable_name}_{self.trial_id}"


def _summary(values: list[float]) -> dict[str, float]:
    ordered = [it for it in values if not math.isnan(it)] or values
    spans = {"avg": values, "last-5-avg": values[-5:], "last-10-avg": values[-10:]}
    means = {scope: sum(span) / len(span) for scope, span in spans.items()}
    return {"min": min(ordered), "max": max(ordered), "last": values[-1], **means}


class Trial:
    """A trial, as callbacks, schedulers and an `ExperimentAnalysis` see it.

    Its properties follow the trial for as long as the run goes on.
    """

    PENDING = "PENDING"
    RUNNING = "RUNNING"
    PAUSED = "PAUSED"
    TERMINATED = "TERMINATED"
    ERROR = "ERROR"

    def __init__(self, run: Run, index: int) -> None:
        self._run = run
        self._index = index

    @functools.cached_property
    def trial_id(self) -> str:
        """The trial's id."""
        return self._run.view.info(self._index).id

    @property
    def config(self) -> dict[str, Any]:
        """The trial's hyperparameters."""
        return dict(self._run.view.config(self._index, self._run.decode))

    @property
    def evaluated_params(self) -> dict[str, Any]:
        """The parameters that were searched, under names such as `optimizer/lr`."""
        return searched_values(self.config, self.experiment_tag)

    @property
    def metric_analysis(self) -> dict[str, dict[str, float]]:
        """For each numeric metric, a dict with its "min", "max", "last", "avg" and so on."""
        curves: dict[str, list[Any]] = {}
        for result in self._run.view.results(self._index, False, self._run.decode):
            for name, value in flattened({**result, "config": None}):
                if isinstance(value, numbers.Real):
                    curves.setdefault(name, []).append(value)
        return {name: _summary(values) for name, values in curves.items()}

    @property
    def status(self) -> str:
        """One of "PENDING", "RUNNING", "PAUSED", "TERMINATED" and "ERROR"."""
        return self._run.view.info(self._index).status

    @property
    def outcome(self) -> str:
        """One of "completed", "pruned", "interrupted", "failed" and "unfinished"."""
        return self._run.view.info(self._index).outcome

    @property
    def waiting_reason(self) -> str | None:
        """What the trial waits for and who holds it; None if it is running or has ended."""
        return self._run.view.waiting_reason(self._index) or None

    @property
    def last_result(self) -> dict[str, Any]:
        """The trial's last report."""
        return self._run.last_result(self._index)

    @property
    def checkpoint(self) -> Checkpoint | None:
        """The trial's newest checkpoint, if it has one."""
        return self._run.newest_checkpoint(self._index)

    @property
    def path(self) -> str:
        """The folder where its files are kept, which may be in an object store."""
        return self._run.location.kept_at(self.local_path)

    @property
    def local_path(self) -> str:
        """Its folder on this machine."""
        return self._run.view.info(self._index).path

    logdir = local_path

    @property
    def relative_logdir(self) -> str:
        """The name of its folder."""
        return os.path.basename(self.local_path)

    @property
    def local_experiment_path(self) -> str:
        """The run's folder on this machine."""
        return self._run.folder

    local_dir = local_experiment_path

    @property
    def experiment_dir_name(self) -> str:
        """The name of the run's folder."""
        return os.path.basename(self._run.folder)

    @property
    def error_file(self) -> str | None:
        """The path of the file with its error, if it has failed."""
        return os.path.join(self.local_path, "error.txt") if self.status == self.ERROR else None

    @property
    def trainable_name(self) -> str:
        """The name of the function or class that it runs."""
        return self._run.view.trainable()

    @property
    def experiment_tag(self) -> str:
        """Its number and its searched parameters, as one line of text."""
        return self._run.view.tag(self._index)

    @property
    def placement_group_factory(self) -> PlacementGroupFactory:
        """The resources that it asks for."""
        return PlacementGroupFactory([self._run.view.info(self._index).request.to_dict()])

    def get_error(self) -> BaseException | None:
        """Returns the exception that made the trial fail, or `None`."""
        return self._run.error(self._index)

    def has_checkpoint(self) -> bool:
        """Returns whether the trial has a checkpoint."""
        return self.checkpoint is not None

    def is_finished(self) -> bool:
        """Returns whether the trial has ended, with or without an error."""
        return self.status in (self.TERMINATED, self.ERROR)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Trial) and self.trial_id == other.trial_id

    def __hash__(self) -> int:
        return hash(self.trial_id)

    def __repr__(self) -> str:
        return self._run.view.info(self._index).name
