"""Gives src/control/replay.h the Python objects of the trial that it runs again."""

import contextlib
import copy
import dataclasses
import functools
import json
import os
import sys
from collections.abc import Mapping
from typing import Any, NoReturn

from stretto import _core
from stretto._api import runtime as _runtime
from stretto._api import session as _session
from stretto._api.trainable import Bound
from stretto._shared import as_ray
from stretto._shared.job import Job
from stretto._shared.objects import store
from stretto._shared.objects.logs import LoggingSetup
from stretto._shared.objects.opaque import Codec
from stretto._shared.storage.location import Location
from stretto._standalone.installed import is_library
from stretto._worker.in_process import run_here
from stretto.tune._driver.plan import Plan, with_objective_wrapped
from stretto.tune._driver.preferences import Preferences
from stretto.tune._driver.space import to_space, trainers_space
from stretto.tune._driver.users_code import changes_since, records_in


def _say(lines: str) -> None:
    print(lines.rstrip("\n"), file=sys.stderr, flush=True)


def _own_copy(trainable: Bound) -> Bound:
    """What a trial writes to its parameters is its own, so a second replay starts as the first."""
    own = Bound(trainable)
    own.parameters = store.get(store.put(own.parameters))
    if own.is_gang:
        own.target = dataclasses.replace(own.target, backend=copy.copy(own.target.backend))
    return own


class StoredRun:
    """A run that Python has started, opened for a replay. Nothing is written to it."""

    def __init__(self, location: Location) -> None:
        self._location = location
        self.settings = _core.Settings.read(location.run_path)
        if self.settings.tunes_program:
            raise ValueError(
                f"The run in {location.address} tunes a program. Use: stretto replay "
                f"{location.address} TRIAL"
            )
        self.codec = Codec(location.folder)
        self._preferences = Preferences.stored_in(self.settings, self.codec)
        # For each stored object, the caller's in its place.
        self._rebound: dict[bytes, bytes] = {}
        self._callers_codec = Codec(location.folder)

    def take_space(self, trainable: Bound, param_space: Any) -> None:
        space = to_space(trainers_space(trainable, param_space), self._callers_codec)
        self.take_objects(space, self._callers_codec)

    def take_objects(self, space: _core.Space, codec: Codec) -> None:
        """They stand in only for stored objects that are of no use in this process."""
        rebound, _ = self.settings.space.match(
            space.with_mutated_parameters(self.settings.mutations)
        )
        self._rebound, self._callers_codec = {**codec.rebound, **dict(rebound)}, codec

    def replay(
        self, trainable: Bound, variables: Mapping[str, str], **request: Any
    ) -> _core.Replay:
        """`request` has the trial, and the options of src/control/replay.h."""
        trainable.check_signature()
        trainable = with_objective_wrapped(trainable, self.settings)
        view = _core.RunView.open(self._location.folder, self._location.run)
        replay = _core.Replay(view, **request, say=_say, fetch=self._fetch)
        declared = _runtime._runtime._environment if _runtime._runtime else {}
        # With this set, whatever the trial starts refuses to begin a run.
        variables = {**declared, **variables, _core.REPLAY_VARIABLE: ""}
        job, own = self._job(trainable), _own_copy(trainable)
        notes = self._notes(trainable, {**os.environ, **variables})
        session = replay.start()
        try:
            for note in notes:
                _say(note)
            run_here(session, job, own, self._decode, variables)
        finally:
            replay.finish()
            _say(replay.summary())
        if replay.differences() and sys.flags.hash_randomization:
            _say("If the order of a set matters, start Python with PYTHONHASHSEED=0, as in trials.")
        return replay

    def _notes(self, trainable: Bound, variables: Mapping[str, str]) -> list[str]:
        notes = []
        if trainable.__name__ != self.settings.trainable:
            notes.append(f"The run tuned '{self.settings.trainable}', not '{trainable.__name__}'.")
        records = records_in(self.settings)
        if changes := records and changes_since(records[-1]):
            notes.append(f"The run had other code: {'; '.join(changes)}.")
        if missing := [name for name in self._preferences.variables if name not in variables]:
            notes.append(f"The trial had variables that are not set now: {', '.join(missing)}.")
        return notes

    def _fetch(self, checkpoint: str) -> None:
        if kept := self._location.store:
            kept.download(os.path.relpath(checkpoint, self._location.folder))

    def _decode(self, payload: bytes, shown: object) -> Any:
        if not (problem := self.codec.why_unusable(payload, shown)):
            return self.codec.decode(payload, shown)
        if payload not in self._rebound:
            raise ValueError(f"{shown} in the trial's config {problem}. Pass param_space= again.")
        return self._callers_codec.decode(self._rebound[payload], shown)

    def _job(self, trainable: Bound) -> Job:
        """What only a warm Python reads is left empty."""
        preferences, nothing = self._preferences, store.put({})
        return Job(
            trainable=nothing,
            trainable_needs=None,
            experiment=self.settings.name,
            folder=self._location.folder,
            argv=list(sys.argv),
            driver_directory=os.getcwd(),
            directory_is_packed=False,
            working_directory=preferences.working_directory,
            preload=[],
            preload_with_care=[],
            variables_set=set(),
            heavy=frozenset(),
            code=nothing,
            logging=LoggingSetup(functools.cache(is_library)),
            sources={},
            rebound={},
            resources=_core.total_of(_runtime._find_platform("local").nodes).to_dict(),
            gpus_declared=False,
            sees_gangs_gpus=False,
            reuse=False,
            seeded=preferences.seeded,
            checkpoint_frequency=preferences.checkpoint_frequency,
            checkpoint_at_end=preferences.checkpoint_at_end,
            may_pause=False,
            outer_stores={},
            retired=trainable.retired_parameters(),
            as_ray=as_ray.is_on(),
            start_from=preferences.restore,
        )


def replay_in_place_of(plan: Plan) -> NoReturn:
    """For a script that `stretto replay` has started. It ends, having begun no run."""
    path = os.environ[_core.REPLAY_VARIABLE]
    if _session.running or not os.path.exists(path):
        raise RuntimeError("A replay runs one trial and stores nothing, so it cannot start a run.")
    with open(path) as file:
        request = json.load(file)
    os.remove(path)
    run = StoredRun(Location.of(request.pop("path"), "path"))
    name, stored = plan.trainable.__name__, run.settings
    if name != stored.trainable:
        sys.exit(
            f"The script's first run tunes '{name}', and {stored.name} tuned '{stored.trainable}'. "
            "To name the trainable, call tune.replay(path, trainable, trial)."
        )
    if plan.settings.name != stored.name and not plan.settings.name.startswith(f"{name}_"):
        _say(f"The trainable is that of the script's first run, {plan.settings.name}.")
    # The script may have another space by now, whose objects are seldom needed.
    with contextlib.suppress(ValueError):
        run.take_objects(plan.settings.space, plan.codec)
    run.replay(plan.trainable, plan.environment, **request)
    sys.exit(0)
