"""Tunes a task on 2 cores until it is killed, and notes when a trial first is good enough."""

import importlib
import multiprocessing
import sys
import time

import torch

TASK, LIBRARY, SEED, FOLDER = sys.argv[1], sys.argv[2], int(sys.argv[3]), sys.argv[4]
task = importlib.import_module(f"{TASK}_task")


def accuracies(config, data):
    for accuracy in task.accuracies(config, data):
        if accuracy >= task.TARGET:
            with open(f"{FOLDER}/reached", "a") as file:
                file.write(f"{time.time()}\n")
        yield accuracy


def fit(tune, data, **options):
    def train(config, data):
        for accuracy in accuracies(config, data):
            tune.report({"accuracy": accuracy})

    space = {
        **{name: tune.loguniform(*ends) for name, ends in task.LOG_RANGES.items()},
        **{name: tune.uniform(*ends) for name, ends in task.RANGES.items()},
        **{name: tune.choice(values) for name, values in task.CHOICES.items()},
    }
    tune.Tuner(
        tune.with_parameters(train, data=data),
        param_space=space,
        tune_config=tune.TuneConfig(metric="accuracy", mode="max", num_samples=-1, **options),
        run_config=tune.RunConfig(storage_path=FOLDER, verbose=0),
    ).fit()


def on_stretto(data):
    import stretto
    from stretto import tune

    stretto.init(num_cpus=2)
    fit(tune, data, search_alg="auto", scheduler="auto", seed=SEED)


def on_ray(data):
    import ray
    from ray import tune
    from ray.tune.search.optuna import OptunaSearch

    ray.init(num_cpus=2, include_dashboard=False)
    scheduler = tune.schedulers.ASHAScheduler(max_t=task.EPOCHS)
    fit(tune, data, search_alg=OptunaSearch(seed=SEED), scheduler=scheduler, reuse_actors=True)


def on_optuna(data):
    import optuna
    from optuna.storages.journal import JournalFileBackend, JournalStorage

    def objective(trial):
        config = {
            **{k: trial.suggest_float(k, *ends, log=True) for k, ends in task.LOG_RANGES.items()},
            **{k: trial.suggest_float(k, *ends) for k, ends in task.RANGES.items()},
            **{k: trial.suggest_categorical(k, values) for k, values in task.CHOICES.items()},
        }
        for epoch, accuracy in enumerate(accuracies(config, data), 1):
            trial.report(accuracy, epoch)
            if trial.should_prune():
                raise optuna.TrialPruned
        return accuracy

    def work(seed):
        torch.set_num_threads(1)
        torch.manual_seed(seed)
        optuna.create_study(
            study_name=TASK,
            storage=JournalStorage(JournalFileBackend(f"{FOLDER}/journal")),
            sampler=optuna.samplers.TPESampler(seed=seed),
            pruner=optuna.pruners.SuccessiveHalvingPruner(min_resource=1),
            direction="maximize",
            load_if_exists=True,
        ).optimize(objective)

    multiprocessing.get_context("fork").Process(target=work, args=[2 * SEED]).start()
    work(2 * SEED + 1)


{"stretto": on_stretto, "ray": on_ray, "optuna": on_optuna}[LIBRARY](task.make_data())
