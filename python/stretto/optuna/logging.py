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
    return logging.getLogger(name)


def get_verbosity() -> int:
    return _logger.getEffectiveLevel()


def set_verbosity(verbosity: int) -> None:
    _logger.setLevel(verbosity)


def enable_default_handler() -> None:
    _logger.addHandler(_handler)


def disable_default_handler() -> None:
    _logger.removeHandler(_handler)


def enable_propagation() -> None:
    _logger.propagate = True


def disable_propagation() -> None:
    _logger.propagate = False


if not _logger.handlers:
    enable_default_handler()
    disable_propagation()
    set_verbosity(_logger.level or INFO)
