"""Wall time from process start to a fixed validation accuracy, when tuning a PyTorch model."""

import argparse
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import ROOT, enter_private_network

LIBRARIES = {"stretto": 'Stretto, "auto"', "optuna": "Optuna", "ray": "Ray Tune, ASHA and Optuna"}
# Killing the first process of these ids ends all that a library has started.
OWN_PROCESS_IDS = ["unshare", "--pid", "--kill-child", "--mount-proc"]


def seconds_to_target(library: str, seed: int, limit: float) -> float:
    with tempfile.TemporaryDirectory(prefix="bench-", ignore_cleanup_errors=True) as folder:
        reached, log = Path(folder, "reached"), Path(folder, "log")
        command = [
            sys.executable,
            ROOT / "workloads" / "to_accuracy.py",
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


def draw(times: dict[str, list[float]], limit: float, path: Path) -> None:
    from matplotlib import pyplot

    pyplot.rcParams["svg.fonttype"] = "none"
    figure, axes = pyplot.subplots(figsize=(7.5, 3.5), layout="constrained")
    for library, found in times.items():
        reached = sorted(filter(math.isfinite, found))
        counts = [*range(len(reached) + 1), len(reached)]
        axes.step([0, *reached, limit], counts, where="post", label=LIBRARIES[library])
    axes.set(xlabel="Seconds from process start", ylabel="Seeds that have reached the accuracy")
    axes.yaxis.get_major_locator().set_params(integer=True)
    axes.legend(frameon=False, loc="lower right")
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--limit", type=float, default=300, help="seconds for each run")
    parser.add_argument("--plot", type=Path, help="where to draw the times")
    options = parser.parse_args()
    enter_private_network()
    times: dict[str, list[float]] = {library: [] for library in LIBRARIES}
    for seed in range(options.seeds):
        for library, found in times.items():
            found.append(seconds_to_target(library, seed, options.limit))
            print(f"Seed {seed}, {library}: {found[-1]:.1f} s", flush=True)
    medians = {library: statistics.median(found) for library, found in times.items()}
    for library, median in medians.items():
        print(f"Median, {library}: {median:.1f} s, {median / medians['stretto']:.2f}x Stretto's")
    if options.plot:
        draw(times, options.limit, options.plot)


if __name__ == "__main__":
    main()
