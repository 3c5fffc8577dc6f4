"""Three PyTorch trials with 1 to 2 workers each. On two cores, the last one ends on both."""

import os
from typing import Any

import torch

from stretto import train, tune
from stretto.train.torch import TorchTrainer, prepare_data_loader, prepare_model

POINTS = torch.randn(8192, 32)
ROWS = torch.utils.data.TensorDataset(POINTS, POINTS.square().mean(1, keepdim=True))


def loop(config: dict[str, Any]) -> None:
    layers = [torch.nn.Linear(32, 512), torch.nn.ReLU(), torch.nn.Linear(512, 512), torch.nn.ReLU()]
    plain = torch.nn.Sequential(*layers, torch.nn.Linear(512, 1))
    optimizer, done = torch.optim.Adam(plain.parameters(), config["lr"]), 0
    # A resize is a restart from the newest checkpoint.
    if checkpoint := train.get_checkpoint():
        weights, moments, done = torch.load(f"{checkpoint.path}/state.pt")
        plain.load_state_dict(weights)
        optimizer.load_state_dict(moments)
    model = prepare_model(plain)
    loader = prepare_data_loader(
        torch.utils.data.DataLoader(ROWS, shuffle=True), global_batch_size=1024
    )
    for epoch in range(done + 1, 16):
        for inputs, targets in loader:
            optimizer.zero_grad()
            loss = torch.nn.functional.mse_loss(model(inputs), targets)
            loss.backward()
            optimizer.step()
        saved = None
        if train.get_context().get_world_rank() == 0:
            os.makedirs("saved", exist_ok=True)
            torch.save((plain.state_dict(), optimizer.state_dict(), epoch), "saved/state.pt")
            saved = train.Checkpoint.from_directory("saved")
        train.report({"loss": loss.item(), "epoch": epoch}, checkpoint=saved)


results = tune.Tuner(
    TorchTrainer(loop, scaling_config=train.ScalingConfig(num_workers=(1, 2))),
    param_space={"train_loop_config": {"lr": tune.grid_search([3e-4, 1e-3, 3e-3])}},
    tune_config=tune.TuneConfig(metric="loss", mode="min"),
).fit()
print("Workers at the end:", [result.metrics["world_size"] for result in results])
