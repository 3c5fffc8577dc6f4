"""Runs one trial of a stored run again, in the calling process."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from stretto._api import session as _session
from stretto._api.trainable import Bound
from stretto._shared import arguments as _arguments
from stretto._shared.storage.location import Location

__all__ = ["ReplayResult", "replay"]


@dataclass(frozen=True)
class ReplayResult:
    """`reports` has the metrics of each report that the replay made.

    `differences` has each metric whose value is not the stored one, with the number of the first
    such report. `matches` is whether there is none, and the replay came as far as the trial.
    """

    reports: list[dict[str, Any]]
    differences: dict[str, int]
    matches: bool


@_arguments.spell_checked
def replay(
    path: "str | os.PathLike[str]",
    trainable: Any,
    trial: int | str | None = None,
    *,
    last_start: bool = False,
    until: int | None = None,
    output: "str | os.PathLike[str] | None" = None,
    param_space: Mapping[str, Any] | None = None,
    storage_filesystem: Any = None,
) -> ReplayResult:
    """Runs a trial of the run in `path` again, with its config and seed, on the calling thread.

    So `breakpoint()` and debuggers work, and what the trial raises is raised here. The run is not
    changed. `trainable` is what the Tuner was given, and `trial` is an id, a number or "best".

    With `last_start`, it begins where the trial last went on from a checkpoint. It stops at report
    number `until`, or else where the run stopped the trial. Its files and checkpoints are deleted,
    unless `output` names a new folder. `param_space` is needed only for references from `put`.

    Example:
        tune.replay("~/ray_results/sweep", train, 7)
    """
    # Only a replay needs a worker's modules in the driver.
    from stretto.tune._driver.replay import StoredRun

    if _session.running:
        raise RuntimeError("A trial cannot replay another.")
    if trial is not None and not isinstance(trial, str):
        trial = _arguments.whole("trial", trial)
    _arguments.instance("output", output, (str, os.PathLike), "a path")
    bound = Bound(trainable)
    run = StoredRun(Location.of(path, "path", storage_filesystem).fetched())
    if param_space is not None:
        run.take_space(bound, param_space)
    done = run.replay(
        bound,
        {},
        trial="" if trial is None else str(trial),
        last_start=bool(last_start),
        until=None if until is None else _arguments.whole("until", until),
        output=os.path.expanduser(output or ""),
    )
    return ReplayResult(
        done.reports(run.codec.decode_or_show), dict(done.differences()), done.matches()
    )
