"""Tunes a cut-down all-MiniLM-L6-v2 on 2 cores, and notes when each epoch begins and ends."""

import copy
import functools
import multiprocessing
import random
import sys
import time

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

VARIANT, MODEL, FOLDER, SEED = sys.argv[1], sys.argv[2], sys.argv[3], int(sys.argv[4])
TRIALS, EPOCHS = 32, 9
CORPUS, ROWS_AN_EPOCH, HELD_OUT, BATCH = 30_000, 96, 64, 16
TOPICS = [
    "film actor scene script director cinema plot camera",
    "meal salad waiter kitchen dessert menu soup dinner",
    "hotel room pillow lobby towel suite guest balcony",
    "book author chapter novel page poem library reader",
]
FILLERS = "the a was very quite and but this that with for some good bad long new old"


def note(what, started):
    with open(f"{FOLDER}/times", "a") as file:
        file.write(f"{what} {started} {time.time()}\n")


def load():
    """Each sentence leans towards one topic, and has words of the others too."""
    draw, topics = random.Random(0), [it.split() for it in TOPICS]
    labels = [draw.randrange(len(topics)) for _ in range(CORPUS)]
    anything = [*FILLERS.split() * 3, *(word for topic in topics for word in topic)]
    texts = [" ".join(draw.choices(anything + topics[it] * 2, k=24)) for it in labels]
    tokens = AutoTokenizer.from_pretrained(MODEL)(texts, padding=True, return_tensors="pt")
    model = AutoModelForSequenceClassification.from_pretrained(
        MODEL, num_labels=len(topics), num_hidden_layers=2
    )
    model.bert.embeddings.requires_grad_(False)
    return model, tokens["input_ids"], torch.tensor(labels)


def losses(config, model, ids, labels):
    trained = [it for it in model.parameters() if it.requires_grad]
    optimizer = torch.optim.AdamW(trained, config["lr"], weight_decay=config["decay"])
    for _ in range(EPOCHS):
        started = time.time()
        model.train()
        for batch in torch.randint(HELD_OUT, CORPUS, [ROWS_AN_EPOCH]).split(BATCH):
            model(ids[batch], labels=labels[batch]).loss.backward()
            optimizer.step()
            optimizer.zero_grad()
        with torch.no_grad():
            loss = model.eval()(ids[:HELD_OUT], labels=labels[:HELD_OUT]).loss.item()
        note("epoch", started)
        yield loss


def fit(tune, train, **options):
    results = tune.Tuner(
        train,
        param_space={"lr": tune.loguniform(1e-5, 3e-3), "decay": tune.loguniform(1e-4, 1)},
        tune_config=tune.TuneConfig(metric="loss", mode="min", num_samples=TRIALS, **options),
        run_config=tune.RunConfig(storage_path=FOLDER),
    ).fit()
    assert results.num_errors == 0


def on_stretto(decorate):
    import stretto
    from stretto import tune

    loaded = stretto.cache(load) if decorate else load

    def train(config):
        for loss in losses(config, *loaded()):
            tune.report({"loss": loss})

    stretto.init(num_cpus=2)
    fit(tune, train, search_alg="auto", scheduler="auto", seed=SEED)


def on_ray():
    import ray
    from ray import tune

    def train(config):
        # A reused actor keeps its modules, and so what the first trial has hung on one.
        if not hasattr(torch, "loaded"):
            torch.loaded = load()
        model, *data = torch.loaded
        for loss in losses(config, copy.deepcopy(model), *data):
            tune.report({"loss": loss})

    ray.init(num_cpus=2, include_dashboard=False)
    scheduler = tune.schedulers.ASHAScheduler(max_t=EPOCHS, reduction_factor=3)
    searcher = tune.search.BasicVariantGenerator(random_state=SEED)
    fit(tune, train, scheduler=scheduler, search_alg=searcher, reuse_actors=True)


def on_optuna():
    import optuna
    from optuna.storages.journal import JournalFileBackend, JournalStorage

    loaded = functools.cache(load)

    def objective(trial):
        config = {
            "lr": trial.suggest_float("lr", 1e-5, 3e-3, log=True),
            "decay": trial.suggest_float("decay", 1e-4, 1, log=True),
        }
        model, *data = loaded()
        for epoch, loss in enumerate(losses(config, copy.deepcopy(model), *data), 1):
            trial.report(loss, epoch)
            if trial.should_prune():
                raise optuna.TrialPruned
        return loss

    def work(seed):
        torch.set_num_threads(1)
        optuna.create_study(
            study_name="tuning",
            storage=JournalStorage(JournalFileBackend(f"{FOLDER}/journal")),
            sampler=optuna.samplers.TPESampler(seed=seed),
            pruner=optuna.pruners.SuccessiveHalvingPruner(min_resource=1, reduction_factor=3),
            load_if_exists=True,
        ).optimize(objective, callbacks=[limit])

    limit = optuna.study.MaxTrialsCallback(TRIALS, states=None)
    other = multiprocessing.get_context("fork").Process(target=work, args=[2 * SEED])
    other.start()
    work(2 * SEED + 1)
    other.join()


began = time.time()
{
    "stretto": lambda: on_stretto(True),
    "stretto-uncached": lambda: on_stretto(False),
    "ray": on_ray,
    "optuna": on_optuna,
}[VARIANT]()
note("run", began)
