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
    """What `replay` found.

    Attributes:
        reports: The metrics of each report that the replay made.
        differences: Each metric that differed from the stored run, with the number of the first
            report in which it did.
        matches: Whether nothing differed, and the replay came as far as the trial had.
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
    """Runs one trial of a stored run again, with its config and seed, on the calling thread.

    So `breakpoint()` and debuggers work, and what the trial raises is raised here. The stored run
    is not changed.

    Args:
        path: The run's folder.
        trainable: What the `Tuner` was given.
        trial: The trial's id, its number, or `"best"`. A run of one trial needs none.
        last_start: If true, it begins where the trial last went on from a checkpoint.
        until: The number of the report to stop at. By default it stops where the run stopped it.
        output: A new folder for its files and checkpoints. By default they are deleted.
        param_space: The run's space. It is needed only if it held references from `stretto.put`.
        storage_filesystem: A `pyarrow.fs.FileSystem` that the path lies on. A local path or a URI
            such as `s3://bucket/runs` needs none.

    Examples:
        ```python
        import random

        from stretto import tune

        def train(config):
            tune.report({"loss": random.random()})

        path = tune.Tuner(train).fit().experiment_path
        print(tune.replay(path, train, 0).matches)  # True
        ```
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
