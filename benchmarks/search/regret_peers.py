"""Other libraries' tuners on a table, under the clock and the costs that replay.cpp has."""

import datetime
import functools
import heapq
import math
from typing import Any, Protocol

from tables import WORKERS, Table

REDUCTION_FACTOR = 3


class Tuner(Protocol):
    def start(self) -> tuple[Any, list[float]]:
        """A new trial, and its parameters: numbers, or the positions of choices."""

    def goes_on(self, trial: Any, epoch: int, loss: float, last: bool) -> bool: ...


class OptunaHalving:
    def __init__(self, table: Table, seed: int) -> None:
        import optuna

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._pruned = optuna.trial.TrialState.PRUNED
        self._space = table.space
        self._study = optuna.create_study(
            sampler=optuna.samplers.TPESampler(seed=seed),
            pruner=optuna.pruners.SuccessiveHalvingPruner(
                min_resource=1, reduction_factor=REDUCTION_FACTOR
            ),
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
        self._worst = max(loss for curve in table.curves for loss in curve if math.isfinite(loss))
        self._count = 0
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
        self._count += 1
        trial = Trial(self._count, config, datetime.datetime.now())
        self._scheduler.on_trial_add(trial)
        return trial, [config[name] for name in self._domains]

    def goes_on(self, trial: Any, epoch: int, loss: float, last: bool) -> bool:
        # Its trees refuse an infinite loss.
        result = {"loss": min(loss, self._worst), "epoch": epoch}
        return self._scheduler.on_trial_result(trial, result) == "CONTINUE" and not last


PEERS = {
    "Optuna TPE + halving": OptunaHalving,
    "Syne Tune CQR + ASHA": SyneTuneCqr,
    "Syne Tune CQR + ASHA, refit every 8": functools.partial(SyneTuneCqr, refit_every=8),
}


def replay(table: Table, tuner: Tuner) -> list[list[float]]:
    """The (time, loss) of each new best. A tuner's own computing takes no simulated time."""
    used: set[int] = set()
    epochs: list[tuple[float, int, int, int, Any]] = []

    def start(now: float, worker: int) -> None:
        trial, values = tuner.start()
        row = table.take_row(values, used)
        heapq.heappush(epochs, (now + table.epoch_seconds[row], worker, 1, row, trial))

    for worker in range(WORKERS):
        start(0, worker)
    seen: list[list[float]] = []
    # Nothing can change the regret once the table's best has been seen.
    while epochs[0][0] <= table.budget and not (seen and seen[-1][1] <= table.best):
        now, worker, epoch, row, trial = heapq.heappop(epochs)
        loss = table.curves[row][epoch - 1]
        if not seen or loss < seen[-1][1]:
            seen.append([now, loss])
        if tuner.goes_on(trial, epoch, loss, epoch == len(table.curves[row])):
            heapq.heappush(epochs, (now + table.epoch_seconds[row], worker, epoch + 1, row, trial))
        else:
            start(now, worker)
    return seen
