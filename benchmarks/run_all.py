"""Runs the benchmarks of docs/performance.md, and goes on where an earlier call was cut off.

Each one's figures are kept in a file, under the commit, the machine and the versions that they
were measured with. It is run again once the code has changed.
"""

import argparse
import datetime
import hashlib
import os
import platform
import subprocess
import sys
from importlib.metadata import distributions
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CODE = ["CMakeLists.txt", "benchmarks", "cmake", "include", "python", "src", "web"]
PACKAGES = {
    *("ray", "optuna", "rustuna", "syne-tune", "neural-pipeline-search", "flaml", "smac"),
    *("torch", "lightning", "transformers", "scikit-learn", "pyarrow", "pillow"),
}
SCRIPTS = """overhead set_up scaling uploads busy_slots training images elastic cluster command
    optuna_studies""".split()  # noqa: SIM905
PROGRAMS = ["elastic-simulated", "journal-open", "engine-events"]
# Every tuner in every setting would take days, since the peers are slow.
BASELINES = ["--tuners", "auto", "random + ASHA", "random, no stopping"]
OURS_AND_OPTUNA = [
    *BASELINES,
    *("auto, cannot pause", "auto's searcher, no stopping", "random + ASHA by promotion"),
    *("quantile trees + ASHA by promotion", "Optuna TPE + median", "Optuna TPE + halving"),
    "Optuna independent TPE + halving",
]
REGRETS = {
    "regret-10": ["--workers=8", "--trainings=10", "--peer-seeds=5"],
    "regret-40": ["--workers=8", "--trainings=40", "--peer-seeds=2", *OURS_AND_OPTUNA],
    "regret-workers": ["--workers", "1", "32", "--trainings", "10", "40", "--seeds=10", *BASELINES],
    "regret-200": ["--trainings=200", "--seeds=3", *BASELINES],
}


def benchmarks(folder: Path, tables: list[str]) -> dict[str, dict[str, list[str]]]:
    """Each group's commands. The longest keep their single runs too."""

    def script(name: str, *arguments: str) -> list[str]:
        return [sys.executable, f"benchmarks/{name}.py", *arguments]

    system = {
        **{name: script(name) for name in SCRIPTS},
        **{name: [f"build/release/bench-{name}"] for name in PROGRAMS},
        "to_accuracy": script("to_accuracy", f"--keep={folder}/to_accuracy.jsonl"),
    }
    plain = script("search/plain", f"--keep={folder}/plain.jsonl")
    search = {
        "suggestions": script("search/suggestions"),
        "reruns": script("search/reruns"),
        "plain": [*plain, "--seeds=4", "--peers", "Optuna TPE", "Optuna GP", "Optuna CMA-ES"],
        "plain-smac": [*plain, "--seeds=1", "--suites=5"],
    }
    if tables:
        files = [f"--keep={folder}/regret.jsonl", f"--plot={folder}/regret.svg"]
        regret = script("search/regret", *tables, "--program=build/release/bench-replay", *files)
        search |= {name: ["tools/loopback-only", *regret, *it] for name, it in REGRETS.items()}
    return {"system": system, "search": search}


def git(*words: str) -> str:
    return subprocess.check_output(["git", *words], cwd=ROOT, text=True).strip()


def code_line() -> str:
    """It stays the same when only docs or tests change."""
    state = git("ls-files", "--stage", "--", *CODE) + git("diff", "--", *CODE)
    return f"Code: {hashlib.sha256(state.encode()).hexdigest()[:12]}"


def heading(name: str) -> str:
    versions = {it.name.lower().replace("_", "-"): it.version for it in distributions()}
    lines = [
        f"## {name}",
        f"Commit: {git('describe', '--always', '--dirty', '--exclude=*')}",
        code_line(),
        f"Date: {datetime.date.today()}",
        f"Machine: {len(os.sched_getaffinity(0))} cores, {platform.platform()}",
        f"Versions: Python {platform.python_version()}, "
        + ", ".join(f"{it} {versions[it]}" for it in sorted(PACKAGES & versions.keys())),
    ]
    return "\n".join(lines) + "\n\n"


def measure(name: str, command: list[str], kept: Path) -> bool:
    """Only a benchmark that has ended well gets the name `kept`."""
    unfinished = kept.with_suffix(".part")
    unfinished.write_text(heading(name))
    print(unfinished.read_text(), end="", flush=True)
    tee = ["bash", "-o", "pipefail", "-c", '"$@" | tee -a "$0"', str(unfinished), *command]
    if subprocess.call(tee, cwd=ROOT) != 0:
        return False
    unfinished.replace(kept)
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", help="system, search, or single benchmarks")
    parser.add_argument("--folder", type=Path, default=ROOT / "build" / "figures")
    parser.add_argument("--tables", nargs="*", default=[], type=os.path.abspath)
    given = parser.parse_args()
    folder = given.folder.resolve()
    groups = benchmarks(folder, given.tables)
    commands = groups["system"] | groups["search"]
    names = [name for word in given.names for name in groups.get(word, [word])]
    if unknown := [name for name in names if name not in commands]:
        parser.error(f"There is no benchmark {unknown[0]}. These exist: {', '.join(commands)}.")

    folder.mkdir(parents=True, exist_ok=True)
    failed = []
    for name in names:
        kept = folder / f"{name}.txt"
        if kept.exists() and code_line() in kept.read_text().splitlines():
            print(kept.read_text(), flush=True)
        elif not measure(name, commands[name], kept):
            failed.append(name)
    if failed:
        sys.exit(f"These failed, and run again at the next call: {', '.join(failed)}.")


if __name__ == "__main__":
    main()
