"""Tunes digits_task on 2 cores until it is killed, and notes when a trial first is good enough."""

import multiprocessing
import os
import sys
import time

import digits_task as task
import torch

# One of 60 random configs got there in all its epochs.
TARGET = 0.93
LIBRARY, SEED, FOLDER = sys.argv[1], int(sys.argv[2]), sys.argv[3]


def accuracy_after_epoch(model, optimizer, config, data):
    accuracy = task.train_one_epoch(model, optimizer, config, data)
    if accuracy >= TARGET:
        with open(f"{FOLDER}/reached", "a") as file:
            file.write(f"{time.time()}\n")
    return accuracy


def fit(tune, trainable, data, **options):
    space = {
        **{name: tune.loguniform(*ends) for name, ends in task.LOG_RANGES.items()},
        **{name: tune.uniform(*ends) for name, ends in task.RANGES.items()},
        **{name: tune.choice(values) for name, values in task.CHOICES.items()},
    }
    tune.Tuner(
        tune.with_parameters(trainable, data=data),
        param_space=space,
        tune_config=tune.TuneConfig(metric="accuracy", mode="max", num_samples=-1, **options),
        run_config=tune.RunConfig(storage_path=FOLDER, verbose=0),
    ).fit()


def on_stretto(data):
    import stretto
    from stretto import tune

    def train(config, data):
        model, optimizer = task.build(config)
        done = 0
        if checkpoint := tune.get_checkpoint():
            done, weights, moments = torch.load(f"{checkpoint.path}/state")
            model.load_state_dict(weights)
            optimizer.load_state_dict(moments)
        os.mkdir("saved")
        for epoch in range(done + 1, task.EPOCHS + 1):
            accuracy = accuracy_after_epoch(model, optimizer, config, data)
            torch.save((epoch, model.state_dict(), optimizer.state_dict()), "saved/state")
            tune.report({"accuracy": accuracy}, checkpoint=tune.Checkpoint("saved"))

    stretto.init(num_cpus=2)
    fit(tune, train, data, search_alg="auto", scheduler="auto", seed=SEED)


def on_ray(data):
    import ray
    from ray import tune
    from ray.tune.search.optuna import OptunaSearch

    # Its ASHA never resumes a trial, so it is spared the checkpoints.
    def train(config, data):
        model, optimizer = task.build(config)
        for _ in range(task.EPOCHS):
            tune.report({"accuracy": accuracy_after_epoch(model, optimizer, config, data)})

    ray.init(num_cpus=2, include_dashboard=False)
    scheduler = tune.schedulers.ASHAScheduler(max_t=task.EPOCHS)
    fit(tune, train, data, search_alg=OptunaSearch(seed=SEED), scheduler=scheduler)


def on_optuna(data):
    import optuna
    from optuna.storages.journal import JournalFileBackend, JournalStorage

    def objective(trial):
        config = {
            **{k: trial.suggest_float(k, *ends, log=True) for k, ends in task.LOG_RANGES.items()},
            **{k: trial.suggest_float(k, *ends) for k, ends in task.RANGES.items()},
            **{k: trial.suggest_categorical(k, values) for k, values in task.CHOICES.items()},
        }
        model, optimizer = task.build(config)
        for epoch in range(1, task.EPOCHS + 1):
            accuracy = accuracy_after_epoch(model, optimizer, config, data)
            trial.report(accuracy, epoch)
            if trial.should_prune():
                raise optuna.TrialPruned
        return accuracy

    def work(seed):
        torch.set_num_threads(1)
        torch.manual_seed(seed)
        optuna.create_study(
            study_name="digits",
            storage=JournalStorage(JournalFileBackend(f"{FOLDER}/journal")),
            sampler=optuna.samplers.TPESampler(seed=seed),
            pruner=optuna.pruners.SuccessiveHalvingPruner(min_resource=1),
            direction="maximize",
            load_if_exists=True,
        ).optimize(objective)

    multiprocessing.get_context("fork").Process(target=work, args=[2 * SEED]).start()
    work(2 * SEED + 1)


{"stretto": on_stretto, "ray": on_ray, "optuna": on_optuna}[LIBRARY](task.make_data())
