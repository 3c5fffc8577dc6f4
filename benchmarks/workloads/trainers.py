"""The imports that differ between a Stretto run and a Ray run of a training workload."""

import importlib
import os

LIBRARY, SIZE = os.environ["BENCH_LIBRARY"], int(os.environ["BENCH_SIZE"])
_OUTPUT = os.environ["BENCH_OUTPUT"]

train = None
if LIBRARY != "torchrun":
    importlib.import_module(f"{LIBRARY}.train.torch")
    train = importlib.import_module(f"{LIBRARY}.train")


def fit(loop, workers):
    importlib.import_module(LIBRARY).init(num_cpus=2)
    train.torch.TorchTrainer(
        loop,
        scaling_config=train.ScalingConfig(num_workers=workers),
        run_config=train.RunConfig(storage_path=os.environ["BENCH_STORAGE"]),
    ).fit()


def emit(figure):
    with open(_OUTPUT, "w") as output:
        output.write(repr(figure))
