"""The tables and the plot of regret.py."""

from pathlib import Path

import numpy as np
from tables import MARKS, Setting, Table

# For each table, a row for each seed, as Table.regrets gives it.
Regrets = dict[Table, np.ndarray]
COLUMNS = {"Seen at 25%": MARKS // 4 - 1, "At 50%": MARKS // 2 - 1, "Seen": MARKS - 1, "Handed": -1}


def mean_and_error(regrets: Regrets, family: str | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The tables are fixed, and the seeds vary."""
    tables = [runs for table, runs in regrets.items() if family in (None, table.family)]
    variance = sum(runs.var(axis=0, ddof=1) / len(runs) for runs in tables)
    return np.mean([runs.mean(axis=0) for runs in tables], axis=0), variance**0.5 / len(tables)


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_setting(setting: Setting, regrets: dict[str, Regrets]) -> None:
    families = sorted({table.family for table in next(iter(regrets.values()))})
    print(f"\n{setting.trainings} trainings on {setting.workers} workers")
    print_row("Family", "Tuner", "Seeds", *COLUMNS)
    print_row(*["---"] * (3 + len(COLUMNS)))
    for family in [*families, None]:
        for tuner, runs in regrets.items():
            mean, error = mean_and_error(runs, family)
            cells = (f"{mean[at]:.3f} ± {error[at]:.3f}" for at in COLUMNS.values())
            print_row(family or "all", tuner, min(map(len, runs.values())), *cells)
    for family in families if "auto" in regrets else []:
        ours, our_error = mean_and_error(regrets["auto"], family)
        for tuner, runs in regrets.items():
            theirs, their_error = mean_and_error(runs, family)
            behind = ours - theirs > 2 * np.hypot(our_error, their_error)
            for name in ("Seen", "Handed"):
                if behind[at := COLUMNS[name]] and tuner != "auto, cannot pause":
                    print(f"Behind on {family}, {name}: {ours[at]:.3f}; {tuner} {theirs[at]:.3f}")


def draw(regrets: dict[str, Regrets], path: Path) -> None:
    from matplotlib import pyplot, ticker

    pyplot.rcParams["svg.fonttype"] = "none"
    figure, axes = pyplot.subplots(figsize=(7.5, 4.5), layout="constrained")
    share = np.arange(1, MARKS + 1) * 100 / MARKS
    for tuner, runs in regrets.items():
        mean, error = (it[:MARKS] for it in mean_and_error(runs))
        axes.plot(share, mean, label=tuner, linewidth=2.5 if tuner == "auto" else 1.2)
        axes.fill_between(share, mean - error, mean + error, alpha=0.15)
    axes.set(xlabel="Time, % of the budget", ylabel="Mean normalised regret", yscale="log")
    axes.set_yticks([0.05, 0.1, 0.2, 0.4])
    axes.yaxis.set(major_formatter="{x:g}", minor_formatter=ticker.NullFormatter())
    axes.legend(frameon=False, fontsize="small")
    figure.savefig(path)
