"""How busy each scheduler keeps 8 slots, on Stretto and on Ray, with a fresh process per trial."""

import argparse
import importlib.metadata
import os

from harness import enter_private_network, measure

SCHEDULERS = {
    "auto": '`"auto"`',
    "fifo": "FIFO",
    "asha": "ASHA by stopping",
    "promotion": "ASHA by promotion",
    "hyperband": "HyperBand",
    "bohb": "HyperBand for BOHB",
    "median": "Median rule",
    "pbt": "PBT",
    "synch_pbt": "PBT, `synch=True`",
    "own": "A Python scheduler that pauses every third epoch",
}
NOT_IN_RAY = {"promotion", "auto"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of: {', '.join(SCHEDULERS)}")
    parser.add_argument("--seconds", type=int, default=25, help="the length of each run")
    parser.add_argument("--no-ray", action="store_true", help="measure Stretto alone")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(SCHEDULERS):
        parser.error(f"no scheduler is named {', '.join(unknown)}")
    enter_private_network()

    peer = "Ray" if arguments.no_ray else f"Ray {importlib.metadata.version('ray')}"
    print(f"| Scheduler | Stretto | {peer} |\n| --- | --- | --- |")
    for name in arguments.names or SCHEDULERS:
        os.environ["BENCH_SCHEDULER"] = name
        ours, theirs = f"{measure('busy_slots', 'stretto', arguments.seconds):.1%}", ""
        if not arguments.no_ray and name not in NOT_IN_RAY:
            theirs = f"{measure('busy_slots', 'ray', arguments.seconds):.1%}"
        print(f"| {SCHEDULERS[name]} | {ours} | {theirs} |", flush=True)


if __name__ == "__main__":
    main()
