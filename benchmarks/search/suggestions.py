"""The time of one suggestion and its result, through each library's Python API, on one thread.

All start from the same history of random trials with 10 parameters. The first suggestion is not
timed, since it may import or compile; the mean of the next ones includes whatever refits they do.
"""

import argparse
import importlib
import importlib.metadata
import itertools
import os
import random
import time
import warnings
from collections.abc import Callable

NAMES = [f"x{index}" for index in range(10)]
Config = dict[str, float]
Cycle = Callable[[], None]


def loss(config: Config) -> float:
    return sum(weight * (config[name] - 0.3) ** 2 for weight, name in enumerate(NAMES, 1))


def native(name: str, history: list[Config]) -> Cycle:
    from stretto import tune

    space = {key: tune.uniform(0, 1) for key in NAMES}
    searcher = tune.create_searcher(name, space=space, metric="loss", mode="min", seed=0)
    for config in history:
        searcher.add_evaluated_point(config, loss(config))
    trials = map(str, itertools.count())

    def cycle() -> None:
        trial = next(trials)
        searcher.on_trial_complete(trial, {"loss": loss(searcher.suggest(trial))})

    return cycle


def peer(package: str, sampler: str, history: list[Config]) -> Cycle:
    library = importlib.import_module(package)
    if package == "optuna":
        library.logging.set_verbosity(library.logging.ERROR)
    study = library.create_study(sampler=getattr(library.samplers, sampler)(seed=0))
    domains = {name: library.distributions.FloatDistribution(0, 1) for name in NAMES}
    for config in history:
        study.add_trial(
            library.create_trial(params=config, distributions=domains, value=loss(config))
        )
    return lambda: study.optimize(
        lambda trial: loss({name: trial.suggest_float(name, 0, 1) for name in NAMES}), 1
    )


def milliseconds(cycle: Cycle, count: int) -> float:
    cycle()
    start = time.perf_counter()
    for _ in range(count):
        cycle()
    return (time.perf_counter() - start) * 1000 / count


def history_of(trials: int) -> list[Config]:
    generator = random.Random(0)
    return [{name: generator.random() for name in NAMES} for _ in range(trials)]


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    warnings.simplefilter("ignore")
    print("| Searcher | Trials | Stretto | Peer | Ratio |\n| --- | --- | --- | --- | --- |")
    for name, trials, count, package, sampler in [
        ("tpe", 1000, 100, "optuna", "TPESampler"),
        ("tpe", 1000, 100, "rustuna", "TPESampler"),
        ("gp", 200, 25, "optuna", "GPSampler"),
    ]:
        history = history_of(trials)
        ours = milliseconds(native(name, history), count)
        theirs = milliseconds(peer(package, sampler, history), count)
        who = f"{package.title()} {importlib.metadata.version(package)}"
        cells = f"{ours:.3g} ms | {who}: {theirs:.3g} ms | {theirs / ours:.1f}x"
        print(f"| {name} | {trials} | {cells} |")

    sizes = (100, 1000, 10_000, 50_000)
    print("\n| Searcher | " + " | ".join(f"{size:,} trials" for size in sizes) + " |")
    print("| --- " * (1 + len(sizes)) + "|")
    for name in ("tpe", "gp", "cma_es", "cqr", "forest", "bohb"):
        cells = (f"{milliseconds(native(name, history_of(size)), 150):.2g} ms" for size in sizes)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
