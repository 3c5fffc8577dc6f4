"""Works out a config's `sample_from` parameters."""

import contextlib
import random
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from stretto import _core
from stretto._shared.dicts import is_grid
from stretto.tune._driver.find_domains import refuse_undrawn, undrawn_in
from stretto.tune.search.sample import Domain


def _drawable(value: Any, name: str, depth: int = 0) -> Any:
    """What a function has returned, with any domains in plain containers of our own.

    The function may return the same container for the next trial, so it must not be drawn into.
    """
    if isinstance(value, Domain) or not undrawn_in(value):
        return value
    if depth > _core.MAX_NESTING:
        raise ValueError(f"{name} is nested more than {_core.MAX_NESTING} levels deep.")
    if is_grid(value):
        raise ValueError(
            f"{name} is a grid_search that a function has returned, after the trials were counted. "
            "Put it in param_space itself, or return a tune.choice."
        )
    if isinstance(value, Mapping):
        return {key: _drawable(it, f"{name}[{key!r}]", depth + 1) for key, it in value.items()}
    if not isinstance(value, Sequence):
        refuse_undrawn(value, name)
    members = [_drawable(it, f"{name}[{at}]", depth + 1) for at, it in enumerate(value)]
    return tuple(members) if isinstance(value, tuple) else members


class _Completion:
    def __init__(self, config: dict[str, Any], seed: int) -> None:
        self._config = config
        self._seeds = random.Random(seed)
        self._under_way: list[tuple[int, Any]] = []

    def compute(self, container: Any, key: Any) -> Any:
        """One member, which is computed now if it has not been. A dict's own members may wait."""
        place = (id(container), key)
        if place in self._under_way:
            names = " -> ".join(str(name) for _, name in [*self._under_way, place])
            raise ValueError(f"sample_from parameters depend on each other: {names}.")
        self._under_way.append(place)
        value = container[key]
        while isinstance(value, Domain):
            value = value._draw(self._seeds.getrandbits(64), _ConfigView(self, self._config))
            value = _drawable(value, f"The value of {key!r}")
        if type(value) in (list, tuple):
            value = self.compute_all(value)
        container[key] = value
        self._under_way.pop()
        return value

    def compute_all(self, value: Any) -> Any:
        if type(value) is tuple:
            return tuple(self.compute_all(list(value)))
        if type(value) in (dict, list):
            for key in list(value) if type(value) is dict else range(len(value)):
                if type(self.compute(value, key)) is dict:
                    self.compute_all(value[key])
        return value


class _ConfigView(dict[Any, Any]):
    """What a `sample_from` function is given: `config["a"]` and `spec.config.a` both work."""

    def __init__(self, completion: _Completion, members: dict[Any, Any]) -> None:
        super().__init__(members)
        self._completion = completion
        self._members = members

    def __getitem__(self, key: Any) -> Any:
        if key == "config" and key not in self._members:
            return self
        value = self._completion.compute(self._members, key)
        return _ConfigView(self._completion, value) if type(value) is dict else value

    def get(self, key: Any, default: Any = None) -> Any:
        return self[key] if key in self._members else default

    def __getattr__(self, name: str) -> Any:
        if name != "config" and name not in self:
            raise AttributeError(f"The config has no '{name}'.")
        return self[name]

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (self._members,)


@contextlib.contextmanager
def global_generators_seeded(seed: int) -> Iterator[None]:
    numpy_random = sys.modules["numpy"].random if "numpy" in sys.modules else None
    with contextlib.ExitStack() as restore:
        restore.callback(random.setstate, random.getstate())
        random.seed(seed)
        if numpy_random:
            restore.callback(numpy_random.set_state, numpy_random.get_state())
            numpy_random.seed(seed % 2**32)
        yield


def draw_leftovers(config: dict[str, Any], seed: int, *, seeded: bool) -> Any:
    """For a config that the user's own searcher or explore function has returned."""
    return complete_config(_drawable(config, "config"), seed, seeded=seeded)


def complete_config(config: dict[str, Any], seed: int, *, seeded: bool) -> Any:
    with global_generators_seeded(seed) if seeded else contextlib.nullcontext():
        return _Completion(config, seed).compute_all(config)
