"""A worker: runs the attempts that it is given, on its main thread."""

import inspect
import os
import sys
import traceback
from typing import Any, NoReturn

from stretto import _core
from stretto._api import session as _session
from stretto._api.retired import retired_argument
from stretto._api.trainable import Bound
from stretto._shared.job import Job
from stretto._shared.objects import store
from stretto._shared.objects.opaque import Codec
from stretto._shared.objects.script import publish_script_names
from stretto._worker import lightning_ranks
from stretto._worker.class_trials import ClassTrials
from stretto._worker.failure import describe
from stretto._worker.import_caches import refreshers
from stretto._worker.seeds import Seeds
from stretto._worker.shutdown import Shutdown, flush_output
from stretto._worker.threads import set_thread_count


class Worker:
    def __init__(self, job: Job, shutdown: Shutdown) -> None:
        self._job = job
        self._shutdown = shutdown
        self._seeds = Seeds(seeded=job.seeded)
        self._trainable: Bound | None = None
        self._classes = ClassTrials(job)
        # Unpickling would take a fifth of an empty trial's time.
        is_ready = job.trainable_needs is not None and job.trainable_needs <= sys.modules.keys()
        self._loaded = store.get(job.trainable) if is_ready else None
        self._has_handlers = bool(job.logging.handlers or job.logging.filters)
        self._refreshers = refreshers()

    def work(self, session: _core.Session) -> NoReturn:
        try:
            while launch := session.await_launch():
                failure = self._attempt(session, launch)
                may_reuse = self._job.reuse and self._can_go_on()
                flush_output()
                if not session.finish(failure, may_reuse):
                    break
            self._classes.discard_instance()
        except BaseException:
            traceback.print_exc()
        self._shutdown.finish()
        if self._shutdown.has_files_open():
            _core.exit_as_python_does()
        session.leave()

    def _can_go_on(self) -> bool:
        """An instance that is kept for the next trial owns its files and threads until cleanup."""
        return self._shutdown.flush_for_next_trial() or self._classes.has_instance

    def _attempt(self, session: _core.Session, launch: _core.Launch) -> _core.Failure | None:
        trial = _session.running = _session.RunningTrial(
            session, launch, self._job, self._shutdown, self._seeds
        )
        if samples := session.samples_path():
            from stretto._standalone import sampler

            sampler.start(samples)
        failure = self._run(trial)
        self._seeds.end()
        trial.stop_meter()
        return failure

    def _run(self, trial: _session.RunningTrial) -> _core.Failure | None:
        launch = trial.launch
        try:
            self._set_up(trial)
            trainable = self._load_trainable(launch)
            trial.draws = self._seeds.resumed
            config = launch.config(Codec(self._job.folder, self._job.rebound).decode)
            if launch.rank.added:
                lightning_ranks.observe(trial)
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
            if trial.is_class or not trial.session.stopped():
                return describe(error, self._job)
            # The function had done its work, and failed while SystemExit unwound it.
            traceback.print_exc()
        return None

    def _set_up(self, trial: _session.RunningTrial) -> None:
        launch = trial.launch
        for name, value in launch.environment(self._job.sees_gangs_gpus):
            os.environ[name] = value
        for refresh in self._refreshers:
            refresh()
        if launch.threads and (
            launch.rank.added or os.environ.get("OMP_NUM_THREADS") != str(launch.threads)
        ):
            set_thread_count(launch.threads)
        if self._job.working_directory == "temporary":
            trial.session.enter_temporary_folder()
        elif self._job.working_directory == "results":
            os.makedirs(launch.trial_path, exist_ok=True)
            os.chdir(launch.trial_path)
        elif self._job.working_directory == "driver":
            os.chdir(self._job.driver_directory)
        else:
            trial.session.enter_working_folder()

    def _load_trainable(self, launch: _core.Launch) -> Bound:
        # Seeded first, so that a seed which the user's module sets on import wins.
        self._seeds.begin(launch)
        if self._trainable is None:
            if self._has_handlers:
                self._job.logging.add_handlers()
            target, parameters, _ = self._loaded or store.get(self._job.trainable)
            publish_script_names(target)
            self._trainable = Bound(target)
            self._trainable.parameters = parameters
            if self._job.reuse:
                # The trial may next start in a process that has done its imports.
                self._seeds.begin(launch)
        return self._trainable

    def _run_function(self, trial: _session.RunningTrial, function: Bound, config: Any) -> None:
        trial.session.begin(is_reused=self._job.reuse)
        returned = function(config, **{it: retired_argument(it) for it in self._job.retired})
        for value in returned if inspect.isgenerator(returned) else [returned]:
            if value is not None:
                trial.report(_session.as_metrics(value, f"{function.__name__} may return or yield"))
        if trial.unreported:
            trial.report(trial.last_metrics)
