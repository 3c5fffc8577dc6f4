"""Other libraries' tuners on a table, under the clock and the costs that replay.cpp has."""

import datetime
import functools
import heapq
import math
import random
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from tables import START_EPOCHS, Setting, Table

REDUCTION_FACTOR = 3


class Tuner(Protocol):
    def start(self) -> tuple[Any, list[float]]:
        """A trial, and its parameters: numbers, or the positions of choices.

        A trial that has been given before goes on from where it was.
        """

    def goes_on(self, trial: Any, epoch: int, loss: float, last: bool) -> bool: ...


def worst_loss(table: Table) -> float:
    """It stands for a diverged run, since most models refuse an infinite loss."""
    return max(loss for curve in table.curves for loss in curve if math.isfinite(loss))


class Optuna:
    def __init__(self, table: Table, seed: int, pruner: str = "halving", **tpe: bool) -> None:
        import optuna

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        pruners = {
            "halving": optuna.pruners.SuccessiveHalvingPruner(1, REDUCTION_FACTOR),
            "median": optuna.pruners.MedianPruner(),
        }
        self._pruned = optuna.trial.TrialState.PRUNED
        self._space = table.space
        self._study = optuna.create_study(
            sampler=optuna.samplers.TPESampler(seed=seed, **tpe), pruner=pruners[pruner]
        )

    def start(self) -> tuple[Any, list[float]]:
        trial = self._study.ask()
        return trial, [self._suggest(trial, parameter) for parameter in self._space]

    @staticmethod
    def _suggest(trial: Any, p: dict[str, Any]) -> Any:
        if p["type"] == "categorical":
            return trial.suggest_categorical(p["name"], range(len(p["choices"])))
        if p["type"] == "ordinal":
            return trial.suggest_int(p["name"], 0, len(p["choices"]) - 1)
        suggest = trial.suggest_int if p["type"] == "int" else trial.suggest_float
        return suggest(p["name"], p["low"], p["high"], log=p["log"])

    def goes_on(self, trial: Any, epoch: int, loss: float, last: bool) -> bool:
        trial.report(loss, epoch)
        if last:
            self._study.tell(trial, loss)
        elif trial.should_prune():
            self._study.tell(trial, state=self._pruned)
        else:
            return True
        return False


class SyneTuneCqr:
    """By default it fits its trees anew for every trial, and a run takes several minutes."""

    def __init__(self, table: Table, seed: int, refit_every: int = 1) -> None:
        from syne_tune.optimizer.baselines import ASHACQR

        self._domains = {p["name"]: self._domain(p) for p in table.space}
        self._worst = worst_loss(table)
        self._trials: dict[int, Any] = {}
        self._scheduler = ASHACQR(
            self._domains,
            metric="loss",
            time_attr="epoch",
            max_t=table.max_epochs,
            reduction_factor=REDUCTION_FACTOR,
            random_seed=seed,
        )
        self._scheduler.searcher.update_frequency = refit_every

    @staticmethod
    def _domain(p: dict[str, Any]) -> Any:
        from syne_tune import config_space as space

        if p["type"] == "categorical":
            return space.choice(list(range(len(p["choices"]))))
        if p["type"] == "ordinal":
            return space.randint(0, len(p["choices"]) - 1)
        if p["type"] == "int":
            return (space.lograndint if p["log"] else space.randint)(p["low"], p["high"])
        return (space.loguniform if p["log"] else space.uniform)(p["low"], p["high"])

    def start(self) -> tuple[Any, list[float]]:
        from syne_tune.backend.trial_status import Trial

        suggestion = self._scheduler.suggest()
        config = suggestion.config if suggestion else self._scheduler.searcher.sample_random()
        number = len(self._trials)
        self._trials[number] = Trial(number, config, datetime.datetime.now())
        self._scheduler.on_trial_add(self._trials[number])
        return number, [config[name] for name in self._domains]

    def goes_on(self, trial: Any, epoch: int, loss: float, last: bool) -> bool:
        result = {"loss": min(loss, self._worst), "epoch": epoch}
        verdict = self._scheduler.on_trial_result(self._trials[trial], result)
        return verdict == "CONTINUE" and not last


class Neps:
    """Its default for a space with a fidelity is HyperBand; this is the asynchronous one."""

    def __init__(self, table: Table, seed: int) -> None:
        import neps
        import torch

        def domain(p: dict[str, Any]) -> Any:
            if p["type"] == "categorical":
                return neps.HPOCategorical(list(range(len(p["choices"]))))
            if p["type"] == "ordinal":
                return neps.HPOInteger(0, len(p["choices"]) - 1)
            kind = neps.HPOInteger if p["type"] == "int" else neps.HPOFloat
            return kind(p["low"], p["high"], log=p["log"])

        # It draws from the global generators.
        for seed_with in (random.seed, np.random.seed, torch.manual_seed):
            seed_with(seed)
        self._names = [p["name"] for p in table.space]
        self._worst = worst_loss(table)
        self._jobs: dict[str, Any] = {}
        space = {p["name"]: domain(p) for p in table.space}
        space["epoch"] = neps.HPOInteger(1, table.max_epochs, is_fidelity=True)
        optimizer = neps.algorithms.async_hb(neps.SearchSpace(space), eta=REDUCTION_FACTOR)
        self._runner = neps.AskAndTell(optimizer)

    def start(self) -> tuple[Any, list[float]]:
        job = self._runner.ask()
        trial = job.id.partition("_")[0]
        self._jobs[trial] = job
        return trial, [job.config[name] for name in self._names]

    def goes_on(self, trial: Any, epoch: int, loss: float, last: bool) -> bool:
        if epoch < self._jobs[trial].config["epoch"] and not last:
            return True
        self._runner.tell(self._jobs[trial], min(loss, self._worst))
        return False


class Flaml:
    """BlendSearch, with ASHA's rule for stopping: FLAML takes that scheduler from Ray."""

    def __init__(self, table: Table, seed: int) -> None:
        from flaml import BlendSearch, tune

        def domain(p: dict[str, Any]) -> Any:
            if p["type"] == "categorical":
                return tune.choice(list(range(len(p["choices"]))))
            if p["type"] == "ordinal":
                return tune.randint(0, len(p["choices"]))
            if p["type"] == "int":
                return (tune.lograndint if p["log"] else tune.randint)(p["low"], p["high"] + 1)
            return (tune.loguniform if p["log"] else tune.uniform)(p["low"], p["high"])

        self._space = {p["name"]: domain(p) for p in table.space}
        self._worst = worst_loss(table)
        self._configs: dict[str, dict[str, Any]] = {}
        self._rungs: dict[int, list[float]] = {REDUCTION_FACTOR**k: [] for k in range(10)}
        self._random = np.random.RandomState(seed)
        self._searcher = BlendSearch("loss", "min", self._space, seed=seed)

    def start(self) -> tuple[Any, list[float]]:
        trial = str(len(self._configs))
        # It offers nothing where it has drawn a config again; its own loop then asks anew.
        offers = filter(None, (self._searcher.suggest(trial) for _ in range(100)))
        drawn = {name: it.sample(random_state=self._random) for name, it in self._space.items()}
        self._configs[trial] = next(offers, drawn)
        return trial, [self._configs[trial][name] for name in self._space]

    def goes_on(self, trial: Any, epoch: int, loss: float, last: bool) -> bool:
        loss, config = min(loss, self._worst), self._configs[trial]
        result = {
            "loss": loss,
            "config": config,
            "training_iteration": epoch,
            "time_total_s": epoch,
        }
        result |= {f"config/{name}": value for name, value in config.items()}
        rivals = self._rungs.get(epoch, [])
        is_behind = bool(rivals) and loss > np.quantile(rivals, 1 / REDUCTION_FACTOR)
        rivals.append(loss)
        if last or is_behind:
            self._searcher.on_trial_complete(trial, result)
            return False
        self._searcher.on_trial_result(trial, result)
        return True


MakeTuner = Callable[[Table, int], Tuner]
# The package whose version a stored run is kept under, and the tuner.
PEERS: dict[str, tuple[str, MakeTuner]] = {
    "Optuna TPE + halving": ("optuna", Optuna),
    "Optuna TPE + median": ("optuna", functools.partial(Optuna, pruner="median")),
    # These were the defaults of Optuna 4.
    "Optuna independent TPE + halving": (
        "optuna",
        functools.partial(Optuna, multivariate=False, constant_liar=False),
    ),
    "NePS asynchronous HyperBand": ("neural-pipeline-search", Neps),
    "FLAML BlendSearch + ASHA": ("flaml", Flaml),
    "Syne Tune CQR + ASHA": ("syne-tune", functools.partial(SyneTuneCqr, refit_every=8)),
}


def replay(make: MakeTuner, table: Table, setting: Setting, seed: int) -> list[Any]:
    """The (time, loss) of each new best, and the best of the trials' last losses.

    A tuner's own computing takes no simulated time.
    """
    tuner, budget = make(table, seed), table.budget(setting)
    used: set[int] = set()
    rows: dict[Any, int] = {}
    done: dict[Any, int] = {}
    ends: list[tuple[float, int, Any]] = []

    def start(now: float, worker: int) -> None:
        trial, values = tuner.start()
        if trial not in rows:
            rows[trial], done[trial] = table.take_row(values, used), 0
        # A trial that has ended early may be asked for more, and then only starts.
        epochs = START_EPOCHS + (done[trial] < len(table.curves[rows[trial]]))
        heapq.heappush(ends, (now + epochs * table.epoch_seconds[rows[trial]], worker, trial))

    for worker in range(setting.workers):
        start(0, worker)
    seen: list[list[float]] = []
    last_losses: dict[Any, float] = {}
    while ends[0][0] <= budget:
        now, worker, trial = heapq.heappop(ends)
        curve = table.curves[rows[trial]]
        epoch = done[trial] = min(done[trial] + 1, len(curve))
        loss = last_losses[trial] = curve[epoch - 1]
        if not seen or loss < seen[-1][1]:
            seen.append([now, loss])
        if tuner.goes_on(trial, epoch, loss, epoch == len(curve)):
            heapq.heappush(ends, (now + table.epoch_seconds[rows[trial]], worker, trial))
        else:
            start(now, worker)
    return [seen, min(last_losses.values(), default=math.inf)]
