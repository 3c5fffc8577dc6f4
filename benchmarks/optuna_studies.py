"""Trials a second of one unedited objective with n_jobs=2, on Optuna and on stretto.optuna."""

import argparse
import statistics
import subprocess
import sys
import tempfile

from harness import ROOT

# How many trials of each. Start-up counts, but not the script's own imports.
WORK = {"cheap": 500, "python": 100, "sklearn": 100}
LIBRARIES = {"stretto": "Stretto", "sqlite": "Optuna, SQLite", "journal": "Optuna, journal"}


def rate(library: str, objective: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        script = ROOT / "workloads" / "optuna_study.py"
        command = [sys.executable, script, library, objective, str(WORK[objective])]
        return float(subprocess.check_output(command, cwd=folder))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    repeats = parser.parse_args().repeats
    print("| Objective |", " | ".join(LIBRARIES.values()), "|")
    print("| --- " * (1 + len(LIBRARIES)) + "|")
    for objective in WORK:
        rounds = [[rate(library, objective) for library in LIBRARIES] for _ in range(repeats)]
        ours, *theirs = map(statistics.median, zip(*rounds, strict=True))
        cells = [f"{ours:.1f} /s", *(f"{it:.1f} /s: {ours / it:.1f}x" for it in theirs)]
        print(f"| {objective} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
