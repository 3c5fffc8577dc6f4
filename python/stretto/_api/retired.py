"""Functions of the retired form: `train(config, checkpoint_dir=None)`, and its calls."""

import contextlib
import functools
import inspect
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from typing import Any

from stretto._api import context as _context
from stretto._api import session as _session

get_trial_dir = _context.get_context().get_trial_dir
get_trial_id = _context.get_context().get_trial_id
get_trial_name = _context.get_context().get_trial_name


def is_session_enabled() -> bool:
    """Returns whether the caller is inside a trial."""
    return _session.running is not None


@contextlib.contextmanager
def checkpoint_dir(step: object = None) -> Iterator[str]:
    """Gives an empty folder, whose contents become the checkpoint of the next report.

    Use it in a `with` statement. New code passes a `Checkpoint` to `report` instead.

    Args:
        step: It has no effect, since checkpoints are numbered in order.
    """
    trial = _session.running
    if trial is None:
        with tempfile.TemporaryDirectory() as folder:
            yield folder
        return
    os.makedirs(trial.launch.scratch, exist_ok=True)
    folder = tempfile.mkdtemp(prefix="checkpoint_", dir=trial.launch.scratch)
    yield folder
    shutil.rmtree(trial.unreported, ignore_errors=True)
    trial.unreported = folder


def retired_parameters(function: Any, given: Mapping[str, Any]) -> list[str]:
    """Those of a function's that only a run of the old kind would fill in."""
    try:
        parameters = list(inspect.signature(function, follow_wrapped=False).parameters.values())[1:]
    except (TypeError, ValueError):
        return []
    given = {**given, **(function.keywords if isinstance(function, functools.partial) else {})}
    return [
        it.name
        for it in parameters
        if it.name in ("checkpoint_dir", "reporter")
        and it.name not in given
        and (it.default is None or it.default is it.empty)
    ]


def retired_argument(name: str) -> Any:
    if name == "reporter":
        return _session.report
    checkpoint = _session.get_checkpoint()
    if checkpoint and checkpoint._filesystem is not None:
        return checkpoint.to_directory()
    return checkpoint and checkpoint.path
