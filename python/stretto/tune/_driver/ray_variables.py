"""Ray's environment variables that a script may count on."""

import os
import warnings

# Those that would change a run's results, files or signals in Ray, and what serves here.
_WITHOUT_EFFECT = {
    "RAY_AIR_LOCAL_CACHE_DIR": "Set RunConfig(storage_path=).",
    "RAY_TRAIN_CALLBACKS": "Set RunConfig(callbacks=).",
    "RAY_TUNE_CALLBACKS": "Set RunConfig(callbacks=).",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "Every trial gets result.json and progress.csv.",
    "TUNE_DISABLE_SIGINT_HANDLER": "Ctrl-C stops a run, which can be restored.",
    "TUNE_MAX_LEN_IDENTIFIER": "Set TuneConfig(trial_dirname_creator=).",
    "TUNE_RESTORE_RETRY_NUM": "Set FailureConfig(max_failures=).",
    "TUNE_RESULT_DELIM": 'Nested keys are joined by "/".',
    "TUNE_RESULT_DIR": "Set RunConfig(storage_path=).",
}


def warn_of_those_without_effect() -> None:
    for name, advice in _WITHOUT_EFFECT.items():
        if os.environ.get(name, "0") not in ("", "0"):
            warnings.warn(f"{name} has no effect in Stretto. {advice}", stacklevel=1)


def default_name(trainable_name: str) -> str:
    """Empty if an unnamed run is to have the date in its name."""
    return trainable_name if os.environ.get("TUNE_DISABLE_DATED_SUBDIR") == "1" else ""
