"""The share of 8 slots that is inside an epoch, while there are enough trials to fill them all.

Epochs sleep for 0.1 to 0.6 s and then save a checkpoint; the first trial's take 20 times as long.
Starting, saving, reporting and pausing all count as idle. SIZE is the length of the run in seconds.
"""

import contextlib
import importlib
import os
import random
import tempfile
import time
from pathlib import Path

from library import SIZE, emit, init, tune

SLOTS = 8
NAME = os.environ["BENCH_SCHEDULER"]
FOLDER = Path(os.environ["BENCH_OUTPUT"]).parent
POPULATION, INTERVAL = 16, 3
MAX_T = 9
schedulers = importlib.import_module(f"{tune.__name__}.schedulers")


def train(config):
    trial = tune.get_context().get_trial_id()
    with contextlib.suppress(FileExistsError):
        (FOLDER / "straggler").symlink_to(trial)
    slowness = 20 if os.readlink(FOLDER / "straggler") == trial else 1
    epoch = 0
    if checkpoint := tune.get_checkpoint():
        epoch = int(Path(checkpoint.path, "epoch").read_text())
    while "pbt" in NAME or epoch < MAX_T:
        epoch += 1
        seconds = slowness * random.Random(f"{trial} {epoch}").uniform(0.1, 0.6)
        with (FOLDER / "epochs").open("a") as log:
            log.write(f"{trial} {time.time()} {seconds}\n")
        time.sleep(seconds)
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "epoch").write_text(str(epoch))
            saved = tune.Checkpoint.from_directory(folder)
            tune.report({"score": config["x"] * epoch}, checkpoint=saved)


class TakeTurns(schedulers.FIFOScheduler):
    def on_trial_result(self, tune_controller, trial, result):
        return self.CONTINUE if result["training_iteration"] % INTERVAL else self.PAUSE


def random_search_for_bohb():
    """Ray's BOHB scheduler runs only with a searcher that has these two methods."""

    class RandomSearch(tune.search.Searcher):
        def suggest(self, trial_id):
            return {"x": random.random()}

        def set_search_properties(self, *args, **kwargs):
            return True

        def ignore(self, *args, **kwargs):
            pass

        on_pause = on_unpause = on_trial_complete = save = ignore

    return RandomSearch(metric="score", mode="max")


def options():
    halving = {"max_t": MAX_T, "reduction_factor": 3}
    by_epoch = {"time_attr": "training_iteration"}
    if "pbt" in NAME:
        scheduler = schedulers.PopulationBasedTraining(
            perturbation_interval=INTERVAL,
            hyperparam_mutations={"x": tune.uniform(0, 1)},
            synch=NAME == "synch_pbt",
            **by_epoch,
        )
        return {"scheduler": scheduler, "num_samples": POPULATION}
    scheduler = {
        "fifo": schedulers.FIFOScheduler,
        "asha": lambda: schedulers.ASHAScheduler(**halving),
        "promotion": lambda: schedulers.ASHAScheduler(**halving, promote=True),
        "hyperband": lambda: schedulers.HyperBandScheduler(**halving),
        "bohb": lambda: schedulers.HyperBandForBOHB(**halving),
        "median": lambda: schedulers.MedianStoppingRule(grace_period=1, **by_epoch),
        "auto": lambda: "auto",
        "own": TakeTurns,
    }[NAME]()
    needs_searcher = NAME == "bohb" and os.environ["BENCH_LIBRARY"] == "ray"
    searcher = random_search_for_bohb() if needs_searcher else None
    # More trials than the run has time for, so that one could always start.
    return {"scheduler": scheduler, "search_alg": searcher, "num_samples": 100 * SIZE}


def open_rounds(trials, start, end):
    """With a barrier, slots can be filled from when a round opens until few have yet to finish."""
    done = INTERVAL
    while start < end:
        ends = sorted(epochs[done - 1][1] if len(epochs) >= done else end for epochs in trials)
        ends += [end] * (POPULATION - len(ends))
        yield start, min(ends[-SLOTS], end)
        start, done = ends[-1], done + INTERVAL


def busy_share():
    trials = {}
    for line in (FOLDER / "epochs").read_text().splitlines():
        trial, start, seconds = line.split()
        trials.setdefault(trial, []).append((float(start), float(start) + float(seconds)))
    epochs = [epoch for of_trial in trials.values() for epoch in of_trial]
    start = min(epochs)[0]
    end = FIT_BEGAN + SIZE
    if end <= start:
        raise SystemExit("The run's time was up before its first epoch. Raise --seconds.")
    windows = (
        list(open_rounds(trials.values(), start, end)) if NAME == "synch_pbt" else [(start, end)]
    )
    busy = sum(max(0, min(b, d) - max(a, c)) for a, b in epochs for c, d in windows)
    return busy / (SLOTS * sum(d - c for c, d in windows))


init(num_cpus=SLOTS)
FIT_BEGAN = time.time()
results = tune.Tuner(
    train,
    param_space={} if options().get("search_alg") else {"x": tune.uniform(0, 1)},
    tune_config=tune.TuneConfig(metric="score", mode="max", time_budget_s=SIZE, **options()),
    run_config=tune.RunConfig(storage_path=os.environ["BENCH_STORAGE"], verbose=0),
).fit()
if results.num_errors:
    raise SystemExit(f"{results.num_errors} trials failed: {results.errors[0]}")
emit(busy_share())
