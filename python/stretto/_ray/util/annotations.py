"""Decorators with which libraries label their API for Ray's docs. They change no behaviour."""

from typing import Any


def _label(*target: Any, **options: Any) -> Any:
    return target[0] if target else _label


PublicAPI = DeveloperAPI = Deprecated = _label


class RayDeprecationWarning(DeprecationWarning):
    """Scripts filter it. Stretto never gives it."""
