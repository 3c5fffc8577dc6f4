"""Finds the variable that makes an object unpicklable."""

import functools
import types
from collections.abc import Iterator

from stretto._shared.arguments import refuse_ray_modules
from stretto._shared.objects.blob import Blob
from stretto._standalone.code import names_in

_MOST_TRIES = 2000


def _parts(value: object) -> Iterator[tuple[str, object]]:
    """What a value refers to. A label that starts with "." or "[" extends the path to it."""
    if isinstance(value, types.FunctionType):
        for name, cell in zip(value.__code__.co_freevars, value.__closure__ or (), strict=True):
            if cell != types.CellType():
                yield name, cell.cell_contents
        for name in names_in(value.__code__) & value.__globals__.keys():
            yield name, value.__globals__[name]
        positional = value.__code__.co_varnames[: value.__code__.co_argcount]
        yield from zip(reversed(positional), reversed(value.__defaults__ or ()), strict=False)
        yield from (value.__kwdefaults__ or {}).items()
    elif isinstance(value, types.MethodType):
        yield from (("self", value.__self__), ("", value.__func__))
    elif isinstance(value, functools.partial):
        yield from (("", value.func), (".args", value.args), *value.keywords.items())
    elif isinstance(value, dict):
        yield from ((f"[{key!r}]", item) for key, item in value.items())
    elif isinstance(value, list | tuple):
        yield from ((f"[{index}]", item) for index, item in enumerate(value))
    else:
        yield from ((f".{name}", item) for name, item in getattr(value, "__dict__", {}).items())
        if not isinstance(value, type):
            yield "", type(value)


def _is_picklable(value: object, on_cpu: bool) -> bool:
    try:
        Blob(value, on_cpu=on_cpu)
    except Exception:
        return False
    return True


def _find(value: object, path: str, seen: set[int], on_cpu: bool) -> tuple[str, object] | None:
    """None if all that is wrong with the value is a cycle back to where the search has been."""
    leads_back = False
    for label, part in _parts(value):
        if len(seen) > _MOST_TRIES or isinstance(part, types.GetSetDescriptorType):
            continue
        if not _is_picklable(part, on_cpu):
            leads_back = True
            if id(part) not in seen:
                seen.add(id(part))
                extends = label[:1] in ("", ".", "[")
                if found := _find(part, path + label if extends else label, seen, on_cpu):
                    return found
    return None if leads_back else (path, value)


def pickled(
    value: object, name: str, refusal: str = "", *, stored: bool = False, on_cpu: bool = False
) -> Blob:
    """Pickles a value that the user knows by `name`, or says which part of it is in the way.

    `refusal` is that message, with {} for the part.
    """
    try:
        blob = Blob(value, stored=stored, on_cpu=on_cpu)
    except Exception as error:
        path, culprit = _find(value, name, {id(value)}, on_cpu) or (name, value)
        kind = f"{type(culprit).__module__}.{type(culprit).__qualname__}".removeprefix("builtins.")
        part = "it is" if path == name else f"it refers to '{path}',"
        refusal = refusal or (
            f"'{name}' cannot be sent to a trial's process: {{}}. Create that object inside the "
            "trial instead."
        )
        cause = f"{part} a {kind}, which cannot be pickled ({error})"
        raise TypeError(refusal.replace("{}", cause)) from None
    refuse_ray_modules(name, blob.modules)
    return blob
