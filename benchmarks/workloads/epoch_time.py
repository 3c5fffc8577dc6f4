"""Seconds for an epoch of a compute-bound MLP on in-memory tensors, with SIZE workers of 1 core."""

import itertools
import os
import statistics
import subprocess
import sys
import time

import torch
from trainers import LIBRARY, SIZE, emit, fit, train

ROWS, WIDTH, BATCH, EPOCHS = 24_576, 512, 2048, 5


def loop():
    rank, workers = torch.distributed.get_rank(), torch.distributed.get_world_size()
    x, y = torch.randn(ROWS, WIDTH)[rank::workers].clone(), torch.randn(ROWS // workers, 1)
    layers = [part for _ in range(3) for part in (torch.nn.Linear(WIDTH, WIDTH), torch.nn.ReLU())]
    model = torch.nn.Sequential(*layers, torch.nn.Linear(WIDTH, 1))
    if train:
        model = train.torch.prepare_model(model)
    elif workers > 1:
        model = torch.nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    ends = []
    for _ in range(EPOCHS + 1):
        for inputs, targets in zip(x.split(BATCH), y.split(BATCH), strict=True):
            optimizer.zero_grad()
            loss = torch.nn.functional.mse_loss(model(inputs), targets)
            loss.backward()
            optimizer.step()
        if train:
            train.report({"loss": loss.item()})
        ends.append(time.perf_counter())
    if rank == 0:
        emit(statistics.median(after - before for before, after in itertools.pairwise(ends)))


if LIBRARY != "torchrun":
    fit(loop, SIZE)
elif "RANK" in os.environ:
    torch.distributed.init_process_group("gloo")
    loop()
else:
    launch = ["-m", "torch.distributed.run", "--master-addr=127.0.0.1", f"--nproc-per-node={SIZE}"]
    one_core = {**os.environ, "OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"}
    subprocess.run([sys.executable, *launch, __file__], check=True, env=one_core)
