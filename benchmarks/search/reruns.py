"""The true score of the config that a run hands back, with and without rerun_best.

A trial scores a scikit-learn model on one random split. The true score is the mean over many more.
"""

import argparse
import functools
import tempfile
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn import datasets
from sklearn.linear_model import SGDClassifier
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsRegressor
from sklearn.preprocessing import scale
from sklearn.tree import DecisionTreeClassifier

import stretto
from stretto import tune

TRUE_SPLITS = 300
# Each has its data, its model, its space, and the model's defaults as the starting config.
TASKS: dict[str, tuple[Callable[..., Any], type, dict[str, Any], dict[str, Any]]] = {
    "tree, breast cancer": (
        datasets.load_breast_cancer,
        DecisionTreeClassifier,
        {
            "max_depth": tune.randint(1, 21),
            "min_samples_leaf": tune.lograndint(1, 50),
            "max_features": tune.uniform(0.05, 1),
        },
        {"max_depth": 20, "min_samples_leaf": 1, "max_features": 1.0},
    ),
    "neighbours, diabetes": (
        datasets.load_diabetes,
        KNeighborsRegressor,
        {"n_neighbors": tune.lograndint(1, 200), "weights": tune.choice(["uniform", "distance"])},
        {"n_neighbors": 5, "weights": "uniform"},
    ),
    "SGD, wine": (
        datasets.load_wine,
        SGDClassifier,
        {
            "alpha": tune.loguniform(1e-6, 10),
            "penalty": tune.choice(["l1", "l2"]),
            "loss": tune.choice(["hinge", "log_loss", "perceptron"]),
        },
        {"alpha": 1e-4, "penalty": "l2", "loss": "hinge"},
    ),
}


def score(config: dict[str, Any], model: type, data: Any) -> dict[str, float]:
    rows, held_out, labels, answers = train_test_split(*data)
    return {"score": model(**config).fit(rows, labels).score(held_out, answers)}


def measure(task: str, seeds: int, samples: int) -> None:
    load, model, space, start = TASKS[task]
    rows, labels = load(return_X_y=True)
    data = scale(rows), labels

    @functools.cache
    def true_score(items: tuple[tuple[str, Any], ...]) -> float:
        # All configs get the same splits, so that their differences are precise.
        scores = []
        for split in range(TRUE_SPLITS):
            np.random.seed(split)
            scores.append(score(dict(items), model, data)["score"])
        return float(np.mean(scores))

    def run(seed: int, rerun_best: int | None) -> tuple[float, float, tune.Winner | None]:
        with tempfile.TemporaryDirectory() as folder:
            results = tune.Tuner(
                tune.with_parameters(score, model=model, data=data),
                param_space=space,
                tune_config=tune.TuneConfig(
                    metric="score",
                    mode="max",
                    search_alg="auto",
                    num_samples=samples,
                    points_to_evaluate=[start],
                    rerun_best=rerun_best,
                    reuse_actors=True,
                    seed=seed,
                ),
                run_config=tune.RunConfig(storage_path=folder, verbose=0),
            ).fit()
            best, winner = results.get_best_result(), results.winner
            said = winner.mean if winner else best.metrics["score"]
            return true_score(tuple(best.config.items())), said, winner

    plain, checked = ([run(seed, option) for seed in range(seeds)] for option in (None, 3))
    before, after = (np.array([it[:2] for it in runs]) for runs in (plain, checked))
    gains = after[:, 0] - before[:, 0]
    default = true_score(tuple(start.items()))
    covered = sum(it.interval[0] <= true <= it.interval[1] for true, _, it in checked if it)
    claims = [true > default for true, _, it in checked if it and it.beats_start]
    cells = [
        task,
        f"{default:.3f}",
        *(f"{true:.3f} ({said:.3f})" for true, said in (before.mean(0), after.mean(0))),
        f"{gains.mean():+.4f} ± {gains.std(ddof=1) / np.sqrt(seeds):.4f}",
        f"{covered} of {seeds}",
        f"{sum(claims)} of {len(claims)}",
    ]
    print("|", " | ".join(cells), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--samples", type=int, default=60)
    options = parser.parse_args()
    # On one slot, a seed repeats the whole run.
    stretto.init(num_cpus=1)
    print("| Task | Default | No reruns | Reruns | Gain | Interval held | Right to say it beats |")
    print("| --- " * 7 + "|")
    for task in TASKS:
        measure(task, options.seeds, options.samples)


if __name__ == "__main__":
    main()
