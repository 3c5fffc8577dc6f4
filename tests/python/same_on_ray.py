"""A script for Ray. test_from_ray.py runs it there and on Stretto, and compares what it prints."""

import csv
import json
import os
import sys
import tempfile

import ray
from ray import tune
from ray.tune.schedulers import ASHAScheduler

STORAGE = sys.argv[1]
ray.init(num_cpus=2, include_dashboard=False, object_store_memory=80 << 20, log_to_driver=False)


def fit(name, trainable, space, run=None, **options):
    return tune.Tuner(
        trainable,
        param_space=space,
        tune_config=tune.TuneConfig(reuse_actors=True, max_concurrent_trials=1, **options),
        run_config=tune.RunConfig(name=name, storage_path=STORAGE, verbose=0, **run or {}),
    ).fit()


def in_order(results):
    return sorted(results, key=lambda result: result.metrics["trial_id"])


def configurations():
    space = {
        "b": tune.grid_search([1, 2]),
        "a": tune.grid_search(["x", "y"]),
        "net": {"sizes": [8, tune.choice([16])], "shape": (1, None)},
        "twice": tune.sample_from(lambda config: 2 * config["b"]),
    }
    results = fit("configurations", lambda config: {"done": True}, space, num_samples=2)
    return [repr(sorted(result.config.items())) for result in in_order(results)]


def stop_decisions():
    def curve(config):
        for step in range(1, 20):
            tune.report({"score": config["start"] + config["slope"] * step})

    shapes = [(5, 0.1), (1, 1), (6, 0), (5.5, 0.5), (2, 2), (9, -1), (7, 0.2), (6.5, 3)]
    space = {"shape": tune.grid_search(shapes)}
    space["start"] = tune.sample_from(lambda config: config["shape"][0])
    space["slope"] = tune.sample_from(lambda config: config["shape"][1])
    scheduler = ASHAScheduler(max_t=9, reduction_factor=2)
    results = fit(
        "asha",
        curve,
        space,
        {"stop": {"score": 20}},
        metric="score",
        mode="max",
        scheduler=scheduler,
    )
    scopes = ("last", "all", "avg", "last-5-avg")
    return {
        "steps": [result.metrics["training_iteration"] for result in in_order(results)],
        "best": [results.get_best_result(scope=scope).config["start"] for scope in scopes],
    }


def results_and_files():
    def learn(config):
        for loss in (3, 1, 2, 4):
            with tempfile.TemporaryDirectory() as folder:
                open(os.path.join(folder, "weights"), "w").close()
                tune.report(
                    {"loss": loss, "val": {"size": 2}},
                    checkpoint=tune.Checkpoint.from_directory(folder),
                )

    keep = tune.CheckpointConfig(
        num_to_keep=2, checkpoint_score_attribute="loss", checkpoint_score_order="min"
    )
    results = fit(
        "files", learn, {"net": {"rate": tune.grid_search([0.5])}}, {"checkpoint_config": keep}
    )
    (result,) = results

    def lines(name):
        with open(os.path.join(result.path, name)) as file:
            return file.readlines()

    stable = ("loss", "val", "training_iteration", "done", "checkpoint_dir_name", "config")
    return {
        "keys": sorted(result.metrics),
        "rows": [[row[key] for key in stable] for row in map(json.loads, lines("result.json"))],
        "csv": sorted(next(csv.reader(lines("progress.csv")))),
        "params": "".join(lines("params.json")),
        "files": sorted(name.partition(".out.")[0] for name in os.listdir(result.path)),
        "folder": os.path.basename(result.path).replace(result.metrics["trial_id"], "ID")[:-19],
        "dataframe": sorted(results.get_dataframe().columns),
        "filtered": int(results.get_dataframe("loss", "min")["training_iteration"][0]),
        "history": list(result.metrics_dataframe["val/size"]),
        "checkpoint": os.path.basename(result.checkpoint.path),
        "best": os.path.basename(result.get_best_checkpoint("loss", "min").path),
    }


def a_class_that_fails_once():
    class Counter(tune.Trainable):
        def setup(self, config):
            self.count, self.restored = 0, False

        def step(self):
            self.count += 1
            assert self.count != 4 or self.restored
            return {"count": self.count, "restored": self.restored}

        def save_checkpoint(self, folder):
            return {"count": self.count}

        def load_checkpoint(self, state):
            self.count, self.restored = state["count"], True

    run = {
        "stop": {"training_iteration": 5},
        "checkpoint_config": tune.CheckpointConfig(checkpoint_frequency=3),
        "failure_config": tune.FailureConfig(max_failures=1),
    }
    (result,) = fit("class", Counter, {}, run)
    keys = ("count", "restored", "training_iteration", "iterations_since_restore", "done")
    return [[result.metrics[key] for key in keys], os.path.basename(result.checkpoint.path)]


scenarios = (configurations, stop_decisions, results_and_files, a_class_that_fails_once)
print("OUTCOME", json.dumps({scenario.__name__: scenario() for scenario in scenarios}))
