"""Runs the same user scripts on Stretto and on Ray, with 2 slots, and prints the ratios."""

import argparse
import importlib.metadata
import statistics
from dataclasses import dataclass

from harness import enter_private_network, measure


@dataclass(frozen=True)
class Work:
    title: str
    unit: str
    # Trials or reports: enough for either library to take seconds.
    stretto_size: int
    ray_size: int
    less_is_better: bool = False
    # A workload that does only what no tuner could avoid.
    floor: str | None = None


WORKS = {
    "first_result": Work("Process start to first result", "s", 1, 1, less_is_better=True),
    "fresh_trials": Work("Empty trials, a fresh process each", "/s", 2000, 16, floor="bare_forks"),
    "torch_trials": Work("The same, using torch and Lightning", "/s", 200, 8),
    "reused_trials": Work("Empty trials, processes reused", "/s", 10_000, 400),
    "function_reports": Work("Reports from one function", "/s", 50_000, 1500),
    "class_reports": Work("Reports from one class", "/s", 50_000, 1500),
    "promotion": Work("From a promotion to the next step", "ms", 100, 4, less_is_better=True),
    "sleeping_trial": Work("Memory (PSS), one sleeping trial", "MiB", 1, 1, less_is_better=True),
}


def _cell(figures: list[float], unit: str) -> str:
    def brief(figure: float) -> str:
        return f"{figure:,.0f}" if figure >= 100 else f"{figure:.3g}"

    spread = f" ({brief(min(figures))} to {brief(max(figures))})" if len(figures) > 1 else ""
    return f"{brief(statistics.median(figures))} {unit}{spread}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("works", nargs="*", metavar="WORK", help=f"any of: {', '.join(WORKS)}")
    parser.add_argument("--repeats", type=int, default=3, help="runs of each; the median counts")
    parser.add_argument("--no-ray", action="store_true", help="measure Stretto alone")
    arguments = parser.parse_args()
    if unknown := set(arguments.works) - set(WORKS):
        parser.error(f"no work is named {', '.join(unknown)}")
    enter_private_network()

    peer = "Ray" if arguments.no_ray else f"Ray {importlib.metadata.version('ray')}"
    print(f"| Work | Stretto | {peer} | Ratio |\n| --- | --- | --- | --- |")
    for name in arguments.works or WORKS:
        work, ours, theirs, floors = WORKS[name], [], [], []
        # In turns, so that a change in the machine's speed meets both.
        for _ in range(arguments.repeats):
            ours.append(measure(name, "stretto", work.stretto_size))
            if work.floor:
                floors.append(measure(work.floor, "stretto", work.stretto_size))
            if not arguments.no_ray:
                theirs.append(measure(name, "ray", work.ray_size))
        comparison = " | "
        if theirs:
            ratio = statistics.median(ours) / statistics.median(theirs)
            ratio = 1 / ratio if work.less_is_better else ratio
            comparison = f"{_cell(theirs, work.unit)} | {ratio:.1f}x"
        print(f"| {work.title} | {_cell(ours, work.unit)} | {comparison} |", flush=True)
        if floors:
            share = statistics.median(ours) / statistics.median(floors)
            print(
                f"| Bare fork and exit | {_cell(floors, work.unit)} | | Trials reach {share:.0%} |"
            )


if __name__ == "__main__":
    main()
