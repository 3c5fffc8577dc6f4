"""Hands studies to the real Optuna, which is imported only for this."""

import datetime
import functools
import importlib
import types
from collections.abc import Sequence
from typing import Any

from stretto.optuna.trial import FrozenTrial


def real_optuna(purpose: str, module: str = "optuna") -> types.ModuleType:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if error.name != "optuna":
            raise
        raise ImportError(f"Optuna itself is needed {purpose}. Run: pip install optuna") from None


def _exported_trial(optuna: Any, trial: FrozenTrial) -> Any:
    kinds = optuna.distributions
    # Optuna wants times, which a trial that was killed has not left.
    start = trial.datetime_start or datetime.datetime.now()
    exported = optuna.trial.FrozenTrial(
        number=trial.number,
        trial_id=trial.number,
        state=optuna.trial.TrialState[trial.state.name],
        value=None,
        values=trial.values,
        datetime_start=start,
        datetime_complete=trial.datetime_complete or (start if trial.state.is_finished() else None),
        params=trial.params,
        distributions={
            name: getattr(kinds, type(it).__name__)(**vars(it))
            for name, it in trial.distributions.items()
        },
        user_attrs=trial.user_attrs,
        system_attrs=dict(trial.system_attrs),
        intermediate_values=trial.intermediate_values,
    )
    for key, value in trial.constraints.items():
        exported.set_constraint(key, value)
    return exported


def exported(study: Any, trials: Sequence[FrozenTrial], storage: Any) -> Any:
    optuna = real_optuna("to export a study")
    copy = optuna.create_study(
        study_name=study.study_name,
        storage=storage,
        directions=[it.name.lower() for it in study.directions],
    )
    for key, value in study.user_attrs.items():
        copy.set_user_attr(key, value)
    if study.metric_names:
        copy.set_metric_names(study.metric_names)
    copy.add_trials(_exported_trial(optuna, trial) for trial in trials)
    return copy


def _as_optunas(argument: Any) -> Any:
    if isinstance(argument, list):
        return list(map(_as_optunas, argument))
    return argument.to_optuna() if hasattr(argument, "to_optuna") else argument


class OnExportedStudies:
    """Stands for one of Optuna's modules, and gives its functions a copy of each study."""

    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        found = getattr(real_optuna(f"for {self._module}", self._module), name)
        if isinstance(found, types.ModuleType):
            return OnExportedStudies(found.__name__)
        if not isinstance(found, types.FunctionType):
            return found

        @functools.wraps(found)
        def call(*arguments: Any, **named: Any) -> Any:
            return found(
                *map(_as_optunas, arguments), **{k: _as_optunas(v) for k, v in named.items()}
            )

        return call
