"""Wall time from process start to a fixed validation accuracy, when tuning PyTorch models."""

import argparse
import functools
import math
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from harness import ROOT, enter_private_network, pretrained_model
from run_all import code_line
from search.store import Store

TASKS = ["docstrings", "digits"]
LIBRARIES = {"stretto": 'Stretto, "auto"', "optuna": "Optuna", "ray": "Ray Tune, ASHA and Optuna"}
# Killing the first process of these ids ends all that a library has started.
OWN_PROCESS_IDS = ["unshare", "--pid", "--kill-child", "--mount-proc"]


def seconds_to_target(task: str, library: str, seed: int, limit: float) -> float:
    with tempfile.TemporaryDirectory(prefix="bench-", ignore_cleanup_errors=True) as folder:
        reached, log = Path(folder, "reached"), Path(folder, "log")
        command = [
            sys.executable,
            ROOT / "workloads" / "to_accuracy.py",
            task,
            library,
            str(seed),
            folder,
        ]
        environment = {**os.environ, "PYTHONPATH": str(ROOT / "workloads"), "TMPDIR": folder}
        started = time.time()
        with (
            log.open("wb") as sink,
            subprocess.Popen(
                [*OWN_PROCESS_IDS, *command], env=environment, stdout=sink, stderr=sink
            ) as process,
        ):
            while not (reached.exists() and reached.read_text()) and time.time() < started + limit:
                if process.poll() is not None:
                    sys.exit(f"{library} ended early:\n{log.read_text()[-3000:]}")
                time.sleep(0.2)
            process.kill()
        return float(reached.read_text().split()[0]) - started if reached.exists() else math.inf


def print_ratios(times: dict[str, list[float]], limit: float) -> None:
    """A run that has not got there counts as the limit, which favours whoever has more of them."""
    random = np.random.default_rng(0)
    logs = {library: np.log(np.minimum(found, limit)) for library, found in times.items()}
    means = {name: random.choice(it, (10_000, len(it))).mean(axis=1) for name, it in logs.items()}
    print("| Tuner | Got there | Median | Geometric mean | Over Stretto's, with its 95% interval |")
    print("| --- " * 5 + "|")
    for library, found in times.items():
        low, high = np.exp(np.quantile(means[library] - means["stretto"], [0.025, 0.975]))
        mean = np.exp(logs[library].mean())
        ratio = f"{mean / np.exp(logs['stretto'].mean()):.2f}x ({low:.2f} to {high:.2f})"
        reached = f"{sum(map(math.isfinite, found))} of {len(found)}"
        cells = [LIBRARIES[library], reached, f"{np.median(found):.0f} s", f"{mean:.0f} s", ratio]
        print("|", " | ".join(cells), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", default=TASKS, choices=TASKS)
    parser.add_argument("--seeds", type=int, default=12)
    parser.add_argument("--limit", type=float, default=120, help="seconds for each run")
    parser.add_argument("--keep", type=Path, help="a file that keeps the runs as they come")
    options = parser.parse_args()
    os.environ["PRETRAINED"] = os.environ.get("PRETRAINED") or pretrained_model()
    enter_private_network()
    # The peers' times are not kept beyond a change either, so that all are of the same days.
    store, code = Store(options.keep, None), code_line()
    for task in options.tasks:
        times: dict[str, list[float]] = {library: [] for library in LIBRARIES}
        for seed in range(options.seeds):
            for library, found in times.items():
                key = (task, library, code, seed, options.limit)
                run = functools.partial(seconds_to_target, task, library, seed, options.limit)
                found.append(store.get(key, run))
                print(f"{task}, seed {seed}, {library}: {found[-1]:.1f} s", flush=True)
        print_ratios(times, options.limit)


if __name__ == "__main__":
    main()
