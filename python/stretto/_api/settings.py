"""Hands users' arguments to the table of settings in src/journal/settings.h."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from stretto import _core
from stretto._shared import arguments as _arguments

_Function = TypeVar("_Function", bound=Callable[..., Any])

STORED = {setting.id: setting for setting in _core.Setting.all() if setting.is_stored}


def plain(setting: _core.Setting, value: Any) -> Any:
    kind, name = _core.SettingType, setting.id
    if setting.type is kind.FLAG:
        return bool(value)
    if setting.type is kind.SECONDS:
        return _arguments.seconds(name, value)
    if setting.type in (kind.COUNT, kind.WHOLE, kind.SEED):
        return _arguments.whole(name, value)
    if setting.type in (kind.REAL, kind.BYTES):
        return _arguments.number(name, value)
    _arguments.instance(name, value, str, "a string")
    return value


def apply(given: Mapping[str, Any], settings: _core.Settings, *, restores: bool = False) -> None:
    """Sets those of the arguments that are settings. One that is None stays as it is."""
    for name, setting in STORED.items():
        if (value := given.get(name)) is not None:
            change = setting.change_on_restore if restores else setting.set
            change(settings, plain(setting, value))


def takes_settings(*, on_restore: bool) -> Callable[[_Function], _Function]:
    """For a function with `**settings`: shows each as an argument, and refuses any other name."""

    def decorate(function: _Function) -> _Function:
        *own, _ = inspect.signature(function).parameters.values()
        taken = {parameter.name for parameter in own}
        more = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None)
            for name, setting in STORED.items()
            if name not in taken and (setting.may_change or not on_restore)
        ]
        checked = _arguments.spell_checked(function, [parameter.name for parameter in more])
        vars(checked)["__signature__"] = inspect.signature(function).replace(parameters=own + more)
        return checked

    return decorate
