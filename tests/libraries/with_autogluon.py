"""TabularPredictor. It would bag with Ray's tasks, and can tune a network with Ray Tune."""

import os
import sys

import pandas
from autogluon.common import space
from autogluon.tabular import TabularPredictor

table = pandas.DataFrame({"x": range(120), "y": [0] * 60 + [1] * 60})


def fit(**options):
    predictor = TabularPredictor("y").fit(table, fit_weighted_ensemble=False, **options)
    assert len(predictor.predict(table)) == len(table)
    return predictor.model_names()


def tune():
    network = {"learning_rate": space.Real(1e-3, 1e-1, log=True), "num_epochs": 2, "hidden_size": 8}
    search = {"num_trials": 2, "searcher": "auto", "scheduler": "local"}
    names = fit(hyperparameters={"NN_TORCH": network}, hyperparameter_tune_kwargs=search)
    assert len(names) == 2, names


if sys.argv[1] == "plain":
    assert fit(hyperparameters={"LR": {}}, num_bag_folds=2) == ["LinearModel_BAG_L1"]
else:
    os.environ["AG_LOOSE_RAY_VERSION"] = "True"
tune()
