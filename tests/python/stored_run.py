"""The runs that are kept in stored/, one folder for each format, for later releases to open.

To add a format's, run `python stored_run.py FOLDER` from the release that first writes it, and copy
the folder to stored/. Never write an old one again. Results hold the script's path, the host's name
and its address, so run it from a scratch folder, in `unshare --uts --net`.
"""

import importlib
import math
import os
import signal
import sys

import stretto
from stretto import train, tune
from stretto.train.data_parallel_trainer import DataParallelTrainer
from stretto.tune.schedulers import PopulationBasedTraining
from support import epochs_left, report_with_state, state_in

EPOCHS = 4


def sweep_trial(config):
    if config["width"] == 3:
        raise ValueError("too wide")
    for epoch in epochs_left(EPOCHS):
        if (config["width"], epoch) == (4, 3) and "STORED_RUN_DRIVER" in os.environ:
            os.kill(int(os.environ["STORED_RUN_DRIVER"]), signal.SIGKILL)
            signal.pause()
        metrics = {"score": config["width"] * epoch, "more": {"text": "é\n", "nan": math.nan}}
        report_with_state(metrics, epoch)


def population_trial(config):
    score = state_in(tune.get_checkpoint(), 0)
    while True:
        score += config["x"]
        report_with_state({"score": score}, score)


def training_loop(config):
    for epoch in epochs_left(config["epochs"]):
        report_with_state({"epoch": epoch}, epoch)


def trainer(folder, epochs, workers):
    return DataParallelTrainer(
        training_loop,
        train_loop_config={"epochs": epochs},
        scaling_config=train.ScalingConfig(num_workers=workers),
        run_config=train.RunConfig(name="training", storage_path=folder),
    )


def nested_trial(config):
    return {"epoch": trainer(os.path.abspath("inner"), 1, 2).fit().metrics["epoch"]}


class Counting(tune.search.Searcher):
    count = 0

    def suggest(self, trial_id):
        self.count += 1
        return {"count": self.count}

    def on_trial_complete(self, trial_id, result=None, error=False): ...


def counted_trial(config):
    return {"score": config["count"]}


def write_searcher(folder):
    """A searcher in Python is pickled, and so names Stretto's classes."""
    searcher = importlib.import_module("stored_run").Counting("score", "max")
    with stretto.init(num_cpus=1):
        tune.run(
            counted_trial, name="searcher", storage_path=folder, search_alg=searcher, num_samples=2
        )


def write_training(folder):
    """A trainer that is run twice, with a range; and a trial that borrows room for one."""
    with stretto.init(num_cpus=2):
        for epochs in (1, 2):
            trainer(folder, epochs, (1, 2)).fit()
        tune.run(nested_trial, name="nested", storage_path=folder)


def write(folder):
    """The sweep's driver is killed in its fourth trial, with one more to come."""
    write_training(folder)
    write_searcher(folder)
    stretto.init(num_cpus=1)
    shared = {"storage_path": folder, "metric": "score", "mode": "max"}
    tune.run(
        population_trial,
        name="population",
        config={"x": tune.grid_search([1, 10])},
        scheduler=PopulationBasedTraining(
            "training_iteration",
            perturbation_interval=1,
            quantile_fraction=0.5,
            resample_probability=0,
            hyperparam_mutations={"x": [10, 20]},
            synch=True,
        ),
        stop={"training_iteration": 2},
        **shared,
    )
    tune.run(
        sweep_trial,
        name="sweep",
        config={
            "width": tune.grid_search([2, 1, 3, 4, 5]),
            "lr": tune.loguniform(1e-4, 1),
            "model": {"shape": (2, 3), "kinds": frozenset({"a"}), "act": tune.choice([None])},
        },
        scheduler=tune.schedulers.ASHAScheduler(max_t=EPOCHS, reduction_factor=2, promote=True),
        checkpoint_config=tune.CheckpointConfig(num_to_keep=1),
        **shared,
    )


if __name__ == "__main__":
    os.environ["STORED_RUN_DRIVER"] = str(os.getpid())
    write(os.path.abspath(sys.argv[1]))
