"""Hyperparameter tuning."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING
from typing import Any as _Any

from stretto._checkpoint import Checkpoint
from stretto._configs import CheckpointConfig, FailureConfig, RunConfig, SyncConfig, TuneConfig
from stretto._context import TuneContext, get_context
from stretto._resources import PlacementGroupFactory, ScalingConfig
from stretto._results.result import Result
from stretto._results.run import Diagnosis
from stretto._session import get_checkpoint, report
from stretto._trainable import Trainable, with_parameters, with_resources
from stretto.exceptions import TuneError
from stretto.tune import error, experiment, logger, schedulers, search, stopper
from stretto.tune.analysis import ExperimentAnalysis
from stretto.tune.callback import Callback
from stretto.tune.progress_reporter import CLIReporter, JupyterNotebookReporter, ProgressReporter
from stretto.tune.result_grid import ResultGrid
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
from stretto.tune.tune import run
from stretto.tune.tuner import Tuner

get_trial_resources = get_context().get_trial_resources

__all__ = [
    "CLIReporter",
    "Callback",
    "Checkpoint",
    "CheckpointConfig",
    "Diagnosis",
    "ExperimentAnalysis",
    "FailureConfig",
    "JupyterNotebookReporter",
    "PlacementGroupFactory",
    "ProgressReporter",
    "Result",
    "ResultGrid",
    "RunConfig",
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
    "choice",
    "create_scheduler",
    "create_searcher",
    "error",
    "experiment",
    "get_checkpoint",
    "get_context",
    "get_trial_resources",
    "grid_search",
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
    "report",
    "run",
    "sample_from",
    "schedulers",
    "search",
    "stopper",
    "uniform",
    "with_parameters",
    "with_resources",
]

if not _TYPE_CHECKING:

    def __getattr__(name: str) -> _Any:
        if name == "suggest":
            return _import_module("stretto.tune.suggest")
        raise AttributeError(f"module 'stretto.tune' has no attribute '{name}'")
