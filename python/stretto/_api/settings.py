"""Hands users' arguments to the table of settings in src/journal/settings.h."""

from collections.abc import Mapping
from typing import Any

from stretto import _core
from stretto._shared import arguments as _arguments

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
