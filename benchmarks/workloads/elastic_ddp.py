"""Seconds from the end of the first of three equal DDP trials on 2 cores to the end of the last.

SIZE is 0 for one worker each, 1 for a range of 1 to 2, and 2 for the ideal: the third trial has two
workers from its start.
"""

import os
import time

import torch
from trainers import SIZE, emit, train

import stretto
from stretto import tune

ROWS, WIDTH, BATCH, EPOCHS = 8192, 512, 4096, 24


def loop():
    layers = [part for _ in range(3) for part in (torch.nn.Linear(WIDTH, WIDTH), torch.nn.ReLU())]
    plain, done = torch.nn.Sequential(*layers, torch.nn.Linear(WIDTH, 1)), 0
    if checkpoint := train.get_checkpoint():
        weights, done = torch.load(f"{checkpoint.path}/state")
        plain.load_state_dict(weights)
    model = train.torch.prepare_model(plain)
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    batches = train.get_dataset_shard().iter_torch_batches(global_batch_size=BATCH)
    for epoch in range(done + 1, EPOCHS + 1):
        for batch in batches:
            optimizer.zero_grad()
            model(batch["data"]).square().mean().backward()
            optimizer.step()
        saved = None
        if train.get_context().get_world_rank() == 0:
            os.makedirs("saved", exist_ok=True)
            torch.save((plain.state_dict(), epoch), "saved/state")
            saved = train.Checkpoint("saved")
        train.report({"at": time.time()}, saved)


stretto.init(num_cpus=2)
workers = [[1, 1, 1], [(1, 2)] * 3, [1, 1, 2]][SIZE]
results = tune.Tuner(
    train.torch.TorchTrainer(
        loop, datasets={"train": stretto.data.from_numpy(torch.randn(ROWS, WIDTH))}
    ),
    param_space={"scaling_config": {"num_workers": tune.grid_search(workers)}},
    run_config=tune.RunConfig(storage_path=os.environ["BENCH_STORAGE"]),
).fit()
if results.num_errors:
    raise SystemExit(f"{results.num_errors} trials failed: {results.errors[0]}")
ends = [result.metrics["at"] for result in results]
emit(max(ends) - min(ends))
