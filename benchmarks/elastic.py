"""The end of a sweep with fixed and with elastic trials, on Stretto and on Ray."""

import argparse

from harness import enter_private_network, measure, medians


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3, help="of the DDP runs")
    parser.add_argument("--no-ray", action="store_true", help="leave Ray out")
    arguments = parser.parse_args()
    enter_private_network()

    for library in ["stretto"] if arguments.no_ray else ["stretto", "ray"]:
        fixed, elastic = (measure("elastic_sleep", library, most) for most in (1, 8))
        print(f"8 declared GPUs, {library}: {fixed:.1f} s fixed, {elastic:.1f} s resizing")
    runs = [("stretto", mode) for mode in range(3)]
    fixed, elastic, ideal = medians("elastic_ddp", runs, arguments.repeats)
    print(
        f"Last DDP trial: {fixed:.2f} s fixed, {elastic:.2f} s resizing, {ideal:.2f} s at best; "
        f"{(fixed - elastic) / (fixed - ideal):.0%} of the saving"
    )


if __name__ == "__main__":
    main()
