"""Trains real models on random configs, and writes their curves as tables for regret.py."""

import argparse
import csv
import gzip
import json
import math
import random
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import xgboost
from sklearn import datasets, metrics, neural_network, preprocessing
from sklearn.model_selection import train_test_split

EPOCHS = 27
# The name, "float" or "int", the bounds, and whether the scale is logarithmic.
Space = list[tuple[str, str, float, float, bool]]
Training = Callable[..., Iterator[float]]


def perceptron() -> tuple[Space, Training]:
    features, labels = datasets.load_digits(return_X_y=True)
    x, x_held, y, y_held = train_test_split(preprocessing.scale(features), labels, random_state=0)

    def train(width: int, depth: int, inertia: float, **config: Any) -> Iterator[float]:
        model = neural_network.MLPClassifier(
            [width] * depth, solver="sgd", momentum=1 - inertia, random_state=0, **config
        )
        for _ in range(EPOCHS):
            model.partial_fit(x, y, classes=range(10))
            yield metrics.log_loss(y_held, model.predict_proba(x_held))

    return [
        ("learning_rate_init", "float", 1e-4, 1, True),
        ("inertia", "float", 0.01, 1, True),
        ("alpha", "float", 1e-6, 1, True),
        ("batch_size", "int", 32, 512, True),
        ("width", "int", 8, 128, True),
        ("depth", "int", 1, 3, False),
    ], train


def boosting() -> tuple[Space, Training]:
    features, targets = datasets.make_friedman1(2000, noise=1, random_state=0)
    seen, held = (
        xgboost.DMatrix(features[part], targets[part]) for part in (slice(1000), slice(1000, None))
    )

    def train(**config: Any) -> Iterator[float]:
        model = xgboost.Booster({**config, "nthread": 1, "max_bin": 64}, [seen, held])
        for epoch in range(EPOCHS):
            for tree in range(4):
                model.update(seen, 4 * epoch + tree)
            yield float(np.mean((model.predict(held) - held.get_label()) ** 2))

    return [
        ("eta", "float", 0.005, 1, True),
        ("max_depth", "int", 1, 8, False),
        ("min_child_weight", "float", 1, 100, True),
        ("subsample", "float", 0.2, 1, False),
        ("colsample_bytree", "float", 0.2, 1, False),
        ("reg_lambda", "float", 0.01, 100, True),
    ], train


def draw(kind: str, low: float, high: float, log: bool, generator: random.Random) -> float:
    if not log:
        return (generator.randint if kind == "int" else generator.uniform)(low, high)
    value = math.exp(generator.uniform(math.log(low), math.log(high)))
    return round(value) if kind == "int" else value


def row_of(config: dict[str, float], train: Training) -> list[float]:
    losses, start = [], time.process_time()
    try:
        losses.extend(train(**config))
    except ValueError:  # The weights have overflowed.
        losses.append(math.nan)
    return [*config.values(), (time.process_time() - start) / len(losses), len(losses), *losses]


def write_table(path: Path, space: Space, train: Training, configs: int) -> None:
    generator = random.Random(0)
    rows = [
        row_of({name: draw(*domain, generator) for name, *domain in space}, train)
        for _ in range(configs)
    ]
    with gzip.open(path.with_suffix(".csv.gz"), "wt") as file:
        curve = [f"y{epoch + 1}" for epoch in range(EPOCHS)]
        header = [*(name for name, *_ in space), "seconds_per_epoch", "epochs", *curve]
        csv.writer(file).writerows([header, *rows])
    bests = [np.nanmin([math.inf, *row[len(space) + 2 :]]) for row in rows]
    keys = ("name", "type", "low", "high", "log")
    facts = {
        "name": path.stem,
        "space": [dict(zip(keys, parameter, strict=True)) for parameter in space],
        "mode": "min",
        "max_epochs": EPOCHS,
        "lookup": "nearest_unused",
        "best": min(bests),
        "median": np.median(bests),
    }
    path.write_text(json.dumps(facts))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--configs", type=int, default=800)
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore")
    for task in (perceptron, boosting):
        write_table(given.folder / f"{task.__name__}.json", *task(), given.configs)


if __name__ == "__main__":
    main()
