"""Seconds for six trials of 4 epochs and two of 30 on 8 declared GPUs. The ideal is 10.5.

An epoch sleeps for 1 s divided by its GPUs. SIZE is the most GPUs that a trial may have.
"""

import os
import tempfile
import time
from pathlib import Path

from library import SIZE, emit, init, tune


def train(config):
    gpus = len(os.environ["CUDA_VISIBLE_DEVICES"].split(","))
    checkpoint = tune.get_checkpoint()
    done = int(Path(checkpoint.path, "epoch").read_text()) if checkpoint else 0
    for epoch in range(done + 1, config["epochs"] + 1):
        time.sleep(1 / gpus)
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "epoch").write_text(str(epoch))
            tune.report({"epoch": epoch}, checkpoint=tune.Checkpoint.from_directory(folder))


is_ray = os.environ["BENCH_LIBRARY"] == "ray"
scheduler = tune.schedulers.ResourceChangingScheduler() if is_ray and SIZE > 1 else None
init(num_cpus=8, num_gpus=8)
started = time.time()
results = tune.Tuner(
    tune.with_resources(train, {"cpu": 1, "gpu": 1 if is_ray else (1, SIZE)}),
    param_space={"epochs": tune.grid_search([4] * 6 + [30] * 2)},
    tune_config=tune.TuneConfig(scheduler=scheduler),
    run_config=tune.RunConfig(storage_path=os.environ["BENCH_STORAGE"], verbose=0),
).fit()
seconds = time.time() - started
if results.num_errors:
    raise SystemExit(f"{results.num_errors} trials failed: {results.errors[0]}")
emit(seconds)
