"""Stored runs whose pickles name Stretto's classes and functions, in each place that can hold one.

The release e8db9a9 has written them to FOLDER, in the way that stored_run.py describes.
"""

import importlib
import operator
import os

import stretto
from stretto import train, tune
from stretto.train.data_parallel_trainer import DataParallelTrainer
from stretto.tune.schedulers import (
    FIFOScheduler,
    PopulationBasedTraining,
    ResourceChangingScheduler,
)
from stretto.tune.search import TPESearch

FOLDER = "/tmp/stored-v1"
PACKAGES = ("", ".tune", ".tune.search", ".tune.experiment", ".train", ".data")
SCALING = tune.ScalingConfig(num_workers=2)
# What the driver's objects have been called for, in this process.
calls = set()


def exported():
    """A function that is pickled by value may refer to any of these."""
    modules = [importlib.import_module(f"stretto{name}") for name in PACKAGES]
    found = {f"{it.__name__}.{name}": getattr(it, name) for it in modules for name in it.__all__}
    return {
        name: value
        for name, value in found.items()
        if callable(value) and "._" in value.__module__ and not hasattr(value, "__self__")
    }


def doubled(row):
    return {"id": 2 * row["id"]}


def is_not_two(row):
    return row["id"] != 2


def twice_x(config):
    return 2 * config["x"]


def one_cpu(config):
    calls.add("resources")
    return tune.PlacementGroupFactory([{"CPU": 1}])


def name_of(trial):
    calls.add("name")
    return "trial"


def never(trial_id, result):
    calls.add("stop")
    return False


class Listening(tune.Callback):
    def __init__(self):
        self.scaling = SCALING

    def on_trial_result(self, iteration, trials, trial, result, **info):
        calls.add(f"callback of {self.scaling.num_workers}")


def objects_trial(config):
    if config["x"] == 2:
        raise ValueError(SCALING)
    metrics = {
        "rows": [row["id"] for row in config["shard"].materialize().iter_rows()],
        "start": os.path.basename(tune.get_checkpoint().path),
        "scaling": SCALING,
    }
    tune.report(metrics, checkpoint=tune.Checkpoint.from_dict({"scaling": SCALING}))


def write_objects(folder, earlier):
    rows = stretto.data.range(4).map(doubled).filter(is_not_two).select_columns(["id"])
    space = {
        "x": tune.grid_search([1, 2]),
        "y": tune.sample_from(twice_x),
        "checkpoint": tune.choice([tune.Checkpoint("/data/start")]),
        "resources": tune.PlacementGroupFactory([{"CPU": 1}]),
        "run_config": tune.RunConfig(failure_config=tune.FailureConfig(2)),
        "trial_id": tune.get_trial_id,
        "shard": rows.shard(),
        "earlier": earlier,
        "large": bytearray(3000),
        "exported": exported(),
    }
    tune.run(
        tune.with_resources(objects_trial, one_cpu),
        name="objects",
        storage_path=folder,
        config=space,
        callbacks=[Listening()],
        stop=[never, tune.stopper.MaximumIterationStopper(9)],
        restore=f"{folder}/objects/start",
        trial_name_creator=name_of,
        trial_dirname_creator=operator.attrgetter("trial_id"),
        raise_on_failed_trial=False,
    )


def write_files(folder):
    import pyarrow.csv
    import pyarrow.parquet

    table = pyarrow.table({"id": [1, 2, 3]})
    pyarrow.csv.write_csv(table, f"{folder}/rows.csv")
    pyarrow.parquet.write_table(table, f"{folder}/rows.parquet")
    datasets = {
        "csv": stretto.data.read_csv(f"{folder}/rows.csv"),
        "parquet": stretto.data.read_parquet(f"{folder}/rows.parquet"),
    }
    tune.run(scored_trial, name="files", storage_path=folder, config={"x": 0, **datasets})


class Searching(TPESearch):
    def suggest(self, trial_id):
        calls.add("searcher")
        return super().suggest(trial_id)


class Scheduling(FIFOScheduler):
    def on_trial_result(self, tune_controller, trial, result):
        calls.add("scheduler")
        return self.CONTINUE


def allocate(controller, trial, result, scheduler):
    calls.add(f"allocator of {scheduler.base_trial_resources.head_cpus:g}")


def explore(config):
    calls.add("explore")
    return config


def scored_trial(config):
    tune.get_checkpoint()
    for _ in range(2):
        tune.report({"score": config["x"]}, checkpoint=tune.Checkpoint.from_dict({}))


def write_policies(folder):
    shared = {"storage_path": folder, "metric": "score", "mode": "max"}
    found = tune.run(
        scored_trial,
        name="policies",
        config={"x": tune.uniform(0, 1)},
        search_alg=Searching(),
        scheduler=ResourceChangingScheduler(Scheduling(), allocate),
        **shared,
    )
    population = PopulationBasedTraining(
        "training_iteration",
        perturbation_interval=1,
        quantile_fraction=0.5,
        hyperparam_mutations={"x": tune.uniform(0, 1)},
        custom_explore_fn=explore,
    )
    tune.run(scored_trial, name="explored", config={"x": 0}, scheduler=population, **shared)
    return tune.ResultGrid(found)[0]


def loop(config):
    train.report({"got": stretto.get(config["reference"])})


def trainer():
    return DataParallelTrainer(loop, scaling_config=train.ScalingConfig(num_workers=1))


def trainers_space(value):
    config = {"reference": stretto.put(value)}
    return {"train_loop_config": config, "scaling_config": {"num_workers": tune.choice([1])}}


def write_trainer(folder):
    config = tune.RunConfig("tuned_trainer", folder)
    tune.Tuner(trainer(), param_space=trainers_space(1), run_config=config).fit()


def write_tensor(folder):
    import torch

    tune.run(
        scored_trial, name="tensor", storage_path=folder, config={"x": 0, "t": torch.ones(300)}
    )


def write(folder):
    os.makedirs(f"{folder}/objects/start")
    with stretto.init(num_cpus=1):
        write_objects(folder, write_policies(folder))
        write_trainer(folder)
        write_files(folder)


if __name__ == "__main__":
    from stretto._objects import blob, opaque

    # The release's limits are lowered, so that small objects are stored as large ones are.
    opaque._COPIED_BYTES = 2500
    by_reference = importlib.import_module("stored_objects")
    by_reference.write(FOLDER)
    blob._MAPPED_BYTES = 1000
    with stretto.init(num_cpus=1):
        by_reference.write_tensor(FOLDER)
