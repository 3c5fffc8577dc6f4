"""Compares Stretto with the public API of the installed Ray's Tune, Train and AIR.

Ray's source is read and never imported. Run as a script, this prints what Stretto lacks.
"""

import ast
import importlib
import importlib.util
import inspect
import re
from pathlib import Path
from typing import NamedTuple

# Train's second version is public only through the packages that offer its names.
PRIVATE_PARTS = {"examples", "tests", "v2", "impl"}


class Gap(NamedTuple):
    # A name below `ray`, `Class.member`, or `callable(argument=)`.
    name: str
    # What a user is told. It is empty where Python's own error names the member or argument.
    error: str = ""


def _is_marked_public(node):
    return any("PublicAPI" in ast.unparse(it) for it in getattr(node, "decorator_list", ()))


def _listed_in_all(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "__all__":
            yield from ast.literal_eval(node.value)
        elif isinstance(node, ast.Call) and ast.unparse(node.func) == "__all__.extend":
            yield from ast.literal_eval(node.args[0])


def read_ray():
    """Ray's public names in full, and the definitions that it marks as public, by short name."""
    root = Path(importlib.util.find_spec("ray").origin).parent
    names, definitions = set(), {}
    for path in sorted(it for top in ("tune", "train", "air") for it in (root / top).rglob("*.py")):
        parts = path.relative_to(root).with_suffix("").parts
        text = path.read_text()
        if "examples" in parts or ("PublicAPI" not in text and "__all__" not in text):
            continue
        tree, is_package = ast.parse(text), parts[-1] == "__init__"
        parts = parts[:-1] if is_package else parts
        marked = list(filter(_is_marked_public, tree.body))
        for node in marked:
            definitions.setdefault((parts[0], node.name), []).append((parts, node))
        if not any(part in PRIVATE_PARTS or part.startswith("_") for part in parts):
            own = [*(node.name for node in marked), *(_listed_in_all(tree) if is_package else ())]
            names.update(".".join([*parts, name]) for name in own if not name.startswith("_"))
    return sorted(names), definitions


def _arguments_of(node):
    if isinstance(node, ast.ClassDef):
        own = [it for it in node.body if getattr(it, "name", "") == "__init__"]
        fields = [it.target.id for it in node.body if isinstance(it, ast.AnnAssign)]
        return _arguments_of(own[0]) if own else fields * ("dataclass" in ast.unparse(node))
    return [it.arg for it in (*node.args.args, *node.args.kwonlyargs)]


def _missing_arguments(name, ours, node):
    if not callable(ours):
        return
    taken = inspect.signature(ours.__init__ if inspect.isclass(ours) else ours).parameters
    if not any(it.kind is it.VAR_KEYWORD for it in taken.values()):
        for argument in _arguments_of(node):
            if argument not in (*taken, "self", "cls") and not argument.startswith("_"):
                yield Gap(f"{name}({argument}=)")


def _is_on_instances(kind, name):
    return re.search(rf"^    (    self\.)?{name}(:| =)", inspect.getsource(kind), re.MULTILINE)


def _missing_parts(ours, node):
    yield from _missing_arguments(node.name, ours, node)
    for member in node.body if isinstance(node, ast.ClassDef) else ():
        if not isinstance(member, ast.FunctionDef) or member.name.startswith("_"):
            continue
        name = f"{node.name}.{member.name}"
        if hasattr(ours, member.name):
            yield from _missing_arguments(name, getattr(ours, member.name), member)
        # Some classes get their other members from Lightning when an instance is made.
        elif not hasattr(ours, "_lightning_base") and not _is_on_instances(ours, member.name):
            yield Gap(name)


def gaps(names, definitions):
    found = set()
    for name in names:
        module, _, last = name.rpartition(".")
        scope = {}
        try:
            exec(f"from stretto.{module} import {last}", scope)
        except ImportError as error:
            found.add(Gap(name, str(error)))
            continue
        for parts, node in definitions.get((name.partition(".")[0], last), ()):
            place = ".".join(it for it in parts if it not in ("v2", "api"))
            if place.startswith(module):
                found.update(_missing_parts(scope[last], node))
    return sorted(found)


if __name__ == "__main__":
    for gap in gaps(*read_ray()):
        print(*gap)
