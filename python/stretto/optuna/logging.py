"""How much a study says. At INFO, which is the default, it prints a line for each trial."""

import logging
from logging import CRITICAL, DEBUG, ERROR, FATAL, INFO, WARN, WARNING

__all__ = [
    "CRITICAL",
    "DEBUG",
    "ERROR",
    "FATAL",
    "INFO",
    "WARN",
    "WARNING",
    "disable_default_handler",
    "disable_propagation",
    "enable_default_handler",
    "enable_propagation",
    "get_logger",
    "get_verbosity",
    "set_verbosity",
]

# Scripts reach it through the logging module by Optuna's name too.
_logger = logging.getLogger("optuna")
_handler = logging.StreamHandler()


def get_logger(name: str = "optuna") -> logging.Logger:
    """Returns one of Python's loggers.

    Args:
        name: Its name. Studies write to the default one.
    """
    return logging.getLogger(name)


def get_verbosity() -> int:
    """Returns the level below which a study's messages are dropped."""
    return _logger.getEffectiveLevel()


def set_verbosity(verbosity: int) -> None:
    """Sets the level below which a study's messages are dropped.

    Args:
        verbosity: A level, such as `WARNING`, which leaves out the line for each trial.
    """
    _logger.setLevel(verbosity)


def enable_default_handler() -> None:
    """Has a study's messages printed to standard error, as they are at first."""
    _logger.addHandler(_handler)


def disable_default_handler() -> None:
    """Stops a study's messages from being printed to standard error."""
    _logger.removeHandler(_handler)


def enable_propagation() -> None:
    """Passes a study's messages on to the root logger too."""
    _logger.propagate = True


def disable_propagation() -> None:
    """Keeps a study's messages from the root logger, as they are at first."""
    _logger.propagate = False


if not _logger.handlers:
    enable_default_handler()
    disable_propagation()
    set_verbosity(_logger.level or INFO)
