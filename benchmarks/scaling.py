"""Compares a long run of Stretto with a short one: the cost of a trial, and the driver's memory."""

import argparse
import statistics

from harness import measure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fresh", action="store_true", help="give each trial a fresh process")
    workload = "fresh_trials" if parser.parse_args().fresh else "reused_trials"

    short = 1e6 / statistics.median(measure(workload, "stretto", 1000) for _ in range(5))
    long = 1e6 / measure(workload, "stretto", 100_000)
    print(f"A trial of 1,000: {short:.0f} us; of 100,000: {long:.0f} us; {long / short:.2f}x")

    slowdown = measure("last_thousand", "stretto", 10_000)
    print(f"Of 10,000 fresh trials, the last thousand take {slowdown:.2f}x as long as the first")

    few, many = (measure("driver_memory", "stretto", size) for size in (50_000, 1_000_000))
    print(f"Driver's peak, 50,000 reports: {few:.1f} MiB; 1,000,000: {many:.1f} MiB")


if __name__ == "__main__":
    main()
