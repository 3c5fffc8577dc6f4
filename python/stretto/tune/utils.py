"""Helpers that scripts take from Ray."""

import copy
from collections.abc import Mapping
from typing import Any

from stretto._api.trainable import Trainable
from stretto._shared import ray_names as _ray_names
from stretto._shared.dicts import merged

__all__ = ["flatten_dict", "merge_dicts", "validate_save_restore", "wait_for_gpu"]
_ray_names.complete(globals())


def flatten_dict(
    dt: Mapping[str, Any],
    delimiter: str = "/",
    prevent_delimiter: bool = False,
    flatten_list: bool = False,
) -> dict[str, Any]:
    """Returns a nested dict as a flat one, with keys such as `optimizer/lr`.

    Args:
        dt: The nested dict.
        delimiter: What joins the keys of a path.
        prevent_delimiter: If true, a key that contains the delimiter is an error.
        flatten_list: Whether lists are flattened too, with their indices as keys.
    """
    flat = {}
    for key, value in dt.items():
        if prevent_delimiter and delimiter in str(key):
            raise ValueError(f"The key {key!r} has {delimiter!r} in it. Choose another delimiter.")
        if isinstance(value, Mapping) or (flatten_list and isinstance(value, list)):
            members: Any = value if isinstance(value, Mapping) else dict(enumerate(value))
            inner = flatten_dict(members, delimiter, prevent_delimiter, flatten_list)
            flat.update({f"{key}{delimiter}{k}": v for k, v in inner.items()})
        else:
            flat[key] = value
    return flat


def merge_dicts(d1: dict[str, Any], d2: dict[str, Any]) -> dict[str, Any]:
    """Returns two nested dicts merged into a new one.

    Args:
        d1: The dict to start from. It is copied deeply.
        d2: The dict whose values win.
    """
    return dict(merged(copy.deepcopy(d1), d2))


def wait_for_gpu(*arguments: Any, **options: Any) -> bool:
    """Returns true at once: a trial gets a GPU only when the last trial's processes are gone.

    Args:
        *arguments: They have no effect.
        **options: They have no effect.
    """
    return True


def validate_save_restore(
    trainable_cls: type[Trainable], config: dict[str, Any] | None = None, num_gpus: int = 0
) -> bool:
    """Checks, in this process, that a `Trainable` can go on from another's checkpoint.

    Args:
        trainable_cls: The class to check.
        config: The hyperparameters to build it with.
        num_gpus: It has no effect.

    Returns:
        True. Whatever goes wrong is raised.
    """
    import tempfile

    first, second = trainable_cls(config), trainable_cls(config)
    first.train()
    with tempfile.TemporaryDirectory() as folder:
        second.restore(first.save(folder))
        second.train()
    return True
