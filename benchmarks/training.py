"""Training and data loading on Stretto, beside Ray, bare torchrun and bare pyarrow."""

import argparse
import os

from harness import enter_private_network, medians

ROWS = 2_000_000


def epochs(libraries: list[str], repeats: int) -> None:
    libraries = [*libraries, "torchrun"]
    times = medians("epoch_time", [(name, size) for name in libraries for size in (1, 2)], repeats)
    for name, one, two in zip(libraries, times[::2], times[1::2], strict=True):
        print(
            f"Epoch, {name}: {one:.3f} s with 1 worker, {two:.3f} s with 2; "
            f"{one / two:.2f}x faster, and {two / times[-1] - 1:+.1%} on torchrun"
        )


def start(libraries: list[str], repeats: int) -> None:
    times = medians("first_step", [(name, 2) for name in libraries], repeats)
    for name, seconds in zip(libraries, times, strict=True):
        print(f"Start to first step, {name}: {seconds:.2f} s; {seconds / times[0]:.1f}x Stretto's")


def batches(libraries: list[str], repeats: int) -> None:
    for source, names in (("memory", libraries), ("parquet", [*libraries, "pyarrow"])):
        os.environ["BENCH_SOURCE"] = source
        rates = medians("batches", [(name, ROWS) for name in names], repeats)
        for name, rate in zip(names, rates, strict=True):
            print(f"Batches from {source}, {name}: {rate:,.0f}/s; ours is {rates[0] / rate:.2f}x")


def main() -> None:
    parts = {part.__name__: part for part in (epochs, start, batches)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of: {', '.join(parts)}")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--no-ray", action="store_true", help="leave Ray out")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(parts):
        parser.error(f"no benchmark is named {', '.join(unknown)}")
    enter_private_network()
    for name in arguments.names or parts:
        parts[name](["stretto"] if arguments.no_ray else ["stretto", "ray"], arguments.repeats)


if __name__ == "__main__":
    main()
