"""The code that made a run's results."""

import os
from dataclasses import dataclass
from typing import Any

from stretto import _core
from stretto._shared.storage.location import Location
from stretto.tune._driver.users_code import records_in

__all__ = ["CodeRecord", "code_records"]


@dataclass(frozen=True)
class CodeRecord:
    """`files` has the SHA-256 of the script and of each module of the user's that it leads to."""

    files: dict[str, str]
    git_commit: str | None
    packages: dict[str, str]


def code_records(
    path: "str | os.PathLike[str]", storage_filesystem: Any = None
) -> list[CodeRecord]:
    """One for the start of the run in `path`, and one for each restore that had other code."""
    folder = Location.of(path, "path", storage_filesystem).fetched().folder
    return [CodeRecord(**record) for record in records_in(_core.Settings.read(folder))]
