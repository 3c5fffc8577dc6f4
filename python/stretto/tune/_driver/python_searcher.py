"""Runs a searcher that is written in Python; see src/bindings/search.cpp."""

import contextlib
import inspect
import os
import tempfile
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

from stretto import _core
from stretto._shared.dicts import flattened
from stretto._shared.objects import stored_pickles
from stretto.tune.search.searcher import Searcher, _value_in

# Saving the searcher's state takes at most this share of the time.
_SAVING_SHARE = 0.02


class _Fields:
    """It is stored as its fields alone, and is loaded as a namespace that has them."""

    def __reduce__(self) -> tuple[Any, ...]:
        return SimpleNamespace, (), vars(self)


@dataclass
class OwnSearcher(_Fields):
    """What a run was given. It is stored as it was before the run."""

    searcher: Searcher
    param_space: Any

    def __str__(self) -> str:
        return type(self.searcher).__name__


@dataclass
class _Told(_Fields):
    """What the searcher has been told. A restore offers it the whole journal again."""

    # For each trial that it has suggested and not seen end, the last report's position.
    live: dict[str, int] = field(default_factory=dict)
    ended: set[str] = field(default_factory=set)


def _agrees(suggestion: Any, config: Mapping[str, Any]) -> bool:
    if not isinstance(suggestion, Mapping):
        return False
    values = dict(flattened(config))
    return all(repr(values.get(name)) == repr(value) for name, value in flattened(suggestion))


class Adapter:
    def __init__(self, own: OwnSearcher, settings: _core.Settings, folder: str) -> None:
        self._searcher = own.searcher
        self._path = os.path.join(_core.journal_directory(folder), f"searcher-{settings.id_prefix}")
        self._told = _Told()
        # The last report of each trial that has not ended, or only its config.
        self._latest: dict[str, dict[str, Any]] = {}
        self._save_at = 0.0
        self._introduce(settings, own.param_space)
        if os.path.exists(self._path):
            self._load()

    def _introduce(self, settings: _core.Settings, space: Any) -> None:
        searcher, (metric, mode) = self._searcher, (None, None)
        if len(objectives := _core.search_objectives(settings)) == 1:
            metric, mode = objectives[0].metric, objectives[0].mode
        spec = {"num_samples": settings.num_samples, "total_num_samples": settings.planned_trials()}
        try:
            inspect.signature(searcher.set_search_properties).bind(metric, mode, space, **spec)
        except TypeError:
            spec = {}
        searcher.set_search_properties(metric, mode, space, **spec)
        searcher._metric, searcher._mode = searcher._metric or metric, searcher._mode or mode

    def suggest(self, trial_id: str) -> Any:
        if self._told.live.pop(trial_id, None) is not None:
            # The driver ended before that suggestion became a trial.
            self._searcher.on_trial_complete(trial_id, result=None, error=False)
        answer = self._searcher.suggest(trial_id)
        if answer is None or (isinstance(answer, str) and answer == Searcher.FINISHED):
            return answer
        if not isinstance(answer, Mapping):
            raise TypeError(
                f"{type(self._searcher).__name__}.suggest returned {answer!r:.60}. It must return "
                "a dict, None or Searcher.FINISHED."
            )
        self._told.live[trial_id] = 0
        if time.monotonic() >= self._save_at:
            self.save()
        return dict(answer)

    def on_created(self, trial_id: str, config: dict[str, Any]) -> None:
        if trial_id in self._told.ended:
            return
        self._latest[trial_id] = {"config": config}
        if trial_id in self._told.live:
            return
        # It was suggested after the state was saved. Most searchers will suggest it again.
        suggestion = self._searcher.suggest(trial_id)
        if _agrees(suggestion, config):
            self._told.live[trial_id] = 0
        elif isinstance(suggestion, Mapping):
            self._searcher.on_trial_complete(trial_id, result=None, error=False)

    def on_result(self, trial_id: str, sequence: int, result: dict[str, Any]) -> None:
        if trial_id not in self._latest:
            return
        result["config"] = self._latest[trial_id]["config"]
        self._latest[trial_id] = result = {**result, **dict(flattened(result))}
        if sequence > self._told.live.get(trial_id, sequence):
            self._told.live[trial_id] = sequence
            self._searcher.on_trial_result(trial_id, result)

    def on_ended(self, trial_id: str, failed: bool) -> None:
        if (latest := self._latest.pop(trial_id, None)) is None:
            return
        result = None if failed or len(latest) == 1 else {**latest, "done": True}
        self._told.ended.add(trial_id)
        if self._told.live.pop(trial_id, None) is not None:
            self._searcher.on_trial_complete(trial_id, result=result, error=failed)
            return
        value = _value_in(result, self._searcher.metric or "_metric")
        with contextlib.suppress(NotImplementedError):
            self._searcher.add_evaluated_point(latest["config"], value, error=value is None)

    def save(self) -> None:
        """A state that cannot be saved is no loss: the journal rebuilds it, if more slowly."""
        started = time.monotonic()
        with contextlib.suppress(Exception):
            state = stored_pickles.dumps((self._told, self._own_state() or self._searcher))
            with open(f"{self._path}.new", "wb") as file:
                file.write(state)
                file.flush()
                os.fsync(file.fileno())
            os.replace(f"{self._path}.new", self._path)
        self._save_at = started + (time.monotonic() - started) / _SAVING_SHARE

    def _own_state(self) -> bytes | None:
        with tempfile.TemporaryDirectory() as folder:
            path = os.path.join(folder, "state")
            with contextlib.suppress(NotImplementedError, FileNotFoundError):
                self._searcher.save(path)
                with open(path, "rb") as file:
                    return file.read()
        return None

    def _load(self) -> None:
        with open(self._path, "rb") as file:
            self._told, state = stored_pickles.load(file)
        if isinstance(state, Searcher):
            self._searcher = state
            return
        with tempfile.NamedTemporaryFile() as copy:
            copy.write(state)
            copy.flush()
            self._searcher.restore(copy.name)
