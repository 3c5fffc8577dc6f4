"""Hyperparameter tuning. Start with `Tuner`.

A config is one choice of hyperparameters, and a trial is one training with one config. A run is all
the trials of one search. The driver is the process that starts the run; trials have processes of
their own.
"""

from typing import TYPE_CHECKING as _TYPE_CHECKING
from typing import Any as _Any

from stretto._api.checkpoint import Checkpoint
from stretto._api.configs import CheckpointConfig, FailureConfig, RunConfig, SyncConfig, TuneConfig
from stretto._api.context import TuneContext, get_context
from stretto._api.resources import PlacementGroupFactory, ScalingConfig
from stretto._api.results.result import Result
from stretto._api.results.run import Diagnosis
from stretto._api.results.winner import Winner
from stretto._api.retired import (
    checkpoint_dir,
    get_trial_dir,
    get_trial_id,
    get_trial_name,
    is_session_enabled,
)
from stretto._api.session import get_checkpoint, report
from stretto._api.trainable import Trainable, register_trainable, with_parameters, with_resources
from stretto._shared.ray_names import submodule as _submodule
from stretto.exceptions import TuneError
from stretto.tune import experiment, logger, result, schedulers, search, stopper, utils
from stretto.tune.analysis import ExperimentAnalysis
from stretto.tune.callback import Callback
from stretto.tune.experiment import Experiment
from stretto.tune.progress_reporter import CLIReporter, JupyterNotebookReporter, ProgressReporter
from stretto.tune.replays import ReplayResult, replay
from stretto.tune.result_grid import ResultGrid
from stretto.tune.run_handle import RunHandle
from stretto.tune.schedulers import create_scheduler
from stretto.tune.search import create_searcher
from stretto.tune.search.sample import (
    choice,
    grid_search,
    lograndint,
    loguniform,
    qlograndint,
    qloguniform,
    qrandint,
    qrandn,
    quniform,
    randint,
    randn,
    sample_from,
    uniform,
)
from stretto.tune.stopper import Stopper
from stretto.tune.study import Study, Suggestion
from stretto.tune.tune import run, run_experiments
from stretto.tune.tuner import Tuner

get_trial_resources = get_context().get_trial_resources

__all__ = [
    "CLIReporter",
    "Callback",
    "Checkpoint",
    "CheckpointConfig",
    "Diagnosis",
    "Experiment",
    "ExperimentAnalysis",
    "FailureConfig",
    "JupyterNotebookReporter",
    "PlacementGroupFactory",
    "ProgressReporter",
    "ReplayResult",
    "Result",
    "ResultGrid",
    "RunConfig",
    "RunHandle",
    "ScalingConfig",
    "Stopper",
    "Study",
    "Suggestion",
    "SyncConfig",
    "Trainable",
    "TuneConfig",
    "TuneContext",
    "TuneError",
    "Tuner",
    "Winner",
    "checkpoint_dir",
    "choice",
    "create_scheduler",
    "create_searcher",
    "error",
    "experiment",
    "get_checkpoint",
    "get_context",
    "get_trial_dir",
    "get_trial_id",
    "get_trial_name",
    "get_trial_resources",
    "grid_search",
    "is_session_enabled",
    "logger",
    "lograndint",
    "loguniform",
    "qlograndint",
    "qloguniform",
    "qrandint",
    "qrandn",
    "quniform",
    "randint",
    "randn",
    "register_trainable",
    "replay",
    "report",
    "result",
    "run",
    "run_experiments",
    "sample_from",
    "schedulers",
    "search",
    "stopper",
    "uniform",
    "utils",
    "with_parameters",
    "with_resources",
]

if not _TYPE_CHECKING:

    def __getattr__(name: str) -> _Any:
        return _submodule(__name__, name, ("integration",))
