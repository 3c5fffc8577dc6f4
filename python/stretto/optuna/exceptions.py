"""The errors and warnings that scripts written for Optuna name."""

from stretto._api.asking.trial import TrialPruned

__all__ = ["DuplicatedStudyError", "ExperimentalWarning", "OptunaError", "TrialPruned"]


class OptunaError(Exception):
    """The base of a study's own errors."""


class DuplicatedStudyError(OptunaError):
    """The storage has a study of that name already."""


class ExperimentalWarning(Warning):
    """Stretto never gives it. Scripts name it to silence it."""
