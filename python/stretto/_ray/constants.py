"""The keys that Ray keeps in several modules of constants."""

import enum

from stretto.tune.result import *  # noqa: F403

TRAIN_DATASET_KEY = "train"
EVALUATION_DATASET_KEY = "evaluation"
MODEL_KEY = "model"
TIMESTAMP = "timestamp"
EXPR_PARAM_FILE = "params.json"
EXPR_PARAM_PICKLE_FILE = "params.pkl"
EXPR_PROGRESS_FILE = "progress.csv"
EXPR_RESULT_FILE = "result.json"
EXPR_ERROR_FILE = "error.txt"
EXPR_ERROR_PICKLE_FILE = "error.pkl"

# Searchers of other libraries fill these in, and raise or log them.
UNRESOLVED_SEARCH_SPACE = "{cls} was given tune's domains in `{par}`. Put them in param_space."
UNDEFINED_SEARCH_SPACE = "{cls} has no search space. Give it `{space}`, or set param_space."
UNDEFINED_METRIC_MODE = "{cls} needs a metric and a mode, and has {metric} and {mode}."


class Verbosity(enum.IntEnum):
    """The values of `verbose`."""

    V0_MINIMAL = 0
    V1_EXPERIMENT = 1
    V2_TRIAL_NORM = 2
    V3_TRIAL_DETAILS = 3
