"""Optuna's ways to name a storage. Each stands for a folder, in which every study is a run."""

import os
import types
import urllib.parse
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from stretto.optuna._theirs import is_optunas

__all__ = ["InMemoryStorage", "JournalFileBackend", "JournalStorage", "RDBStorage", "journal"]


class InMemoryStorage:
    """Keeps a study in a temporary folder, which is deleted with the study's object."""


class RDBStorage:
    """Keeps studies in a folder beside an SQLite file, named like it with `.stretto` added.

    Args:
        url: The file's URL, such as `sqlite:///studies.db`. Other databases are refused.
        engine_kwargs: It has no effect, since no database is opened.
        **heartbeat_options: They have no effect.
    """

    def __init__(self, url: str, engine_kwargs: Any = None, **heartbeat_options: Any) -> None:
        self.url = url


class JournalFileBackend:
    """Names a file for a `JournalStorage`.

    Args:
        file_path: The file's path.
        lock_obj: It has no effect.
    """

    def __init__(self, file_path: str, lock_obj: Any = None) -> None:
        self.file_path = file_path


class JournalStorage:
    """Keeps studies in a folder beside a file, named like it with `.stretto` added.

    Args:
        log_storage: What names the file.
    """

    def __init__(self, log_storage: JournalFileBackend) -> None:
        self.log_storage = log_storage


JournalFileStorage = JournalFileBackend
journal = types.SimpleNamespace(
    JournalFileBackend=JournalFileBackend, JournalStorage=JournalStorage
)


@dataclass(frozen=True)
class Place:
    folder: str
    # If Optuna has written a file there, this makes its storage from the optuna module.
    of_optuna: Callable[[Any], Any] | None = None

    def study_folder(self, name: str) -> str:
        return os.path.join(self.folder, urllib.parse.quote(name, safe=" ").replace(".", "%2E"))


def _beside(file: str, of_optuna: Callable[[Any], Any]) -> Place:
    has_data = os.path.isfile(file) and os.path.getsize(file) > 0
    return Place(f"{os.path.abspath(file)}.stretto", of_optuna if has_data else None)


def _own_storage(theirs: Any) -> Any:
    if type(theirs).__name__ == "InMemoryStorage":
        return None
    if file := getattr(getattr(theirs, "_backend", None), "_file_path", None):
        return JournalStorage(JournalFileBackend(file))
    return getattr(theirs, "url", theirs)


def place_of(storage: Any) -> Place | None:
    """None for one that keeps nothing."""
    storage = _own_storage(storage) if is_optunas(storage) else storage
    if storage is None or isinstance(storage, InMemoryStorage):
        return None
    if isinstance(storage, JournalStorage):
        file = os.fspath(storage.log_storage.file_path)
        return _beside(
            file,
            lambda it: it.storages.JournalStorage(it.storages.journal.JournalFileBackend(file)),
        )
    url = storage.url if isinstance(storage, RDBStorage) else storage
    if not isinstance(url, str | os.PathLike):
        raise TypeError(f"storage must be a folder or a URL, not {type(storage).__name__}.")
    scheme, is_url, rest = os.fspath(url).partition("://")
    if not is_url:
        return Place(os.path.abspath(os.path.expanduser(url)))
    if scheme != "sqlite":
        raise ValueError(
            f"Stretto keeps a study in a folder, and not in {scheme}. Pass a folder as storage. "
            "optuna.from_optuna(study, storage=folder) brings an existing study along."
        )
    file = rest[1:].partition("?")[0]
    return None if file in ("", ":memory:") else _beside(file, lambda optuna: url)
