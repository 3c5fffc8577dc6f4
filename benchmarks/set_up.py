"""What set-up costs: fine-tuning beside Ray and Optuna, and a script under the command."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import ROOT, pretrained_model

SLOTS = 2
VARIANTS = {
    "stretto": "Stretto, with `@stretto.cache`",
    "stretto-uncached": "Stretto, without it",
    "ray": "Ray with `reuse_actors`, loading once in each actor",
    "optuna": "Optuna, loading once in each process",
}


def fine_tune(variant: str, model: str, seed: int) -> list[float]:
    """Returns the row's figures, which main() names."""
    with tempfile.TemporaryDirectory(prefix="bench-") as folder:
        script = [
            sys.executable,
            ROOT / "workloads/fine_tuning.py",
            variant,
            model,
            folder,
            str(seed),
        ]
        done = subprocess.run(
            [ROOT.parent / "tools/loopback-only", *script],
            env={**os.environ, "RAYON_NUM_THREADS": "1"},
            capture_output=True,
            text=True,
            check=False,
        )
        if done.returncode != 0:
            sys.exit(f"{variant} failed:\n{done.stderr[-3000:]}")
        rows = [line.split() for line in Path(folder, "times").read_text().splitlines()]
    *epochs, (began, ended) = [(float(start), float(end)) for _, start, end in rows]
    first, inside = min(epochs)[0], sum(end - start for start, end in epochs)
    shares = [100 * inside / (SLOTS * (ended - start)) for start in (began, first)]
    return [*shares, first - began, len(epochs), ended - began]


def further_trial() -> None:
    script = [sys.executable, str(ROOT / "workloads/lightning_script.py")]

    def seconds(command: list[str]) -> float:
        started = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        return time.perf_counter() - started

    with tempfile.TemporaryDirectory(prefix="bench-") as folder:
        sweep = ["stretto", "run", "--param", "lr=uniform(0,1)", "--search", "random"]
        sweep += ["--total-cpus", "1", "--storage", folder]
        plain = statistics.median(seconds([*script, "0.1"]) for _ in range(3))
        few, many = (
            seconds([*sweep, "--samples", it, "--", *script, "{lr}"]) for it in ("5", "105")
        )
    further = (many - few) / 100
    print(f"A further trial: {further:.3f} s; plain python: {plain:.2f} s; {plain / further:.0f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of: script, {', '.join(VARIANTS)}")
    parser.add_argument("--seeds", type=int, default=3, help="runs of each; the median counts")
    arguments = parser.parse_args()
    parts = arguments.parts or ["script", *VARIANTS]
    if "script" in parts:
        further_trial()
    if not (variants := [it for it in parts if it != "script"]):
        return

    model = pretrained_model()
    rounds = [[fine_tune(it, model, seed) for it in variants] for seed in range(arguments.seeds)]
    print("| Tuner | In epochs | From the first epoch on | First epoch after | Epochs | Run |")
    print("| --- " * 6 + "|")
    for variant, runs in zip(variants, zip(*rounds, strict=True), strict=True):
        row = "| {} | {:.1f}% | {:.1f}% | {:.1f} s | {:.0f} | {:.0f} s |"
        print(row.format(VARIANTS[variant], *map(statistics.median, zip(*runs, strict=True))))


if __name__ == "__main__":
    main()
