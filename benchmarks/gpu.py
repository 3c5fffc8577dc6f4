"""The rates of trial starts and of batches on a GPU, each beside plain PyTorch."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import torch

import stretto.data
from stretto import tune

TRIALS = 8
ROWS, WIDTH = 1_000_000, 32
TOUCH_GPU = "import torch; torch.ones(1, device='cuda').item()"


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def trial_starts(folder: str) -> None:
    """One at a time. The first trial of a run, which pays for the imports, is left out."""

    def trial(config: object) -> dict[str, float]:
        torch.ones(1, device="cuda").item()
        return {"at": time.time()}

    def rate(trials: int, *, reuse: bool) -> float:
        results = tune.Tuner(
            tune.with_resources(trial, {"gpu": 1}),
            tune_config=tune.TuneConfig(
                num_samples=trials + 1, reuse_actors=reuse, max_concurrent_trials=1
            ),
            run_config=tune.RunConfig(storage_path=folder, verbose=0),
        ).fit()
        return trials / (results[-1].metrics["at"] - results[0].metrics["at"])

    command = [sys.executable, "-c", TOUCH_GPU]
    plain = 3 / sum(seconds(lambda: subprocess.run(command, check=True)) for _ in range(3))
    for name, ours in (("fresh", rate(TRIALS, reuse=False)), ("reused", rate(500, reuse=True))):
        print(
            f"GPU trials, {name} workers: {ours:.2f} a second, "
            f"{ours / plain:.1f}x a new Python for each ({plain:.2f})"
        )


def batches() -> None:
    features = np.random.default_rng(0).random((ROWS, WIDTH), dtype="float32")
    labels = np.arange(ROWS)
    vectors = pa.FixedSizeListArray.from_arrays(features.reshape(-1), WIDTH)
    dataset = stretto.data.from_arrow(pa.table({"x": vectors, "y": labels})).random_shuffle(seed=0)
    tensors = torch.utils.data.TensorDataset(torch.from_numpy(features), torch.from_numpy(labels))

    def rows_a_second(epoch: Callable[[], Iterable[Any]]) -> float:
        def consume() -> None:
            assert sum(y.sum() for _, y in epoch()).item() == labels.sum()

        return ROWS / sorted(seconds(consume) for _ in range(3))[1]

    for size in (256, 4096):
        # A sampler of whole batches is the fastest way to use a DataLoader on tensors.
        sampler = torch.utils.data.BatchSampler(
            torch.utils.data.RandomSampler(tensors), size, False
        )
        loader = torch.utils.data.DataLoader(tensors, None, sampler=sampler, pin_memory=True)
        stream = dataset.iter_torch_batches(batch_size=size, device="cuda")
        plain = rows_a_second(
            lambda loader=loader: ([it.cuda(non_blocking=True) for it in pair] for pair in loader)
        )
        ours = rows_a_second(lambda stream=stream: (batch.values() for batch in stream))
        print(
            f"Shuffled batches of {size} on the GPU: {ours / 1e6:.1f}M rows a second, "
            f"{ours / plain:.1f}x a pinned DataLoader ({plain / 1e6:.1f}M)"
        )


if __name__ == "__main__":
    if not stretto.cluster_resources().get("GPU"):
        print("There is no GPU, so nothing is measured.")
        sys.exit()
    with tempfile.TemporaryDirectory() as storage:
        trial_starts(storage)
    batches()
    print(f"On {torch.cuda.get_device_name()}, with torch {torch.__version__}.")
