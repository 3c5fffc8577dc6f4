"""Reads a Python program and its own modules, to see what can be imported before it starts."""

import ast
import contextlib
import os
import sys
from collections.abc import Iterator

from .installed import is_users_file
from .packages import HEAVY_PACKAGES, MUST_COME_FIRST, installed_place, package_of
from .variables import variables_set_in

_IMPORTS = (ast.Import, ast.ImportFrom)


def first_import_folder(target: list[str]) -> str:
    """What Python puts at the front of `sys.path`."""
    if target[0] in ("-c", "-m"):
        return "" if target[0] == "-c" else os.getcwd()
    return os.path.dirname(os.path.realpath(target[0]))


def _stamp(path: str) -> tuple[int, int] | None:
    with contextlib.suppress(OSError):
        status = os.stat(path)
        return status.st_mtime_ns, status.st_size
    return None


class Scan:
    """`target` is a script, or "-m" or "-c" and its value. `path` is the program's `sys.path`."""

    def __init__(self, target: list[str], path: list[str]) -> None:
        self._target = self._name_in(target)
        self._path = path
        self._roots = [it for it in map(os.path.abspath, path) if is_users_file(it)]
        self._stamps: dict[str, tuple[int, int] | None] = {}
        self._is_prepared = False
        # Heavy modules that it imports at its start, before it could have prepared anything for
        # them; and those that it imports there afterwards.
        self.leading: list[str] = []
        self.following: list[str] = []
        self.variables: set[str] = set()
        # Why nothing may be imported for it.
        self.obstacle = ""

        self._later: list[tuple[ast.AST, str]] = []
        if target[0] == "-c":
            self._read_source(target[1], "<string>", is_run=True)
        elif target[0] == "-m":
            self._follow(f"{target[1]}.__main__", self._roots, is_run=True)
        else:
            self._read(os.path.abspath(target[0]), is_run=True)
        while self._later:
            for module, roots in self._imports_of(*self._later.pop()):
                self._follow(module, roots, is_run=False)

    @staticmethod
    def _name_in(target: list[str]) -> list[str]:
        return target[: 2 if target[0] in ("-c", "-m") else 1]

    def still_describes(self, target: list[str]) -> bool:
        is_unchanged = all(_stamp(path) == stamp for path, stamp in self._stamps.items())
        return is_unchanged and self._name_in(target) == self._target

    def _read(self, path: str, *, is_run: bool) -> None:
        if path not in self._stamps:
            self._stamps[path] = _stamp(path)
            with contextlib.suppress(OSError), open(path, "rb") as file:
                self._read_source(file.read(), path, is_run=is_run)

    def _read_source(self, source: str | bytes, path: str, *, is_run: bool) -> None:
        try:
            tree = ast.parse(source, path)
            variables = variables_set_in(compile(tree, path, "exec", dont_inherit=True))
        except (SyntaxError, ValueError):
            return
        self.variables |= variables
        nodes = list(ast.walk(tree))
        self._later += [(node, path) for node in nodes if isinstance(node, _IMPORTS)]
        names = {
            ast.unparse(it) for it in nodes if isinstance(it, ast.Attribute) and it.attr == "path"
        }
        prepares = bool(variables) or "sys.path" in names
        for statement in tree.body if is_run else ():
            if isinstance(statement, _IMPORTS):
                for module, roots in self._imports_of(statement, path):
                    self._follow(module, roots, is_run=True)
            elif not (
                isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
            ):
                self._is_prepared |= prepares

    def _imports_of(self, node: ast.AST, path: str) -> Iterator[tuple[str, list[str]]]:
        """Each with the folders that it is looked for in."""
        if isinstance(node, ast.Import):
            yield from ((alias.name, self._roots) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            roots = [os.path.normpath(path + "/.." * node.level)] if node.level else self._roots
            for alias in node.names:
                yield ".".join(filter(None, (node.module, alias.name))), roots

    def _follow(self, module: str, roots: list[str], *, is_run: bool) -> None:
        package, parts = package_of(module), module.split(".")
        if roots is self._roots and package in MUST_COME_FIRST:
            self.obstacle = f"the program uses {package}, which must be imported first."
        elif roots is self._roots and package in HEAVY_PACKAGES and self._is_installed(package):
            if is_run:
                # The last part of the name may be no module, and then only fails to import.
                (self.following if self._is_prepared else self.leading).append(module)
            return
        for root in roots if package not in sys.builtin_module_names else ():
            for count in range(1, len(parts) + 1):
                stem = os.path.join(root, *parts[:count])
                for file in filter(os.path.isfile, (f"{stem}/__init__.py", f"{stem}.py")):
                    self._read(file, is_run=is_run)

    def _is_installed(self, package: str) -> bool:
        return installed_place(package, self._path) is not None
