"""Mean regret against time on learning-curve tables, for Stretto's tuners and for its peers."""

import argparse
import functools
import json
import logging
import subprocess
from collections import defaultdict
from pathlib import Path

import numpy as np
from regret_peers import PEERS, replay
from store import Store
from tables import MARKS, Table

# The searcher and the scheduler, as replay.cpp names them.
NATIVE = {
    "auto": ("auto", "auto"),
    "auto, no checkpoints": ("auto", "auto", "--no-checkpoints"),
    "random + ASHA": ("variants", "asha"),
    "random + ASHA by promotion": ("variants", "asha-promote"),
    "quantile trees + ASHA": ("cqr", "asha"),
    "quantile trees + ASHA by promotion": ("cqr", "asha-promote"),
}
SHOWN_MARKS = [MARKS // 4 - 1, MARKS // 2 - 1, MARKS - 1]


def native_runs(program: Path, table: Table, tuner: str, seeds: range) -> list[list[list[float]]]:
    command = [str(program), str(seeds.start), str(seeds.stop), *NATIVE[tuner]]
    lines = subprocess.check_output(command, input=table.as_text(), text=True).splitlines()
    return [json.loads(line) for line in lines]


def peer_run(table: Table, tuner: str, seed: int) -> list[list[float]]:
    return replay(table, PEERS[tuner](table, seed))


def mean_and_error(regrets: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Over the tables, each with a row for each seed. The tables are fixed; the seeds vary."""
    variance = sum(runs.var(axis=0, ddof=1) / len(runs) for runs in regrets)
    return np.mean([runs.mean(axis=0) for runs in regrets], axis=0), variance**0.5 / len(regrets)


def print_table(regrets: dict[str, list[np.ndarray]]) -> None:
    summaries = {tuner: mean_and_error(runs) for tuner, runs in regrets.items()}
    print("| Tuner | Seeds | 25% | 50% | 100% | auto reaches its final regret at |")
    print("| --- | --- | --- | --- | --- | --- |")
    for tuner, (mean, error) in summaries.items():
        cells = [f"{mean[mark]:.3f} ± {error[mark]:.3f}" for mark in SHOWN_MARKS]
        reached = np.flatnonzero(summaries["auto"][0] <= mean[-1]) if "auto" in summaries else []
        when = f"{(reached[0] + 1) / MARKS:.0%}" if len(reached) and tuner != "auto" else ""
        print(f"| {tuner} | {min(map(len, regrets[tuner]))} | {' | '.join(cells)} | {when} |")


def draw(regrets: dict[str, list[np.ndarray]], path: Path) -> None:
    from matplotlib import pyplot, ticker

    pyplot.rcParams["svg.fonttype"] = "none"
    figure, axes = pyplot.subplots(figsize=(7.5, 4.5), layout="constrained")
    share = np.arange(1, MARKS + 1) * 100 / MARKS
    for tuner, runs in regrets.items():
        mean, error = mean_and_error(runs)
        axes.plot(share, mean, label=tuner, linewidth=2.5 if tuner == "auto" else 1.2)
        axes.fill_between(share, mean - error, mean + error, alpha=0.15)
    axes.set(xlabel="Time, % of the budget", ylabel="Mean normalised regret", yscale="log")
    axes.set_yticks([0.05, 0.1, 0.2, 0.4])
    axes.yaxis.set(major_formatter="{x:g}", minor_formatter=ticker.NullFormatter())
    axes.legend(frameon=False)
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path, help="the folder of tables")
    parser.add_argument("--program", type=Path, help="bench-replay, from a build with tests")
    parser.add_argument("--tuners", nargs="+", default=[*NATIVE, *PEERS], choices=[*NATIVE, *PEERS])
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--peer-seeds", type=int, default=20, help="for other libraries")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="a file that keeps other libraries' runs")
    parser.add_argument("--seconds", type=float, help="start none of their runs after this long")
    parser.add_argument("--plot", type=Path, help="where to draw regret against time")
    given = parser.parse_args()
    if not given.program and set(given.tuners) & set(NATIVE):
        parser.error("Stretto's tuners need --program.")
    tables = [Table(path) for path in sorted(given.tables.glob("*.json"))]
    if not tables:
        parser.error(f"{given.tables} holds no NAME.json.")
    logging.disable(logging.WARNING)

    store, first = Store(given.keep, given.seconds), given.first_seed
    regrets: dict[str, list[np.ndarray]] = {}
    for tuner in given.tuners:
        runs = defaultdict(list)
        if tuner in NATIVE:
            seeds = range(first, first + given.seeds)
            runs.update(
                {table: native_runs(given.program, table, tuner, seeds) for table in tables}
            )
        for seed in range(first, first + given.peer_seeds) if tuner in PEERS else ():
            for table in tables:
                run = functools.partial(peer_run, table, tuner, seed)
                if seen := store.get((tuner, table.name, seed), run):
                    runs[table].append(seen)
        if all(len(runs[table]) > 1 for table in tables):
            regrets[tuner] = [np.array(list(map(t.regrets, runs[t]))) for t in tables]
        else:
            print(f"{tuner} is left out: it has fewer than two runs on some table.")
    print_table(regrets)
    if given.plot:
        draw(regrets, given.plot)


if __name__ == "__main__":
    main()
