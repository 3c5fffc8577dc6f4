"""Gives the GPUs that fall idle at the end of a sweep to the trials that are still running.

    python idle_gpus.py

Each trial asks for a range of workers, with one GPU each, or one CPU if there are no GPUs. While
trials are queued, each has one worker. The last trials take the rest. A trial grows by restarting
from its newest checkpoint, so the loop must save checkpoints and load them.
"""

import argparse
import tempfile

import torch
from torch.utils.data import DataLoader, TensorDataset

import stretto
from stretto import train, tune
from stretto.train.torch import TorchTrainer, prepare_data_loader, prepare_model

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("--trials", type=int, default=3)
parser.add_argument("--epochs", type=int, default=40)
parser.add_argument("--rows", type=int, default=16_384)
args = parser.parse_args()

points = torch.randn(args.rows, 32, generator=torch.Generator().manual_seed(0))
dataset = TensorDataset(points, points.square().mean(1, keepdim=True))


def train_loop(config):
    """Runs in every worker of a trial, and again in each new worker when the trial grows."""
    network = torch.nn.Sequential(
        torch.nn.Linear(32, 512),
        torch.nn.ReLU(),
        torch.nn.Linear(512, 512),
        torch.nn.ReLU(),
        torch.nn.Linear(512, 1),
    )
    model = prepare_model(network)  # Moves it to this worker's device, and shares its gradients.
    optimizer = torch.optim.Adam(model.parameters(), config["lr"])
    done = 0
    if checkpoint := train.get_checkpoint():
        weights, moments, done = torch.load(f"{checkpoint.path}/state.pt", map_location="cpu")
        network.load_state_dict(weights)
        optimizer.load_state_dict(moments)

    # The workers divide each batch between them, so growing does not change what is learnt.
    loader = prepare_data_loader(DataLoader(dataset, shuffle=True), global_batch_size=1024)
    for epoch in range(done + 1, args.epochs + 1):
        for inputs, targets in loader:
            optimizer.zero_grad()
            loss = torch.nn.functional.mse_loss(model(inputs), targets)
            loss.backward()
            optimizer.step()
        with tempfile.TemporaryDirectory() as folder:
            checkpoint = None
            if train.get_context().get_world_rank() == 0:  # One worker saves, and all report.
                state = network.state_dict(), optimizer.state_dict(), epoch
                torch.save(state, f"{folder}/state.pt")
                checkpoint = train.Checkpoint.from_directory(folder)
            train.report({"loss": loss.item(), "epoch": epoch}, checkpoint=checkpoint)


scaling = train.ScalingConfig(num_workers=(1, 8), use_gpu="GPU" in stretto.cluster_resources())
results = tune.Tuner(
    TorchTrainer(train_loop, scaling_config=scaling),
    param_space={"train_loop_config": {"lr": tune.loguniform(1e-4, 1e-3)}},
    tune_config=tune.TuneConfig(
        metric="loss", mode="min", num_samples=args.trials, search_alg="auto"
    ),
    run_config=tune.RunConfig(checkpoint_config=tune.CheckpointConfig(num_to_keep=1)),
).fit()

print("\nTrial  Workers at the start  Workers at the end    Loss")
for number, result in enumerate(results):
    first, last = result.metrics_dataframe["world_size"].iloc[[0, -1]]
    print(f"{number:5}  {first:20}  {last:18}  {result.metrics['loss']:6.4f}")
