"""Optuna's API on Stretto's engine: `from stretto import optuna`. Start with `create_study`.

Here the function to optimise, which is called the objective, asks a `Trial` for its parameters as
it runs. A sampler chooses their values, and a pruner says when to give a trial up.
"""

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
