"""A study's run: reading its trials, and the right to write to it."""

import datetime
import math
import os
import shutil
import weakref
from collections.abc import Sequence
from typing import Any, ClassVar

from stretto import _core
from stretto._api.asking.distributions import from_stored
from stretto._api.asking.trial import ATTRIBUTES_KEY, Trial
from stretto._api.resources import to_request
from stretto._shared.objects import stored_pickles
from stretto._shared.objects.opaque import Codec, encode_option
from stretto.optuna.pruners import BasePruner
from stretto.optuna.samplers import BaseSampler
from stretto.optuna.trial import FrozenTrial, TrialState
from stretto.tune._driver.preferences import Preferences
from stretto.tune._driver.space import to_space
from stretto.tune.search.sample import _drawn_seed, grid_search

TRAINABLE = "objective"
_STATES = {
    "completed": TrialState.COMPLETE,
    "pruned": TrialState.PRUNED,
    "RUNNING": TrialState.RUNNING,
    "PENDING": TrialState.WAITING,
    "PAUSED": TrialState.WAITING,
}


def metric_names(count: int) -> list[str]:
    return ["value"] if count == 1 else [f"value_{at}" for at in range(count)]


def _time(stamp: float | None) -> datetime.datetime | None:
    return None if stamp is None else datetime.datetime.fromtimestamp(stamp)


def _frozen(number: int, stored: Any, metrics: Sequence[str]) -> FrozenTrial:
    outcome, config, notes, reports = stored
    trial = FrozenTrial(number, _STATES.get(outcome, TrialState.FAIL))
    notes = {} if trial.state is TrialState.WAITING else notes or {}
    fixed = [name for name in config.get(_core.FIXED_KEY, ()) if name != ATTRIBUTES_KEY]
    if fixed and not notes:
        trial.system_attrs["fixed_params"] = {name: config[name] for name in fixed}
    trial.user_attrs = notes.get("user_attrs", config.get(ATTRIBUTES_KEY, {}))
    trial.distributions = {k: from_stored(it) for k, it in notes.get("distributions", {}).items()}
    trial.params = {name: config[name] for name in trial.distributions}
    trial.constraints = notes.get("constraints", {})
    trial.datetime_start, trial.datetime_complete = (
        _time(notes.get("start")),
        _time(notes.get("end")),
    )
    trial.intermediate_values = {it["step"]: it[metrics[0]] for it in reports if "step" in it}
    if trial.state is TrialState.COMPLETE:
        trial.values = [reports[-1][name] for name in metrics]
    elif trial.state is TrialState.PRUNED and trial.last_step is not None:
        last = trial.intermediate_values[trial.last_step]
        trial.values = None if math.isnan(last) else [last]
    return trial


def _remove(path: str, owner: int, writers: list[_core.StoredStudy]) -> None:
    if os.getpid() == owner:
        writers.clear()
        if path:
            shutil.rmtree(path, ignore_errors=True)


class StudyFolder:
    """A process has one for each folder, since only one writer can have the lease."""

    _open: ClassVar["weakref.WeakValueDictionary[str, StudyFolder]"] = weakref.WeakValueDictionary()

    def __init__(self, path: str, is_temporary: bool) -> None:
        self.path, self.is_temporary = path, is_temporary
        self.codec = Codec(path)
        self.codec.start_writing()
        self.seed = 0
        # The trials that this process is running, and whether it is the driver of others.
        self.running: dict[int, Trial] = {}
        self.has_driver = False
        # It holds one, or none while this process only reads.
        self._writers: list[_core.StoredStudy] = []
        self._written_with: tuple[Any, Any] = (None, None)
        self._view: _core.RunView | None = None
        self._trials: list[FrozenTrial] = []
        self._unfinished: list[int] = []
        weakref.finalize(self, _remove, path * is_temporary, os.getpid(), self._writers)

    @classmethod
    def at(cls, path: str, *, is_temporary: bool = False) -> "StudyFolder":
        folder = cls._open.get(path) or cls(path, is_temporary)
        cls._open[path] = folder
        return folder

    def exists(self) -> bool:
        return os.path.exists(self._file("study.pkl"))

    def delete(self) -> None:
        # Taking the lease shows that no other process is at work there.
        self.writer(None, None)
        self.close()
        self._open.pop(self.path)
        shutil.rmtree(self.path)

    def _file(self, name: str) -> str:
        return os.path.join(_core.journal_directory(self.path), name)

    def read_notes(self) -> dict[str, Any]:
        """The study's name, directions and attributes."""
        with open(self._file("study.pkl"), "rb") as file:
            return dict(stored_pickles.load(file))

    def write_notes(self, **changes: Any) -> None:
        notes = {**(self.read_notes() if self.exists() else {}), **changes}
        with open(draft := self._file(f"study.{os.getpid()}.new"), "wb") as file:
            stored_pickles.dump(notes, file)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, self._file("study.pkl"))

    def ask_to_stop(self, wanted: bool) -> None:
        """A file carries it, since the objective may be in another process."""
        if wanted:
            with open(self._file("stop"), "wb"):
                return
        if self.is_asked_to_stop():
            os.remove(self._file("stop"))

    def is_asked_to_stop(self) -> bool:
        return os.path.exists(self._file("stop"))

    def create(
        self, name: str, modes: Sequence[str], sampler: BaseSampler, pruner: BasePruner
    ) -> None:
        settings, metrics = _core.Settings(), metric_names(len(modes))
        settings.name, settings.trainable = name, TRAINABLE
        settings.id_prefix = _core.new_id_prefix()
        settings.objective = _core.Objective(metrics[0], modes[0])
        settings.request = to_request({"cpu": 1})
        settings.search_seed, settings.trial_seed = _drawn_seed(None), _drawn_seed(None) >> 32 << 32
        settings.defined_by_trials = True
        settings.mutations = to_space({}, self.codec)
        grid = {name: grid_search(list(values)) for name, values in sampler._grid.items()}
        settings.space = to_space({**grid, _core.FIXED_KEY: list(grid)} if grid else {}, self.codec)
        Preferences(reuse_actors=True, working_directory="driver").store_in(settings, self.codec)
        self._start_writing(settings, modes, sampler, pruner)
        self.write_notes(name=name, modes=list(modes), user_attrs={}, metric_names=None)

    def apply(
        self, settings: _core.Settings, modes: Sequence[str], sampler: Any, pruner: Any
    ) -> None:
        """Without a sampler or a pruner, the stored one stays."""
        settings.num_samples = 1 if settings.space.has_grid else -1
        if pruner:
            name, options = pruner._scheduler
            settings.scheduler = _core.Spec(name, options, encode_option)
        if sampler:
            if bool(sampler._grid) != settings.space.has_grid:
                raise ValueError("A study has its GridSampler from its start, and keeps it.")
            several = {"metric": metric_names(len(modes)), "mode": list(modes)} if modes[1:] else {}
            settings.searcher = _core.Spec(sampler._name, sampler._options | several, encode_option)
            if sampler._seed is not None:
                settings.search_seed = sampler._seed
        self.seed = settings.search_seed

    def _start_writing(
        self, settings: _core.Settings, modes: Sequence[str], sampler: Any, pruner: Any
    ) -> None:
        self.apply(settings, modes, sampler, pruner)
        self._writers.append(_core.StoredStudy(settings, self.path))
        self._written_with = (sampler, pruner)

    def writer(self, sampler: Any, pruner: Any) -> _core.StoredStudy:
        had = zip((sampler, pruner), self._written_with, strict=True)
        if not self._writers or any(now not in (None, before) for now, before in had):
            self.close()
            self._start_writing(
                _core.Settings.read(self.path), self.read_notes()["modes"], sampler, pruner
            )
        return self._writers[0]

    def close(self) -> None:
        self._writers.clear()

    def view(self) -> _core.RunView:
        if self._view is None:
            self._view = _core.RunView.open(self.path, 0)
        _core.catch_up(self._view)
        return self._view

    def copy_to(self, path: str) -> "StudyFolder":
        """The copy appears all at once."""
        self.close()
        draft = f"{path}.{os.getpid()}.new"
        shutil.copytree(self.path, draft)
        os.rename(draft, path)
        return StudyFolder.at(path)

    def as_left(self, number: int, metrics: Sequence[str]) -> FrozenTrial:
        """An unfinished trial, with all that it had asked for in an earlier process."""
        _, *stored = _core.defined_trial(self.view(), number, self.codec.decode_or_show)
        return _frozen(number, ["RUNNING", *stored], metrics)

    def notes_of(self, number: int) -> dict[str, Any]:
        return dict(_core.defined_trial(self.view(), number, self.codec.decode_or_show)[2] or {})

    def trials(self, metrics: Sequence[str]) -> list[FrozenTrial]:
        """The list and its trials are the folder's own. One that has finished is read only once."""
        view = self.view()
        due = [*self._unfinished, *range(len(self._trials), view.trial_count())]
        for number in due:
            stored = _core.defined_trial(view, number, self.codec.decode_or_show)
            self._trials[number : number + 1] = [_frozen(number, stored, metrics)]
        self._unfinished = [it for it in due if not self._trials[it].state.is_finished()]
        return self._trials
