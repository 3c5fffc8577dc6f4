"""Three XGBoost trials that may each take 1 to 8 threads."""

import os
from typing import Any

import numpy as np
import xgboost

from stretto import tune

POINTS = np.random.default_rng(0).normal(size=(30_000, 30))
LABELS = np.square(POINTS).sum(axis=1) > 29


def boost(config: dict[str, Any]) -> None:
    threads = int(tune.get_trial_resources().required_resources["CPU"])
    training = xgboost.DMatrix(POINTS[10_000:], LABELS[10_000:])
    held_out = xgboost.DMatrix(POINTS[:10_000])
    model = xgboost.Booster({**config, "objective": "binary:logistic"}, [training, held_out])
    if checkpoint := tune.get_checkpoint():
        model.load_model(f"{checkpoint.path}/model.ubj")
    model.set_param({"nthread": threads})
    os.makedirs("saved", exist_ok=True)
    for rounds in range(model.num_boosted_rounds() + 1, 1501):
        model.update(training, rounds)
        if rounds % 50 == 0:
            model.save_model("saved/model.ubj")
            accuracy = ((model.predict(held_out) > 0.5) == LABELS[:10_000]).mean()
            metrics = {"accuracy": accuracy, "rounds": rounds, "threads": threads}
            tune.report(metrics, checkpoint=tune.Checkpoint.from_directory("saved"))


results = tune.Tuner(
    tune.with_resources(boost, {"cpu": (1, 8)}),
    param_space={"eta": tune.grid_search([0.02, 0.05, 0.1])},
    tune_config=tune.TuneConfig(metric="accuracy", mode="max"),
).fit()
print("Threads at the end:", [result.metrics["threads"] for result in results])
