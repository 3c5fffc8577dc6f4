"""Shuffled torch batches from image files: Stretto beside a DataLoader and Ray Data.

Each decodes with Pillow in as many processes. Stretto and the DataLoader take turns, epoch by
epoch. Ray comes last, since its idle processes would take time from the others.
"""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil
from PIL import Image

from harness import enter_private_network

BATCH = 64


class Case(NamedTuple):
    name: str
    ending: str
    files: int
    stored: tuple[int, int]
    #: With a size, images are resized, and then flipped at random and made floats.
    size: tuple[int, int] | None


CASES = [
    Case("PNGs of 32x32", "png", 8_000, (32, 32), None),
    Case("JPEGs of 375x500, resized and augmented", "jpg", 2_000, (375, 500), (128, 128)),
]


def write_images(folder: Path, case: Case, count: int) -> list[str]:
    folder.mkdir()
    generator, paths = np.random.default_rng(0), []
    for at in range(count):
        paths.append(folder / f"{at:06}.{case.ending}")
        if at < 100:
            coarse = generator.integers(0, 256, (*(it // 8 for it in case.stored), 3), np.uint8)
            Image.fromarray(coarse).resize(case.stored[::-1]).save(paths[-1])
        else:
            paths[-1].write_bytes(paths[at % 100].read_bytes())
    return [str(path) for path in paths]


def augmented(row: dict[str, Any]) -> dict[str, Any]:
    image = row["image"][:, ::-1] if np.random.random() < 0.5 else row["image"]
    return {"image": image.astype(np.float32) / 255}


class Files:
    def __init__(self, paths: list[str], size: tuple[int, int] | None) -> None:
        self._paths, self._size = paths, size

    def __len__(self) -> int:
        return len(self._paths)

    def __getitem__(self, at: int) -> dict[str, Any]:
        with Image.open(self._paths[at]) as image:
            if self._size is None:
                return {"image": np.array(image)}
            return augmented({"image": np.asarray(image.resize(self._size, Image.BILINEAR))})


def with_loader(paths: list[str], case: Case, workers: int) -> Iterable[Any]:
    from torch.utils.data import DataLoader

    files = Files(paths, case.size)
    return DataLoader(files, BATCH, shuffle=True, num_workers=workers, persistent_workers=True)


def with_dataset(library: Any, paths: list[str], case: Case, workers: int) -> Iterable[Any]:
    folder = os.path.dirname(paths[0])
    dataset = library.read_images(folder, size=case.size, shuffle="files", concurrency=workers)
    if case.size:
        dataset = dataset.map(augmented, concurrency=workers)
    return dataset.iter_torch_batches(batch_size=BATCH)


def cpu_seconds() -> float:
    """Of this process and all below it, with those that have ended."""
    family = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return sum(sum(it.cpu_times()[:4]) for it in family if it.is_running())


def epoch(batches: Iterable[Any], count: int) -> tuple[float, float]:
    """Images a second, and CPU milliseconds for each."""
    used, started = cpu_seconds(), time.perf_counter()
    if (seen := sum(len(batch["image"]) for batch in batches)) != count:
        raise SystemExit(f"An epoch had {seen} of {count} images.")
    return count / (time.perf_counter() - started), 1000 * (cpu_seconds() - used) / count


def measure(streams: dict[str, Iterable[Any]], count: int, epochs: int) -> dict[str, list[float]]:
    """The medians, without a first epoch that warms up."""
    rounds = [[epoch(it, count) for it in streams.values()] for _ in range(epochs + 1)][1:]
    return {
        name: [statistics.median(it) for it in zip(*figures, strict=True)]
        for name, figures in zip(streams, zip(*rounds, strict=True), strict=True)
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of files")
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--ray-epochs", type=int, default=1, help="0 leaves Ray out")
    arguments = parser.parse_args()
    enter_private_network()
    import stretto.data

    workers, figures = arguments.workers, {}
    with tempfile.TemporaryDirectory(prefix="bench-") as folder:
        files = {
            case: write_images(Path(folder, case.ending), case, int(case.files * arguments.scale))
            for case in CASES
        }
        for case, paths in files.items():
            streams = {
                "Stretto": with_dataset(stretto.data, paths, case, workers),
                "DataLoader": with_loader(paths, case, workers),
            }
            figures[case] = measure(streams, len(paths), arguments.epochs)
            del streams
        if arguments.ray_epochs:
            import ray

            ray.init(num_cpus=workers, include_dashboard=False, logging_level="error")
            ray.data.DataContext.get_current().enable_progress_bars = False
            for case, paths in files.items():
                streams = {"Ray Data": with_dataset(ray.data, paths, case, workers)}
                figures[case] |= measure(streams, len(paths), arguments.ray_epochs)
            ray.shutdown()
    for case, by_library in figures.items():
        print(f"{len(files[case]):,} {case.name}, {workers} workers")
        for name, (rate, cost) in by_library.items():
            ratio = by_library["Stretto"][0] / rate
            print(f"  {name}: {rate:,.0f}/s, {cost:.3f} CPU ms each; ours is {ratio:.2f}x")


if __name__ == "__main__":
    main()
