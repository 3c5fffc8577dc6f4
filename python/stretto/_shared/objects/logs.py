"""Carries the script's logging set-up to trials, which never run the script."""

import contextlib
import copy
import functools
import logging
import os
import pickle
import sys
from collections.abc import Callable
from typing import NamedTuple

from stretto._shared.objects.blob import Blob


def _destination(handler: logging.Handler) -> str:
    """A file's absolute path, "stdout" or "stderr"; empty for anything else."""
    if isinstance(handler, logging.FileHandler):
        return handler.baseFilename
    if not isinstance(handler, logging.StreamHandler):
        return ""
    for name in ("stderr", "stdout"):
        if handler.stream in (getattr(sys, name), getattr(sys, f"__{name}__")):
            return name
    path = getattr(handler.stream, "name", None)
    return os.path.abspath(path) if isinstance(path, str) and os.path.isfile(path) else ""


def _pickled(value: object) -> bytes:
    with contextlib.suppress(Exception):
        blob = Blob(value)
        if len(blob.parts) == 1:
            return bytes(blob.parts[0])
    return b""


def _loaded(payload: bytes) -> object:
    with contextlib.suppress(Exception):
        return pickle.loads(payload)
    return None


class _Handler(NamedTuple):
    destination: str
    level: int
    formatter: bytes
    filters: list[bytes]
    # A handler of a kind that only its own class can make, without its lock and its stream.
    whole: bytes

    @classmethod
    def of(cls, handler: logging.Handler) -> "_Handler | None":
        destination = _destination(handler)
        # What writes to the driver's memory has no counterpart in another process.
        in_memory = isinstance(handler, logging.StreamHandler) and not destination
        if in_memory or destination == os.devnull or isinstance(handler, logging.NullHandler):
            return None
        whole = b""
        if type(handler) is not logging.StreamHandler and not os.path.isabs(destination):
            bare = copy.copy(handler)
            vars(bare).update(lock=None, **({"stream": None} if destination else {}))
            # A buffer's records are the driver's to write.
            whole = b"" if hasattr(handler, "buffer") else _pickled(bare)
        filters = [_pickled(it) for it in handler.filters]
        return cls(destination, handler.level, _pickled(handler.formatter), filters, whole)

    def make(self) -> logging.Handler:
        """What cannot be made here writes to the trial's stderr, so that no record is lost."""
        stream = sys.stdout if self.destination == "stdout" else sys.stderr
        if isinstance(handler := _loaded(self.whole), logging.Handler):
            logging.Handler.__init__(handler)
            if self.destination:
                vars(handler)["stream"] = stream
        elif os.path.isdir(os.path.dirname(self.destination)):
            # Many processes share the file, so none may empty or rotate it.
            handler = logging.FileHandler(self.destination, "a", "utf-8", delay=True)
        else:
            handler = logging.StreamHandler(stream)
        handler.setLevel(self.level)
        if isinstance(formatter := _loaded(self.formatter), logging.Formatter):
            handler.setFormatter(formatter)
        _add_filters(handler, self.filters)
        return handler


def _add_filters(filterer: logging.Filterer, filters: list[bytes]) -> None:
    filterer.filters += filter(None, map(_loaded, filters))  # type: ignore[arg-type]


def _add_in_place_of_copy(
    logger: logging.Logger, copies: list[logging.Handler], handler: logging.Handler
) -> None:
    """A module that adds a handler on import does so again in each trial."""
    for old in copies:
        place = _destination(old)
        if place == _destination(handler) and (place or type(old) is type(handler)):
            logger.removeHandler(old)
    type(logger).addHandler(logger, handler)


class LoggingSetup:
    """That of the process which makes it. Loggers go by name, and the root's is empty."""

    def __init__(self, is_library: Callable[[str], bool]) -> None:
        """A library sets its loggers up itself, but for the levels and files that a script adds."""
        self.disabled_up_to = logging.root.manager.disable
        self.level_names = dict(logging._levelToName)
        self.levels: dict[str, int] = {}
        self.not_propagating: list[str] = []
        self.disabled: list[str] = []
        self.handlers: dict[str, list[_Handler]] = {}
        self.filters: dict[str, list[bytes]] = {}
        for name, logger in [("", logging.root), *logging.root.manager.loggerDict.items()]:
            if not isinstance(logger, logging.Logger):
                continue
            if logger.level or not name:
                self.levels[name] = logger.level
            if logger.disabled:
                self.disabled.append(name)
            handlers = logger.handlers
            if is_library(name.partition(".")[0]):
                handlers = [it for it in handlers if isinstance(it, logging.FileHandler)]
            else:
                if not logger.propagate:
                    self.not_propagating.append(name)
                if logger.filters:
                    self.filters[name] = [_pickled(it) for it in logger.filters]
            if copies := list(filter(None, map(_Handler.of, handlers))):
                self.handlers[name] = copies

    def set_levels(self) -> None:
        """This runs none of the user's code, so it can be done once, before the forks."""
        for level, name in self.level_names.items():
            logging.addLevelName(level, name)
        for name, level in self.levels.items():
            logging.getLogger(name).level = level
        for name in self.not_propagating:
            logging.getLogger(name).propagate = False
        for name in self.disabled:
            logging.getLogger(name).disabled = True
        # It also makes the loggers forget which levels were enabled.
        logging.disable(self.disabled_up_to)

    def add_handlers(self) -> None:
        for name, filters in self.filters.items():
            _add_filters(logging.getLogger(name), filters)
        for name, handlers in self.handlers.items():
            logger, copies = logging.getLogger(name), [it.make() for it in handlers]
            taken = {_destination(it) for it in logger.handlers} - {""}
            logger.handlers += [it for it in copies if _destination(it) not in taken]
            vars(logger)["addHandler"] = functools.partial(_add_in_place_of_copy, logger, copies)
