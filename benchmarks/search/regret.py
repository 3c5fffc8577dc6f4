"""Regret on learning-curve tables, by family, for Stretto's tuners and for its peers."""

import argparse
import functools
import hashlib
import itertools
import json
import logging
import subprocess
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from regret_peers import PEERS, replay
from regret_report import Regrets, draw, print_setting
from store import Store
from tables import Setting, Table

# The searcher and the scheduler, as replay.cpp names them.
NATIVE = {
    "auto": ("auto", "auto"),
    "auto, cannot pause": ("auto", "auto", "--no-checkpoints"),
    "auto's searcher, no stopping": ("auto", "fifo"),
    "random, no stopping": ("random", "fifo"),
    "random + ASHA": ("random", "asha"),
    "random + ASHA by promotion": ("random", "asha-promote"),
    "quantile trees + ASHA by promotion": ("cqr", "asha-promote"),
}


def native_runs(given: argparse.Namespace, tuner: str, table: Table, setting: Setting) -> list[Any]:
    seeds = [str(given.first_seed), str(given.first_seed + given.seeds)]
    command = [given.program, *seeds, *NATIVE[tuner]]
    lines = subprocess.check_output(command, input=table.as_text(setting), text=True).splitlines()
    return [json.loads(line) for line in lines]


def runs_of(
    given: argparse.Namespace, store: Store, tuner: str, tables: list[Table], setting: Setting
) -> Iterator[tuple[Table, Any]]:
    if tuner in NATIVE:
        build = hashlib.sha256(given.program.read_bytes()).hexdigest()[:12]
        for table in tables:
            key = (tuner, build, table.name, *setting, given.first_seed, given.seeds)
            runs = store.get(key, functools.partial(native_runs, given, tuner, table, setting))
            yield from ((table, run) for run in runs or [])
        return
    package, make = PEERS[tuner]
    # Seed by seed, so that a run which is cut off has as many for each table.
    seeds = range(given.first_seed, given.first_seed + given.peer_seeds)
    for seed, table in itertools.product(seeds, tables):
        key = (tuner, version(package), table.name, *setting, seed)
        if run := store.get(key, functools.partial(replay, make, table, setting, seed)):
            yield table, run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path, nargs="+", help="folders of tables")
    parser.add_argument("--program", type=Path, help="bench-replay, from a build with tests")
    parser.add_argument("--tuners", nargs="+", default=[*NATIVE, *PEERS], choices=[*NATIVE, *PEERS])
    parser.add_argument("--workers", nargs="+", type=int, default=[1, 8, 32])
    parser.add_argument("--trainings", nargs="+", type=int, default=[10, 40, 200])
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--peer-seeds", type=int, default=20, help="for other libraries")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="a file that keeps the runs as they come")
    parser.add_argument("--seconds", type=float, help="start no run after this long")
    parser.add_argument("--plot", type=Path, help="where to draw 40 trainings on 8 workers")
    given = parser.parse_args()
    if not given.program and set(given.tuners) & set(NATIVE):
        parser.error("Stretto's tuners need --program.")
    tables = [Table(path) for folder in given.tables for path in sorted(folder.glob("*.json"))]
    if not tables:
        parser.error("There is no NAME.json in those folders.")
    logging.disable(logging.WARNING)

    store = Store(given.keep, given.seconds)
    for setting in itertools.starmap(Setting, itertools.product(given.workers, given.trainings)):
        regrets: dict[str, Regrets] = {}
        for tuner in given.tuners:
            rows: dict[Table, list[list[float]]] = {table: [] for table in tables}
            for table, (seen, handed) in runs_of(given, store, tuner, tables, setting):
                rows[table].append(table.regrets(setting, seen, handed))
            if min(map(len, rows.values())) > 1:
                regrets[tuner] = {table: np.array(runs) for table, runs in rows.items()}
            else:
                print(f"{tuner} is left out: it has fewer than two runs on some table.")
        if regrets:
            print_setting(setting, regrets)
        if given.plot and setting == (8, 40):
            draw(regrets, given.plot)


if __name__ == "__main__":
    main()
