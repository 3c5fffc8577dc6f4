"""A worker: runs the attempts that it is given, on its main thread."""

import sys
import traceback
from typing import NoReturn

from stretto import _core
from stretto._api import session as _session
from stretto._api.trainable import Bound
from stretto._shared.job import Job
from stretto._shared.objects import store
from stretto._shared.objects.opaque import Codec
from stretto._shared.objects.script import publish_script_names
from stretto._worker import attempt, lightning_ranks
from stretto._worker.class_trials import ClassTrials
from stretto._worker.failure import describe
from stretto._worker.import_caches import refreshers
from stretto._worker.seeds import Seeds
from stretto._worker.shutdown import Shutdown, flush_output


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
            attempt.set_up(trial, self._refreshers)
            trainable = self._load_trainable(launch)
            trial.draws = self._seeds.resumed
            config = launch.config(Codec(self._job.folder, self._job.rebound).decode)
            if launch.rank.added:
                lightning_ranks.observe(trial)
            attempt.run(trial, trainable, config, self._classes)
        except BaseException as error:
            if attempt.is_clean_exit(error):
                return None
            if trial.is_class or not trial.session.stopped():
                return describe(error, self._job)
            # The function had done its work, and failed while SystemExit unwound it.
            traceback.print_exc()
        return None

    def _load_trainable(self, launch: _core.Launch) -> Bound:
        # Seeded first, so that a seed which the user's module sets on import wins.
        self._seeds.begin(launch)
        if self._trainable is None:
            if self._has_handlers:
                self._job.logging.add_handlers()
            if self._job.setup_hook is not None:
                store.get(self._job.setup_hook)()
            target, parameters, _ = self._loaded or store.get(self._job.trainable)
            publish_script_names(target)
            self._trainable = Bound(target)
            self._trainable.parameters = parameters
            if self._job.reuse:
                # The trial may next start in a process that has done its imports.
                self._seeds.begin(launch)
        return self._trainable
