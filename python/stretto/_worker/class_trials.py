"""Steps a class trainable."""

from typing import Any

from stretto import _core
from stretto._api import session as _session
from stretto._api.trainable import Bound, Trainable, overrides, save_into
from stretto._shared.job import Job
from stretto._shared.objects.opaque import encode_metric


class ClassTrials:
    """Keeps the instance between trials, if it may be reused."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._instance: Trainable | None = None

    @property
    def has_instance(self) -> bool:
        return self._instance is not None

    def run(self, trial: _session.RunningTrial, trainable: Bound, config: Any) -> None:
        session = trial.session
        can_save = overrides(trainable.target, "save_checkpoint")
        saves_on_stop = can_save and self._job.checkpoint_at_end
        is_reused = self._job.reuse and overrides(trainable.target, "reset_config")
        session.begin(
            cleans_up=True,
            saves_on_request=can_save and overrides(trainable.target, "load_checkpoint"),
            saves_on_stop=saves_on_stop,
            is_reused=is_reused,
        )
        instance = self._instance_for(trainable, config)
        if checkpoint := session.newest_checkpoint():
            instance._iteration = session.sequence()
            instance.restore(checkpoint)
            if trial.draws:
                trial.draws.move_on()
        elif trial.start_from:
            instance.restore(trial.start_from)

        verdict, saved = _core.Verdict.PROCEED, ""
        frequency = self._job.checkpoint_frequency
        while verdict is _core.Verdict.PROCEED:
            metrics = _session.as_metrics(instance.step(), "step() must return")
            instance._iteration += 1
            due = frequency > 0 and instance._iteration % frequency == 0
            saved = self._save(session, instance) if due or metrics.get("should_checkpoint") else ""
            verdict = session.report(metrics, encode_metric, saved)
            stops = verdict is _core.Verdict.STOP
            if not saved and (saves_on_stop if stops else session.checkpoint_wanted()):
                self._save(session, instance)
                session.save_final_checkpoint()
            if verdict is _core.Verdict.PAUSE:
                verdict = session.await_promotion()
        if not is_reused:
            self.discard_instance()

    def discard_instance(self) -> None:
        instance, self._instance = self._instance, None
        if instance is not None:
            instance.cleanup()

    def _instance_for(self, trainable: Bound, config: Any) -> Trainable:
        if self._instance is not None:
            self._instance.config, self._instance._iteration = config, 0
            if self._instance.reset_config(config):
                return self._instance
            self.discard_instance()
        self._instance = trainable.as_class()(config)
        return self._instance

    @staticmethod
    def _save(session: _core.Session, instance: Trainable) -> str:
        folder = session.open_staging()
        save_into(instance, folder)
        return folder
