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
    """Identifies the code that a run was started or restored with.

    Attributes:
        files: The SHA-256 of the script, and of each module of yours that it leads to.
        git_commit: The commit of the script's repository, if it is in one.
        packages: The versions of installed packages, by name.
    """

    files: dict[str, str]
    git_commit: str | None
    packages: dict[str, str]


def code_records(
    path: "str | os.PathLike[str]", storage_filesystem: Any = None
) -> list[CodeRecord]:
    """Returns a record for the start of a run, and one for each restore that had other code.

    Args:
        path: The run's folder.
        storage_filesystem: A `pyarrow.fs.FileSystem` that the path lies on. A local path or a URI
            such as `s3://bucket/runs` needs none.
    """
    run = Location.of(path, "path", storage_filesystem).fetched().run_path
    return [CodeRecord(**record) for record in records_in(_core.Settings.read(run))]
