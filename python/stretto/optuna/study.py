"""Makes, finds and imports studies."""

import os
import uuid
from collections.abc import Container, Sequence
from typing import Any

from stretto.optuna._exchange import real_optuna
from stretto.optuna._folder import StudyFolder
from stretto.optuna._study import Study, StudyDirection, new_study
from stretto.optuna.exceptions import DuplicatedStudyError
from stretto.optuna.storages import Place, place_of
from stretto.optuna.trial import FrozenTrial, TrialState

__all__ = [
    "MaxTrialsCallback",
    "Study",
    "StudyDirection",
    "create_study",
    "delete_study",
    "from_optuna",
    "get_all_study_names",
    "load_study",
]


def _mode_of(direction: Any) -> str:
    word = str(getattr(direction, "name", direction)).lower()
    if word not in ("minimize", "maximize"):
        raise ValueError(f'A direction must be "minimize" or "maximize", not {direction!r}.')
    return word[:3]


def _own_names(place: Place) -> list[str]:
    entries = sorted(os.listdir(place.folder)) if os.path.isdir(place.folder) else []
    folders = (StudyFolder.at(os.path.join(place.folder, entry)) for entry in entries)
    return [folder.read_notes()["name"] for folder in folders if folder.exists()]


def _optunas_names(place: Place) -> list[str]:
    if not place.of_optuna:
        return []
    optuna = real_optuna(f"to read the studies in {place.folder.removesuffix('.stretto')}")
    return list(optuna.get_all_study_names(place.of_optuna(optuna)))


def _exists(place: Place, name: str) -> bool:
    return StudyFolder.at(place.study_folder(name)).exists() or name in _optunas_names(place)


def create_study(
    *,
    storage: Any = None,
    sampler: Any = None,
    pruner: Any = None,
    study_name: str | None = None,
    direction: Any = None,
    load_if_exists: bool = False,
    directions: Sequence[Any] | None = None,
) -> Study:
    """Returns a new study, whose `optimize` runs the trials.

    Args:
        storage: A folder to keep the study in. An SQLite URL, or an object from `optuna.storages`,
            stands for a folder beside its file. By default the study goes when its object does.
        sampler: What chooses the parameters: an object from `optuna.samplers`, or the name of one
            of Stretto's searchers, such as `"auto"`. By default it is a `TPESampler`.
        pruner: What gives poor trials up: an object from `optuna.pruners`, or the name of one of
            Stretto's schedulers. By default it is a `MedianPruner`.
        study_name: The study's name in the storage. By default one is made up.
        direction: `"minimize"`, which is the default, or `"maximize"`.
        load_if_exists: If true, a stored study of that name goes on. Otherwise that is an error.
        directions: In place of `direction`, one for each value that the objective returns.

    Examples:
        ```python
        from stretto import optuna

        def objective(trial):
            x = trial.suggest_float("x", -10, 10)
            return (x - 2) ** 2

        study = optuna.create_study(direction="minimize")
        study.optimize(objective, n_trials=30)
        print(study.best_params)
        ```
    """
    if direction is not None and directions is not None:
        raise ValueError("Pass direction or directions, and not both.")
    modes = [_mode_of(it) for it in directions or [direction or "minimize"]]
    name, place = study_name or f"study-{uuid.uuid4().hex[:12]}", place_of(storage)
    if not place or not _exists(place, name):
        return new_study(place.study_folder(name) if place else None, name, modes, sampler, pruner)
    if not load_if_exists:
        raise DuplicatedStudyError(
            f"The storage has a study named '{name}'. To go on with it, pass load_if_exists=True."
        )
    study = load_study(study_name=name, storage=storage, sampler=sampler, pruner=pruner)
    if (direction or directions) and modes != study._modes:
        raise ValueError(f"'{name}' was stored with other directions: {study._modes}.")
    return study


def load_study(
    *, study_name: str | None, storage: Any, sampler: Any = None, pruner: Any = None
) -> Study:
    """Returns a stored study. One that Optuna wrote is copied first, and its file stays as it is.

    Args:
        study_name: The study's name, or `None` if the storage has only one.
        storage: The folder that holds the studies. An SQLite URL, or an object from
            `optuna.storages`, stands for a folder beside its file.
        sampler: What chooses the parameters: an object from `optuna.samplers`, or the name of one
            of Stretto's searchers, such as `"auto"`.
        pruner: What gives poor trials up: an object from `optuna.pruners`, or the name of one of
            Stretto's schedulers. By default it is a `MedianPruner`.
    """
    if study_name is None:
        if len(names := get_all_study_names(storage)) != 1:
            raise ValueError(f"The storage has the studies {names}. Name one.")
        study_name = names[0]
    if not (place := place_of(storage)) or not _exists(place, study_name):
        raise KeyError(f"The storage has no study named '{study_name}'.")
    if (folder := StudyFolder.at(place.study_folder(study_name))).exists():
        return Study(folder, sampler, pruner)
    assert place.of_optuna
    optuna = real_optuna("to import a study")
    theirs = optuna.load_study(study_name=study_name, storage=place.of_optuna(optuna))
    return from_optuna(theirs, storage=storage, sampler=sampler, pruner=pruner)


def from_optuna(
    study: Any, *, storage: Any = None, sampler: Any = None, pruner: Any = None
) -> Study:
    """Returns a copy of a study of Optuna itself. Its unfinished trials wait to be run.

    Args:
        study: The `optuna.Study` to copy.
        storage: Where to keep the copy, as in `create_study`.
        sampler: What chooses the parameters: an object from `optuna.samplers`, or the name of one
            of Stretto's searchers, such as `"auto"`.
        pruner: What gives poor trials up: an object from `optuna.pruners`, or the name of one of
            Stretto's schedulers. By default it is a `MedianPruner`.
    """
    path = (place := place_of(storage)) and place.study_folder(study.study_name)
    if path and StudyFolder.at(path).exists():
        raise DuplicatedStudyError(f"The storage has a study named '{study.study_name}'.")
    draft = new_study(
        None, study.study_name, list(map(_mode_of, study.directions)), sampler, pruner
    )
    draft.add_trials(study.get_trials(deepcopy=False))
    draft._folder.write_notes(user_attrs=study.user_attrs, metric_names=study.metric_names)
    # A copy that is cut off must not be taken for the whole study.
    return Study(draft._folder.copy_to(path), draft.sampler, draft.pruner) if path else draft


def get_all_study_names(storage: Any) -> list[str]:
    """Returns the names of the studies in a storage.

    Args:
        storage: The folder that holds the studies. An SQLite URL, or an object from
            `optuna.storages`, stands for a folder beside its file.
    """
    place = place_of(storage)
    return list(dict.fromkeys(_own_names(place) + _optunas_names(place))) if place else []


def delete_study(*, study_name: str, storage: Any) -> None:
    """Deletes a study's folder.

    Args:
        study_name: The study's name in the storage.
        storage: The folder that holds the studies. An SQLite URL, or an object from
            `optuna.storages`, stands for a folder beside its file.
    """
    if (place := place_of(storage)) and study_name in _optunas_names(place):
        raise ValueError(
            f"'{study_name}' is in Optuna's own file, which Stretto never changes. Delete it with "
            "Optuna, or choose another name."
        )
    load_study(study_name=study_name, storage=storage)._folder.delete()


class MaxTrialsCallback:
    """A callback for `optimize` that stops a study once it has enough trials, over all its starts.

    Args:
        n_trials: How many trials are enough.
        states: The states of the trials that count. With `None`, all do.
    """

    def __init__(
        self, n_trials: int, states: Container[TrialState] | None = (TrialState.COMPLETE,)
    ) -> None:
        self._most, self._states = n_trials, states

    def __call__(self, study: Study, trial: FrozenTrial) -> None:
        """Stops the study if it has enough trials.

        Args:
            study: The study.
            trial: The trial that has just ended.
        """
        if len(study.get_trials(deepcopy=False, states=self._states)) >= self._most:
            study.stop()
