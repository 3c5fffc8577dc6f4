"""A worker: runs the attempts that it is given, on its main thread."""

import atexit
import contextlib
import inspect
import os
import random
import sys
import traceback
from typing import Any, NoReturn

from stretto import _core, _session
from stretto._objects import store
from stretto._objects.opaque import Codec
from stretto._trainable import Bound
from stretto._worker.class_trials import ClassTrials
from stretto._worker.failure import describe
from stretto._worker.job import Job
from stretto._worker.script import publish_script_names


def _flush_output() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()


class Worker:
    def __init__(self, session: _core.Session, job: Job) -> None:
        self._session = session
        self._job = job
        self._trainable: Bound | None = None
        self._classes = ClassTrials(job)

    def work(self) -> NoReturn:
        try:
            while launch := self._session.await_launch():
                failure = self._attempt(launch)
                _flush_output()
                if not self._session.finish(failure, may_reuse=self._job.reuse):
                    break
            self._classes.discard_instance()
        except BaseException:
            traceback.print_exc()
        # Tearing the interpreter down would take longer than many a trial.
        atexit._run_exitfuncs()
        _flush_output()
        self._session.leave()

    def _attempt(self, launch: _core.Launch) -> _core.Failure | None:
        trial = _session.running = _session.RunningTrial(
            self._session, launch, self._job.experiment
        )
        try:
            self._set_up(launch)
            trainable = self._load_trainable(launch.seed)
            config = launch.config(Codec(self._job.folder, self._job.rebound).decode)
            trial.is_class = trainable.is_class
            if trainable.is_class:
                self._classes.run(trial, trainable, config)
            else:
                self._run_function(trial, trainable, config)
        except BaseException as error:
            if isinstance(error, _session.TrialStopped) or (
                type(error) is SystemExit and error.code in (None, 0)
            ):
                return None
            if trial.is_class or not self._session.stopped():
                return describe(error, self._job)
            # The function had done its work, and failed while SystemExit unwound it.
            traceback.print_exc()
        return None

    def _set_up(self, launch: _core.Launch) -> None:
        os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(launch.gpu_names)
        if launch.threads and os.environ.get("OMP_NUM_THREADS") != str(launch.threads):
            os.environ["OMP_NUM_THREADS"] = str(launch.threads)
            _core.resize_thread_pools(launch.threads)
            if torch := sys.modules.get("torch"):
                torch.set_num_threads(launch.threads)
        if self._job.working_directory == "scratch":
            self._session.enter_scratch()
        elif self._job.working_directory == "results":
            os.makedirs(launch.trial_path, exist_ok=True)
            os.chdir(launch.trial_path)
        else:
            os.chdir(self._job.driver_directory)

    def _load_trainable(self, seed: int) -> Bound:
        # Seeded first, so that a seed which the user's module sets on import wins.
        seeded = self._seed_libraries(seed, set())
        if self._trainable is None:
            target, parameters = store.get(self._job.trainable)
            publish_script_names(target)
            self._trainable = Bound(target)
            self._trainable.parameters = parameters
            if self._job.seeded:
                self._seed_libraries(seed, seeded)
        return self._trainable

    def _seed_libraries(self, seed: int, skipped: set[str]) -> set[str]:
        """Forked workers would otherwise all draw the same numbers."""
        loaded = (sys.modules.keys() & {"random", "numpy", "torch"}) - skipped
        # Python reseeds its own generator after a fork.
        if "random" in loaded and self._job.seeded:
            random.seed(seed)
        if "numpy" in loaded:
            sys.modules["numpy"].random.seed(seed % 2**32)
        if "torch" in loaded:
            torch = sys.modules["torch"]
            # Only the CPU's generator is inherited, and seeding the devices' is slow.
            (torch if self._job.seeded else torch.default_generator).manual_seed(seed)
        return loaded

    def _run_function(self, trial: _session.RunningTrial, function: Bound, config: Any) -> None:
        self._session.begin()
        returned = function(config)
        for value in returned if inspect.isgenerator(returned) else [returned]:
            if value is not None:
                trial.report(_session.as_metrics(value, f"{function.__name__} may return or yield"))
