"""Learning-curve tables: NAME.json describes a task, and NAME.csv.gz has a row for each config."""

import csv
import gzip
import json
from pathlib import Path
from typing import Any

import numpy as np

WORKERS = 8
TRAININGS_PER_WORKER = 5
RESUME_EPOCHS = 0.1
# Regret is sampled at this many evenly spaced times, the last being the whole budget.
MARKS = 100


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
        self.budget = TRAININGS_PER_WORKER * float(np.mean(trainings))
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

    def regrets(self, seen: list[list[float]]) -> list[float]:
        """The regret at each mark, from the (time, loss) of each new best."""
        marks = np.arange(1, MARKS + 1) / MARKS * self.budget
        times, losses = np.array([[0, np.inf], *seen]).T
        best = losses[np.searchsorted(times, marks * (1 + 1e-9), side="right") - 1]
        return list(np.minimum((best - self.best) / (self.median - self.best), 1))

    def as_text(self) -> str:
        """What replay.cpp reads."""
        head = [WORKERS, self.budget, RESUME_EPOCHS, self.max_epochs, int(self.reuses_rows)]
        lines: list[list[Any]] = [[*head, len(self.space), len(self.curves)]]
        for p in self.space:
            bounds = [0, len(p["choices"]) - 1] if "choices" in p else [p["low"], p["high"]]
            lines.append([p["type"], *bounds, int(p.get("log", False))])
        for point, seconds, curve in zip(self.points, self.epoch_seconds, self.curves, strict=True):
            lines.append([*point, seconds, len(curve), *curve])
        return "\n".join(" ".join(map(str, line)) for line in lines)
