"""The user's code as it is when a run begins: a copy for the trials, and a record of it."""

import contextlib
import os
import re
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from stretto import _core
from stretto._shared.objects.blob import Blob
from stretto._standalone.code import imports_in
from stretto._standalone.installed import is_users_file, places_of
from stretto._standalone.variables import variables_set_in

_MAY_SET_A_VARIABLE = re.compile(rb"environb?\b(?!\.get\()|putenv|unsetenv|load_dotenv")
_MOST_CHANGES_NAMED = 12


def _installed_in(folder: str) -> list[str]:
    """The names of the folders in which installers describe each package."""
    try:
        return sorted(it for it in os.listdir(folder) if it.endswith((".dist-info", ".egg-info")))
    except OSError:
        return []


def _versions(descriptions: Iterable[str]) -> dict[str, str]:
    """Their names say it, and importlib.metadata would take longer than a run's start."""
    versions = {"python": sys.version.split()[0], "stretto": _core.VERSION}
    for entry in descriptions:
        name, *rest = entry.rpartition(".")[0].split("-")
        if rest:
            versions.setdefault(name.lower().replace("_", "-"), rest[0])
    return versions


class UsersCode:
    def __init__(self, import_path: list[str], names: Iterable[str]) -> None:
        """`names` are modules that the trainable may import."""
        self._script = next(iter(places_of("__main__")), "")
        installed = {folder: _installed_in(folder) for folder in import_path}
        self._packages = _versions(it for found in installed.values() for it in found)
        # `pip install --target` and the like put whole libraries on the import path.
        self._libraries = {
            folder
            for folder, found in installed.items()
            if any(it.endswith(".dist-info") for it in found)
        } - {os.path.dirname(self._script), os.getcwd()}
        self._roots = [it for it in installed if is_users_file(it) and it not in self._libraries]
        self.used, spare = self._copy([it for it in list(sys.modules) if "." not in it], names)
        self.sources = {**spare, **self.used}

    def _copy(
        self, loaded: Iterable[str], names: Iterable[str]
    ) -> tuple[dict[str, bytes], dict[str, bytes]]:
        places = [
            place
            for name in sorted(set(loaded) - sys.stdlib_module_names - {"stretto"})
            for place in places_of(name)
            if is_users_file(place) and os.path.dirname(place) not in self._libraries
        ]
        return _core.copy_sources(
            self._roots,
            [it for it in places if it.endswith(".py") or os.path.isdir(it)],
            {part for name in names for part in name.split(".")},
        )

    def variables_set(self, blobs: Iterable[Blob]) -> set[str]:
        """The environment variables that a trial may set. What only the driver runs is left out."""
        found: set[str] = set()
        names: set[str] = set()
        for blob in blobs:
            names |= blob.imported
            for function in blob.functions:
                if not str(function.__module__).startswith(("stretto.", "cloudpickle.")):
                    found |= variables_set_in(function.__code__)
                    names |= imports_in(function.__code__)
        packages = {name.partition(".")[0] for name in names} - {"__main__"}
        for path, source in self._copy(packages, names)[0].items():
            if path != self._script and _MAY_SET_A_VARIABLE.search(source):
                with contextlib.suppress(SyntaxError, ValueError):
                    found |= variables_set_in(compile(source, path, "exec", dont_inherit=True))
        return found

    def record(self) -> dict[str, Any]:
        """Files are named as on the import path, so that a project which has moved is the same."""
        roots = sorted((root + os.sep for root in self._roots), key=len, reverse=True)
        files: dict[str, str] = {}
        for path, source in self.used.items():
            name = path.removeprefix(next(filter(path.startswith, roots), ""))
            name = (path if name in files else name).encode(errors="backslashreplace").decode()
            files[name] = _core.sha256_of(source)
        has_script = self._script in self.used
        return {
            "files": files,
            "git_commit": _core.git_commit(
                os.path.dirname(self._script) if has_script else os.getcwd()
            ),
            "packages": self._packages,
        }


def _changes(before: Mapping[str, Any], now: Mapping[str, Any]) -> Iterator[str]:
    """A package that is new cannot have made the earlier results, and is left out."""
    if before["git_commit"] != now["git_commit"]:
        yield f"the git commit was {before['git_commit']!s:.10} and is {now['git_commit']!s:.10}"
    for name, digest in before["files"].items():
        if now["files"].get(name) != digest:
            yield f"{name} {'has changed' if name in now['files'] else 'is gone or no longer used'}"
    for name in sorted(now["files"].keys() - before["files"].keys()):
        yield f"{name} is new"
    for name, version in before["packages"].items():
        if now["packages"].get(name) != version:
            yield f"{name} was {version} and is {now['packages'].get(name, 'not installed')}"


def records_in(settings: _core.Settings) -> list[dict[str, Any]]:
    return list((settings.get_frontend(_core.Opaque) or {}).get("code", []))


def keep_record(
    record: dict[str, Any], earlier: list[dict[str, Any]], settings: _core.Settings
) -> None:
    """Stores it after those of the run's earlier starts, and says how it differs from the last."""
    changes = list(_changes(earlier[-1], record)) if earlier else []
    if changes:
        unnamed = len(changes) - _MOST_CHANGES_NAMED
        warnings.warn(
            "The run goes on with other code than it had: "
            + "; ".join(changes[:_MOST_CHANGES_NAMED])
            + (f"; and {unnamed} more" if unnamed > 0 else "")
            + ". Its earlier results may not compare with the new ones.",
            stacklevel=6,
        )
    records = [*earlier, record] if changes or not earlier else earlier
    settings.set_frontend({**settings.get_frontend(_core.Opaque), "code": records}, str)


def changes_since(record: Mapping[str, Any]) -> list[str]:
    """Files that only one side uses are left out, since another script may be asking."""
    now = UsersCode([os.path.abspath(path) for path in sys.path], []).record()
    shared = now["files"].keys() & record["files"].keys()
    before, after = (
        {**side, "files": {name: side["files"][name] for name in sorted(shared)}, "git_commit": ""}
        for side in (record, now)
    )
    return list(_changes(before, after))[:_MOST_CHANGES_NAMED]
