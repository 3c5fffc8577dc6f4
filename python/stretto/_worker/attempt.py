"""One start of a trial, in a worker or in a replay."""

import inspect
import os
from collections.abc import Callable, Iterable
from typing import Any

from stretto._api import session as _session
from stretto._api.retired import retired_argument
from stretto._api.trainable import Bound
from stretto._worker.class_trials import ClassTrials
from stretto._worker.threads import set_thread_count


def set_up(trial: _session.RunningTrial, refreshers: Iterable[Callable[[], None]]) -> None:
    """Gives this process the trial's variables, threads and working directory."""
    launch, job = trial.launch, trial.job
    for name, value in launch.environment(job.sees_gangs_gpus):
        os.environ[name] = value
    for refresh in refreshers:
        refresh()
    if launch.threads and (
        launch.rank.added or os.environ.get("OMP_NUM_THREADS") != str(launch.threads)
    ):
        set_thread_count(launch.threads)
    if job.working_directory == "temporary":
        trial.session.enter_temporary_folder()
    elif job.working_directory == "results":
        os.makedirs(launch.trial_path, exist_ok=True)
        os.chdir(launch.trial_path)
    elif job.working_directory == "driver":
        os.chdir(job.driver_directory)
    else:
        trial.session.enter_working_folder()


def run(trial: _session.RunningTrial, trainable: Bound, config: Any, classes: ClassTrials) -> None:
    trial.is_class = trainable.is_class
    if trainable.is_class:
        classes.run(trial, trainable, config)
        return
    trial.session.begin(is_reused=trial.job.reuse)
    returned = trainable(config, **{it: retired_argument(it) for it in trial.job.retired})
    for value in returned if inspect.isgenerator(returned) else [returned]:
        if value is not None:
            trial.report(_session.as_metrics(value, f"{trainable.__name__} may return or yield"))
    if trial.unreported:
        trial.report(trial.last_metrics)


def is_clean_exit(error: BaseException) -> bool:
    return isinstance(error, _session.TrialStopped) or (
        type(error) is SystemExit and error.code in (None, 0)
    )
