"""Makes imports give the user's modules as they were when the run began."""

import contextlib
import importlib.util
import linecache
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import CodeType, ModuleType


class _KeptLoader(SourceFileLoader):
    def __init__(self, name: str, path: str, source: bytes) -> None:
        super().__init__(name, path)
        self._source = source

    def _is_unchanged(self) -> bool:
        try:
            return self.get_data(self.path) == self._source
        except OSError:
            return False

    def get_code(self, fullname: str) -> CodeType | None:
        # The usual way has the bytecode cache. The file may be saved while that is read.
        if self._is_unchanged() and (code := super().get_code(fullname)) and self._is_unchanged():
            return code
        lines = self.get_source(fullname).splitlines(keepends=True)
        linecache.cache[self.path] = (len(self._source), None, lines, self.path)
        return self.source_to_code(self._source, self.path)

    def get_source(self, fullname: str) -> str:
        return importlib.util.decode_source(self._source)


class _Finder:
    """It leaves the search to the other finders, and changes only how their find is loaded."""

    def __init__(self) -> None:
        self.sources: Mapping[str, bytes] = {}
        self.last_names: set[str] = set()
        self.after_import: dict[str, Callable[[str], None]] = {}

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        last = name.rpartition(".")[2]
        if last not in self.last_names and name not in self.after_import:
            return None
        others = (it for it in sys.meta_path if it is not self and hasattr(it, "find_spec"))
        spec = next(filter(None, (it.find_spec(name, path, target) for it in others)), None)
        if spec is None or spec.origin is None:
            return self._deleted(name, last, sys.path if path is None else path) or spec
        if type(spec.loader) is SourceFileLoader:
            if (source := self.sources.get(os.path.abspath(spec.origin))) is not None:
                spec.loader = _KeptLoader(name, spec.origin, source)
            if name in self.after_import:
                self._announce(name, spec.loader)
        return spec

    def _deleted(self, name: str, last: str, folders: Sequence[str]) -> ModuleSpec | None:
        for folder in folders:
            for ending in ("/__init__.py", ".py"):
                if (file := os.path.abspath(os.path.join(folder, last + ending))) in self.sources:
                    loader = _KeptLoader(name, file, self.sources[file])
                    return importlib.util.spec_from_file_location(name, file, loader=loader)
        return None

    def _announce(self, name: str, loader: SourceFileLoader) -> None:
        def execute(module: ModuleType) -> None:
            del vars(loader)["exec_module"]
            loader.exec_module(module)
            self.after_import[name](name)

        vars(loader)["exec_module"] = execute


_finder = _Finder()


def _install() -> None:
    if _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)


def keep_to(sources: Mapping[str, bytes]) -> None:
    """`sources` has the text of each file, by its absolute path."""
    _finder.sources = sources
    stems = (path.removesuffix(".py").removesuffix("/__init__") for path in sources)
    _finder.last_names = set(map(os.path.basename, stems))
    _install()


def call_after_import(name: str, call: Callable[[str], None]) -> None:
    _finder.after_import[name] = call
    _install()


@contextlib.contextmanager
def calls_undone() -> Iterator[None]:
    """Whatever is given to `call_after_import` meanwhile is forgotten at the end."""
    before, was_installed = dict(_finder.after_import), _finder in sys.meta_path
    try:
        yield
    finally:
        _finder.after_import = before
        if not was_installed and _finder in sys.meta_path:
            sys.meta_path.remove(_finder)
