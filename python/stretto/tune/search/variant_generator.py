"""Walks a search space, for the searchers of other libraries. A run does this in C++."""

import itertools
import random
from collections.abc import Iterator, Mapping
from typing import Any

from stretto._shared.dicts import is_grid
from stretto.tune._driver.sample_from import complete_config
from stretto.tune.search.sample import Categorical, Domain, Function, _drawn_seed, grid_search

__all__ = ["assign_value", "generate_variants", "grid_search", "parse_spec_vars"]

_Path = tuple[Any, ...]
_Found = list[tuple[_Path, Any]]


def _members(value: Any) -> list[tuple[Any, Any]]:
    if type(value) in (list, tuple):
        return list(enumerate(value))
    return list(value.items()) if isinstance(value, dict) and not is_grid(value) else []


def _leaves(value: Any, path: _Path = ()) -> Iterator[tuple[_Path, Any]]:
    if path and not _members(value):
        yield path, value
    for key, member in _members(value):
        yield from _leaves(member, (*path, key))


def parse_spec_vars(spec: Mapping[str, Any]) -> tuple[_Found, _Found, _Found]:
    """Returns the constants, the domains and the grids of a space, as lists of `(path, value)`.

    Args:
        spec: The search space. Its grids are returned as `Categorical` domains.
    """
    leaves = list(_leaves(spec))
    domains = [(path, it) for path, it in leaves if isinstance(it, Domain)]
    grids = [(path, Categorical(it["grid_search"])) for path, it in leaves if is_grid(it)]
    constants = [(path, it) for path, it in leaves if not (isinstance(it, Domain) or is_grid(it))]
    return constants, domains, sorted(grids, key=lambda it: [str(key) for key in it[0]])


def assign_value(spec: Any, path: _Path, value: Any) -> None:
    """Sets a value inside nested dicts, lists and tuples.

    Args:
        spec: What to change. A tuple on the way is replaced.
        path: The keys that lead to the place.
        value: The value to put there.
    """
    key, *rest = path
    if not rest:
        spec[key] = value
        return
    is_tuple = isinstance(spec[key], tuple)
    inner = list(spec[key]) if is_tuple else spec[key]
    assign_value(inner, tuple(rest), value)
    spec[key] = tuple(inner) if is_tuple else inner


def _copied(value: Any) -> Any:
    """Only the containers are copied, so a constant may be large."""
    if type(value) in (list, tuple):
        return type(value)(map(_copied, value))
    return {key: _copied(it) for key, it in value.items()} if isinstance(value, dict) else value


def _with_draws(spec: Any, seeds: random.Random) -> Any:
    """Draws all but `sample_from`, which must wait for the grids. A choice may hold domains."""
    spec = _copied(spec)
    while domains := [it for it in parse_spec_vars(spec)[1] if not isinstance(it[1], Function)]:
        for path, domain in domains:
            assign_value(spec, path, _copied(domain.sample(random_state=seeds.getrandbits(62))))
    return spec


def _variants(spec: Any, seeds: random.Random) -> Iterator[dict[str, Any]]:
    # The first grid varies fastest.
    grids = parse_spec_vars(spec)[2][::-1]
    for point in itertools.product(*(grid.categories for _, grid in grids)):
        variant = _copied(spec)
        for (path, _), value in zip(grids, point, strict=True):
            assign_value(variant, path, value)
        # Each point of an inner grid gets its own draws, and a draw may bring up a further grid.
        if not parse_spec_vars(variant)[2]:
            variant = _with_draws(variant, seeds)
        if parse_spec_vars(variant)[2]:
            yield from _variants(variant, seeds)
            continue
        # In an experiment's spec, `sample_from` is given the config.
        if isinstance(variant.get("config"), dict):
            complete_config(variant["config"], seeds.getrandbits(64), seeded=False)
        yield complete_config(variant, seeds.getrandbits(64), seeded=False)


def generate_variants(
    unresolved_spec: Mapping[str, Any], constant_grid_search: bool = False, random_state: Any = None
) -> Iterator[tuple[dict[_Path, Any], dict[str, Any]]]:
    """Yields, for each point of a space's grid, the chosen values by path and the whole config.

    Args:
        unresolved_spec: The search space.
        constant_grid_search: If true, all points get the same random values for the other
            parameters.
        random_state: A seed or a NumPy generator.
    """
    seeds = random.Random(_drawn_seed(random_state))
    _, domains, grids = parse_spec_vars(unresolved_spec)
    spec = _with_draws(unresolved_spec, seeds) if constant_grid_search else unresolved_spec
    for variant in _variants(spec, seeds):
        chosen = {}
        for path, _ in (*domains, *grids):
            chosen[path] = variant
            for key in path:
                chosen[path] = chosen[path][key]
        yield chosen, variant
