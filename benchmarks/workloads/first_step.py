"""Seconds from the process's start to the end of the first optimiser step, with SIZE workers."""

import os
import time

import torch
from trainers import SIZE, emit, fit, train

STARTED = float(os.environ["BENCH_STARTED"])


def loop():
    model = train.torch.prepare_model(torch.nn.Linear(8, 1))
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    model(torch.ones(8)).sum().backward()
    optimizer.step()
    if train.get_context().get_world_rank() == 0:
        emit(time.time() - STARTED)


fit(loop, SIZE)
