"""Runs a replayed trial in the user's own process, and puts back what a worker need not."""

import contextlib
import os
import sys
from collections.abc import Callable, Mapping
from typing import Any

from stretto import _core
from stretto._api import runtime as _runtime
from stretto._api import session as _session
from stretto._api.trainable import Bound
from stretto._shared.job import Job
from stretto._standalone.generators import drawing_from
from stretto._worker import attempt, imports, lightning_ranks
from stretto._worker.class_trials import ClassTrials
from stretto._worker.failure import describe
from stretto._worker.seeds import Seeds
from stretto._worker.threads import set_thread_count


def _put_variables_back(before: Mapping[str, str]) -> None:
    for name in os.environ.keys() - before.keys():
        del os.environ[name]
    os.environ.update(before)


def _put_path_back(relative: Mapping[str, str]) -> None:
    sys.path[:] = [relative.get(path, path) for path in sys.path]


def _has_process_group() -> bool:
    distributed = sys.modules.get("torch.distributed")
    return bool(distributed and distributed.is_available() and distributed.is_initialized())


def _end_process_group() -> None:
    if _has_process_group():
        sys.modules["torch.distributed"].destroy_process_group()


def _borrow_process(undo: contextlib.ExitStack, launch: _core.Launch, job: Job) -> None:
    undo.callback(_put_variables_back, dict(os.environ))
    undo.callback(os.chdir, os.getcwd())
    # The trial works in another folder, and must still find the user's modules.
    undo.callback(_put_path_back, {os.path.abspath(it): it for it in sys.path[::-1]})
    sys.path[:] = map(os.path.abspath, sys.path)
    if launch.threads:
        if torch := sys.modules.get("torch"):
            undo.callback(torch.set_num_threads, torch.get_num_threads())
        undo.callback(set_thread_count, len(os.sched_getaffinity(0)))
    undo.enter_context(drawing_from(0))
    undo.enter_context(imports.calls_undone())
    lightning_ranks.refuse_ranks(undo)
    if not _has_process_group():
        undo.callback(_end_process_group)
    undo.callback(setattr, _session, "running", None)
    undo.callback(setattr, _runtime, "inherited_resources", _runtime.inherited_resources)
    _runtime.inherited_resources = job.resources


def run_here(
    session: _core.Session,
    job: Job,
    trainable: Bound,
    decode: Callable[[bytes, object], Any],
    variables: Mapping[str, str],
) -> None:
    """The session has finished when this ends. What the trial raises is passed on."""
    launch, failure = session.await_launch(), None
    assert launch is not None
    with contextlib.ExitStack() as undo:
        try:
            _borrow_process(undo, launch, job)
            os.environ.update(variables, TUNE_ORIG_WORKING_DIR=job.driver_directory)
            seeds = Seeds(seeded=job.seeded)
            trial = _session.running = _session.RunningTrial(session, launch, job, None, seeds)
            undo.callback(trial.stop_meter)
            undo.callback(seeds.end)
            attempt.set_up(trial, ())
            seeds.begin(launch)
            trial.draws = seeds.resumed
            attempt.run(trial, trainable, launch.config(decode), ClassTrials(job))
        except BaseException as error:
            if not attempt.is_clean_exit(error):
                failure = describe(error, job)
                raise
        finally:
            session.finish(failure, may_reuse=False)
