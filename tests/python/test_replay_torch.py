"""Replays of trials that use torch."""

import lightning
import pytest
import torch

import stretto
from stretto import train, tune
from stretto.train.torch import TorchTrainer, prepare_data_loader, prepare_model

pytestmark = pytest.mark.torch


def fit_model(config):
    model = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.Dropout(), torch.nn.Linear(8, 1))
    loader = torch.utils.data.DataLoader(torch.randn(32, 4), batch_size=8, shuffle=True)
    if config.get("prepared"):
        model, loader = prepare_model(model), prepare_data_loader(loader)
    optimizer = torch.optim.SGD(model.parameters(), lr=config["lr"])
    for _ in range(3):
        for rows in loader:
            optimizer.zero_grad()
            (loss := model(rows).square().mean()).backward()
            optimizer.step()
        train.report({"loss": loss.item(), "threads": torch.get_num_threads()})


def test_torch_gives_the_same_numbers(sweep):
    results = sweep(fit_model, {"lr": tune.uniform(0.01, 0.1)}, num_samples=2)
    before = torch.get_rng_state().tolist(), torch.get_num_threads()
    for number, result in enumerate(results):
        replayed = tune.replay("run", fit_model, number)
        assert replayed.matches and replayed.reports[-1]["loss"] == result.metrics["loss"]
    assert (torch.get_rng_state().tolist(), torch.get_num_threads()) == before


def test_a_trainer_can_be_replayed_again_and_then_fitted(sweep):
    trainer = TorchTrainer(fit_model, train_loop_config={"prepared": True})
    space = {"train_loop_config": {"lr": tune.uniform(0.01, 0.1)}}
    sweep(trainer, space, seed=1)
    assert tune.replay("run", trainer).matches and tune.replay("run", trainer).matches
    assert not torch.distributed.is_initialized()
    assert not sweep(trainer, space).errors


def test_lightning_may_not_start_the_script_again(sweep):
    def fit_on_two(config):
        lightning.Fabric(accelerator="cpu", devices=2, strategy="ddp").launch()

    stretto.init(num_cpus=1, no_preload=["torch", "lightning"])
    sweep(lambda config: 1)
    with pytest.raises(RuntimeError, match="Pass devices=1"):
        tune.replay("run", fit_on_two)
