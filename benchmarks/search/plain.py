"""Mean rank after 100 evaluations, one at a time, of Stretto's searchers, Optuna's and SMAC."""

import argparse
import functools
import tempfile
import warnings
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import objectives
import optuna
from objectives import Domain, Objective
from scipy.stats import rankdata
from store import Store

EVALUATIONS = 100


def optuna_best(sampler: type, objective: Objective, seed: int) -> float:
    def suggest(trial: optuna.Trial, name: str, domain: Domain) -> Any:
        if isinstance(domain, list):
            return trial.suggest_categorical(name, domain)
        kind, low, high, log = domain
        return getattr(trial, f"suggest_{kind}")(name, low, high, log=log)

    def loss(trial: optuna.Trial) -> float:
        return objective.loss({k: suggest(trial, k, d) for k, d in objective.space.items()})

    study = optuna.create_study(sampler=sampler(seed=seed))
    study.optimize(loss, EVALUATIONS)
    return study.best_value


def smac_best(objective: Objective, seed: int) -> float:
    import ConfigSpace
    import smac

    def convert(name: str, domain: Domain) -> Any:
        if isinstance(domain, list):
            return ConfigSpace.Categorical(name, domain)
        kind, low, high, log = domain
        make = ConfigSpace.Integer if kind == "int" else ConfigSpace.Float
        return make(name, (low, high), log=log)

    losses = []

    def loss(config: Any, seed: int) -> float:
        values = {k: v.item() if isinstance(v, np.generic) else v for k, v in dict(config).items()}
        losses.append(objective.loss(values))
        return losses[-1]

    space = ConfigSpace.ConfigurationSpace(seed=seed)
    space.add([convert(name, domain) for name, domain in objective.space.items()])
    with tempfile.TemporaryDirectory() as folder:
        scenario = smac.Scenario(
            space,
            output_directory=Path(folder),
            deterministic=True,
            n_trials=EVALUATIONS,
            seed=seed,
        )
        smac.HyperparameterOptimizationFacade(scenario, loss, logging_level=False).optimize()
    return float(min(losses))


# The package whose version a stored run is kept under, and the tuner.
PEERS: dict[str, tuple[str, Callable[[Objective, int], float]]] = {
    "Optuna TPE": ("optuna", functools.partial(optuna_best, optuna.samplers.TPESampler)),
    "Optuna GP": ("optuna", functools.partial(optuna_best, optuna.samplers.GPSampler)),
    "Optuna CMA-ES": ("optuna", functools.partial(optuna_best, optuna.samplers.CmaEsSampler)),
    "SMAC": ("smac", smac_best),
}


def native_best(objective: Objective, name: str, seed: int) -> float:
    from stretto import tune

    def convert(domain: Domain) -> Any:
        if isinstance(domain, list):
            return tune.choice(domain)
        kind, low, high, log = domain
        if kind == "int":
            return (tune.lograndint if log else tune.randint)(int(low), int(high) + 1)
        return (tune.loguniform if log else tune.uniform)(low, high)

    searcher = tune.create_searcher(name, seed=seed)
    space = {key: convert(domain) for key, domain in objective.space.items()}
    searcher.set_search_properties("loss", "min", space, total_num_samples=EVALUATIONS)
    losses = []
    for trial in map(str, range(EVALUATIONS)):
        losses.append(objective.loss(searcher.suggest(trial)))
        searcher.on_trial_complete(trial, {"loss": losses[-1]})
    return min(losses)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--searchers", nargs="*", default=["auto"])
    parser.add_argument("--peers", nargs="+", default=list(PEERS), choices=PEERS)
    parser.add_argument("--suites", nargs="+", default=["5", "live"], help="BBOB dimensions, live")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="a file that keeps the peers' runs")
    parser.add_argument("--seconds", type=float, help="start none of their runs after this long")
    given = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.simplefilter("ignore")

    peers = {name: PEERS[name] for name in given.peers}
    store = Store(given.keep, given.seconds)
    print(f"| Suite | Runs | {' | '.join([*given.searchers, *given.peers])} |")
    print("| --- " * (2 + len(given.searchers) + len(given.peers)) + "|")
    for suite in given.suites:
        ranks = []
        for seed in range(given.first_seed, given.first_seed + given.seeds):
            tasks = objectives.live(seed) if suite == "live" else objectives.bbob(int(suite), seed)
            for task in tasks:
                theirs = [
                    store.get(
                        (peer, version(package), task.name, seed),
                        functools.partial(run, task, seed),
                    )
                    for peer, (package, run) in peers.items()
                ]
                if None not in theirs:
                    ours = [native_best(task, name, seed) for name in given.searchers]
                    ranks.append(rankdata(ours + theirs))
        errors = np.std(ranks, axis=0, ddof=1) / len(ranks) ** 0.5
        cells = map("{:.2f} ± {:.2f}".format, np.mean(ranks, axis=0), errors)
        title = "scikit-learn" if suite == "live" else f"BBOB, {suite} dimensions"
        print(f"| {title} | {len(ranks)} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
