"""An MLP on scikit-learn's digits, each shifted at random on a larger canvas, with noise."""

import numpy as np
import torch
from sklearn.datasets import load_digits
from torch import nn

EPOCHS = 27
# Good configs level off between 91% and 93%.
TARGET = 0.92
LOG_RANGES = {"lr": (1e-5, 1e-1), "decay": (1e-5, 1.0)}
RANGES = {"dropout": (0.0, 0.7)}
CHOICES = {
    "width": [16, 32, 64, 128, 256],
    "layers": [1, 2, 3],
    "batch": [32, 64, 128, 256],
    "activation": ["ReLU", "Tanh", "GELU", "Sigmoid"],
}


def _shifted(images, labels, copies, random):
    canvas = np.zeros((copies * len(images), 12, 12), np.float32)
    for at, (top, left) in enumerate(random.integers(0, 5, (len(canvas), 2))):
        canvas[at, top : top + 8, left : left + 8] = images[at % len(images)] / 16
    canvas += random.normal(0, 0.1, canvas.shape).astype(np.float32)
    return torch.from_numpy(canvas).flatten(1), torch.from_numpy(np.tile(labels, copies))


def make_data():
    digits, random = load_digits(), np.random.default_rng(0)
    parts = np.split(random.permutation(len(digits.target)), [1300])
    return [_shifted(digits.images[part], digits.target[part], 10, random) for part in parts]


def accuracies(config, data):
    """Yields the validation accuracy after each epoch."""
    (rows, labels), (held_out, answers) = data
    layers, inputs = [], 144
    for _ in range(config["layers"]):
        activation = getattr(nn, config["activation"])()
        layers += [nn.Linear(inputs, config["width"]), activation, nn.Dropout(config["dropout"])]
        inputs = config["width"]
    model = nn.Sequential(*layers, nn.Linear(inputs, 10))
    optimizer = torch.optim.AdamW(model.parameters(), config["lr"], weight_decay=config["decay"])
    for _ in range(EPOCHS):
        model.train()
        for batch in torch.randperm(len(rows)).split(config["batch"]):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(rows[batch]), labels[batch]).backward()
            optimizer.step()
        with torch.no_grad():
            accuracy = (model.eval()(held_out).argmax(1) == answers).float().mean().item()
        yield accuracy
