"""Optuna's API on Stretto's engine: `from stretto import optuna`. See docs/from-optuna.md."""

from typing import TYPE_CHECKING as _TYPE_CHECKING
from typing import Any as _Any

from stretto._api.asking.trial import Trial, TrialPruned
from stretto.optuna import (
    distributions,
    exceptions,
    logging,
    pruners,
    samplers,
    storages,
    study,
    trial,
)
from stretto.optuna._exchange import OnExportedStudies as _OnExportedStudies
from stretto.optuna.study import (
    Study,
    create_study,
    delete_study,
    from_optuna,
    get_all_study_names,
    load_study,
)
from stretto.optuna.trial import create_trial

#: Optuna's own modules, which must be installed. They are given a copy of the study.
importance: _Any = _OnExportedStudies("optuna.importance")
visualization: _Any = _OnExportedStudies("optuna.visualization")

__all__ = [
    "Study",
    "Trial",
    "TrialPruned",
    "create_study",
    "create_trial",
    "delete_study",
    "distributions",
    "exceptions",
    "from_optuna",
    "get_all_study_names",
    "importance",
    "load_study",
    "logging",
    "pruners",
    "samplers",
    "storages",
    "study",
    "trial",
    "visualization",
]

if not _TYPE_CHECKING:

    def __getattr__(name: str) -> _Any:
        raise AttributeError(
            f"stretto.optuna has no {name}. Optuna's own works on study.to_optuna(), and the "
            "pruning callbacks of optuna_integration take Stretto's trials."
        )
