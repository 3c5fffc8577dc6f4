"""Three Lightning trials that may each take 1 to 8 GPUs or, without GPUs, 1 to 2 CPU workers."""

from typing import Any

import lightning.pytorch as pl
import torch

import stretto
from stretto import data, train, tune
from stretto.train.torch import TorchTrainer
from stretto.tune.integration.pytorch_lightning import TuneReportCheckpointCallback

POINTS = torch.randn(8192, 32)
ROWS = data.from_numpy({"x": POINTS, "y": POINTS.square().mean(1, keepdim=True)}).random_shuffle()


class Regressor(pl.LightningModule):
    def __init__(self, lr: float) -> None:
        super().__init__()
        self.lr = lr
        hidden = [
            torch.nn.Linear(32, 512),
            torch.nn.ReLU(),
            torch.nn.Linear(512, 512),
            torch.nn.ReLU(),
        ]
        self.layers = torch.nn.Sequential(*hidden, torch.nn.Linear(512, 1))

    def training_step(self, batch: dict[str, torch.Tensor]) -> torch.Tensor:
        loss = torch.nn.functional.mse_loss(self.layers(batch["x"]), batch["y"])
        self.log("loss", loss)
        return loss

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), self.lr)


def fit(config: dict[str, Any]) -> None:
    trainer = pl.Trainer(
        accelerator="auto",
        max_epochs=40,
        callbacks=[TuneReportCheckpointCallback(on="train_epoch_end")],
        enable_checkpointing=False,
        enable_model_summary=False,
        enable_progress_bar=False,
        logger=False,
    )
    checkpoint = tune.get_checkpoint()
    trainer.fit(
        Regressor(config["lr"]),
        ROWS.shard().iter_torch_batches(global_batch_size=1024),
        ckpt_path=checkpoint and f"{checkpoint.path}/checkpoint",
    )


space: dict[str, Any] = {"lr": tune.grid_search([3e-4, 1e-3, 3e-3])}
trainable: Any = tune.with_resources(fit, {"gpu": (1, 8)})
if "GPU" not in stretto.cluster_resources():
    trainable = TorchTrainer(fit, scaling_config=train.ScalingConfig(num_workers=(1, 2)))
    space = {"train_loop_config": space}
results = tune.Tuner(
    trainable, param_space=space, tune_config=tune.TuneConfig(metric="loss", mode="min")
).fit()
print("Epochs:", [result.metrics["training_iteration"] for result in results])
