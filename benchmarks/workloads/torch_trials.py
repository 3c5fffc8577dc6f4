"""Empty trials a second, each in a fresh process that needs torch and Lightning."""

import time

import lightning
import torch
from library import completion_rate, emit, tune


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(1, 1)


def objective(config):
    score = Model().layer(torch.tensor([config["x"]])).item()
    tune.report({"score": score, "at": time.time()})


emit(completion_rate(objective))
