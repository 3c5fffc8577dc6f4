"""The default random generators of `random`, NumPy and torch, as far as they are loaded."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple


class Generator(NamedTuple):
    seed: Callable[[int], object]
    get_state: Callable[[], Any]
    set_state: Callable[[Any], object]


def loaded_generators() -> list[Generator]:
    """They are used past their modules' functions, which a resumed trial has watched."""
    found = []
    if plain := getattr(sys.modules.get("random"), "_inst", None):
        found.append(Generator(plain.seed, plain.getstate, plain.setstate))
    if numpy := getattr(sys.modules.get("numpy.random.mtrand"), "_rand", None):
        found.append(Generator(numpy.seed, numpy.get_state, numpy.set_state))
    if torch := getattr(sys.modules.get("torch"), "default_generator", None):
        found.append(Generator(torch.manual_seed, torch.get_state, torch.set_state))
    return found


@contextlib.contextmanager
def drawing_from(seed: int) -> Iterator[None]:
    """Afterwards the generators are where they were. The seed is below 2**32."""
    saved = [(it, it.get_state()) for it in loaded_generators()]
    for generator, _ in saved:
        generator.seed(seed)
    try:
        yield
    finally:
        for generator, state in saved:
            generator.set_state(state)


def state_of(generator: Generator) -> object:
    """The result can be compared."""
    state = generator.get_state()
    parts = state if isinstance(state, tuple) else [state]
    return [part.tolist() if hasattr(part, "tolist") else part for part in parts]
