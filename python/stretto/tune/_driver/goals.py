"""TuneConfig's several metrics, constraints and first configs, as settings and searcher options."""

from collections.abc import Mapping
from typing import Any

from stretto import _core
from stretto._shared import arguments as _arguments


def _has_several_metrics(options: Mapping[str, Any]) -> bool:
    return len(_arguments.listed(options.get("metric"))) > 1


def with_first_metric(options: Mapping[str, Any]) -> dict[str, Any]:
    """Whatever needs one order of the trials, as a scheduler does, goes by the first metric."""
    given = [name for name in ("metric", "mode") if name in options]
    return {**options, **{name: _arguments.listed(options[name])[0] for name in given}}


def searcher_options(options: Mapping[str, Any]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    if _has_several_metrics(options):
        found = {"metric": list(options["metric"]), "mode": list(options["mode"])}
    if points := options.get("points_to_evaluate"):
        _arguments.instance("points_to_evaluate", points, (list, tuple), "a list of dicts")
        found["points_to_evaluate"] = list(points)
    return found


def default_searcher(options: Mapping[str, Any]) -> str:
    """Random search, as in Ray, unless the user asks for what only a model can aim at."""
    return "auto" if options.get("constraints") or _has_several_metrics(options) else "random"


def add_constraints(options: Mapping[str, Any], settings: _core.Settings) -> None:
    for constraint in _arguments.listed(options.get("constraints") or []):
        _arguments.instance("Each constraint", constraint, str, 'a string such as "size < 50"')
        settings.add_constraint(constraint)
