"""Learning-curve tables: NAME.json describes a task, and NAME.csv.gz has a row for each config."""

import csv
import functools
import gzip
import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

# What each start of a trial costs, be it the first or a resume.
START_EPOCHS = 0.1
# Regret is sampled at this many evenly spaced times, the last being the whole budget.
MARKS = 100


class Setting(NamedTuple):
    workers: int
    # The budget of all workers together, in mean trainings.
    trainings: int


def _scaled(parameter: dict[str, Any], value: float) -> float:
    """`value` is a number, or the position of a choice."""
    if parameter["type"] == "categorical":
        return value
    if parameter["type"] == "ordinal":
        return value / max(len(parameter["choices"]) - 1, 1)
    scale = np.log if parameter["log"] else float
    low, high = scale(parameter["low"]), scale(parameter["high"])
    return float((scale(value) - low) / (high - low))


def _parsed(parameter: dict[str, Any], cell: str) -> float:
    if "choices" not in parameter:
        return float(cell)
    matches = (c == cell if isinstance(c, str) else c == float(cell) for c in parameter["choices"])
    return list(matches).index(True)


class Table:
    """Its curves are losses: a metric to maximise is negated, and a diverged run is infinite."""

    def __init__(self, description: Path) -> None:
        facts = json.loads(description.read_text())
        self.name: str = facts["name"]
        self.family: str = facts.get("family", self.name)
        self.space: list[dict[str, Any]] = facts["space"]
        self.max_epochs: int = facts["max_epochs"]
        self.reuses_rows: bool = facts["lookup"] == "nearest"
        sign = 1 if facts["mode"] == "min" else -1
        self.best, self.median = sign * facts["best"], sign * facts["median"]
        with gzip.open(description.with_suffix(".csv.gz"), "rt") as file:
            rows = list(csv.reader(file))[1:]
        width = len(self.space)
        self.points = np.array([self.point(list(map(_parsed, self.space, row))) for row in rows])
        self.epoch_seconds = [float(row[width]) for row in rows]
        curves = (np.array(row[width + 2 :][: int(row[width + 1])], float) for row in rows)
        self.curves = [np.nan_to_num(sign * curve, nan=np.inf).tolist() for curve in curves]
        trainings = [len(c) * s for c, s in zip(self.curves, self.epoch_seconds, strict=True)]
        self._training_seconds = float(np.mean(trainings))
        self._categorical = np.array([p["type"] == "categorical" for p in self.space])

    def point(self, values: list[float]) -> list[float]:
        return list(map(_scaled, self.space, values))

    def take_row(self, values: list[float], used: set[int]) -> int:
        gaps = self.points - self.point(values)
        distances = np.where(self._categorical, gaps != 0, gaps**2).sum(axis=1)
        if not self.reuses_rows and len(used) < len(distances):
            distances[list(used)] = np.inf
        used.add(row := int(distances.argmin()))
        return row

    def budget(self, setting: Setting) -> float:
        return setting.trainings / setting.workers * self._training_seconds

    def regrets(self, setting: Setting, seen: list[list[float]], handed: float) -> list[float]:
        """The regret at each mark, from the (time, loss) of each new best; then `handed`'s."""
        marks = np.arange(1, MARKS + 1) / MARKS * self.budget(setting)
        times, losses = np.array([[0, np.inf], *seen]).T
        best = [*losses[np.searchsorted(times, marks * (1 + 1e-9), side="right") - 1], handed]
        return np.minimum((np.array(best) - self.best) / (self.median - self.best), 1).tolist()

    def as_text(self, setting: Setting) -> str:
        """What replay.cpp reads."""
        return f"{setting.workers} {self.budget(setting)} {self._rows_as_text}"

    @functools.cached_property
    def _rows_as_text(self) -> str:
        head = [START_EPOCHS, self.max_epochs, int(self.reuses_rows)]
        lines: list[list[Any]] = [[*head, len(self.space), len(self.curves)]]
        for p in self.space:
            bounds = [0, len(p["choices"]) - 1] if "choices" in p else [p["low"], p["high"]]
            lines.append([p["type"], *bounds, int(p.get("log", False))])
        for point, seconds, curve in zip(self.points, self.epoch_seconds, self.curves, strict=True):
            lines.append([*point, seconds, len(curve), *curve])
        return "\n".join(" ".join(map(str, line)) for line in lines)
