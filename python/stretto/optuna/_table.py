"""A study's trials as a dataframe, with Optuna's columns."""

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from stretto.optuna.trial import FrozenTrial

if TYPE_CHECKING:
    import pandas

COLUMNS = (
    "number",
    "value",
    "datetime_start",
    "datetime_complete",
    "duration",
    "params",
    "user_attrs",
    "system_attrs",
    "state",
)


def _cells(trial: FrozenTrial, attribute: str, value_names: Sequence[Any]) -> dict[Any, Any]:
    """By the second part of their columns' names."""
    if attribute in ("value", "values"):
        return dict(itertools.zip_longest(value_names, trial.values or ()))
    value = trial.state.name if attribute == "state" else getattr(trial, attribute)
    return value if isinstance(value, dict) else {"": value}


def trials_table(
    trials: Sequence[FrozenTrial],
    attributes: Sequence[str],
    value_names: Sequence[Any],
    nested: bool,
) -> "pandas.DataFrame":
    import pandas

    columns: dict[Any, list[Any]] = {}
    for attribute in attributes if trials else ():
        rows = [_cells(trial, attribute, value_names) for trial in trials]
        is_value = attribute in ("value", "values")
        title = "values" if is_value and len(value_names) > 1 else attribute.lstrip("_")
        for part in value_names if is_value else sorted({key for row in rows for key in row}):
            name = (title, part) if nested else f"{title}_{part}" if part != "" else title
            columns[name] = [row.get(part, float("nan")) for row in rows]
    return pandas.DataFrame(columns)
