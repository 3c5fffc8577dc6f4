"""Trains a Lightning model on Parquet files with two workers, each of which reads half the rows."""

import tempfile

import lightning.pytorch as pl
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch

from stretto import data, train
from stretto.train.lightning import (
    RayDDPStrategy,
    RayLightningEnvironment,
    RayTrainReportCallback,
    prepare_trainer,
)
from stretto.train.torch import TorchTrainer


def write_files(folder: str) -> None:
    """Points in 8 dimensions, labelled by whether they lie inside a sphere."""
    for part in range(4):
        points = np.random.default_rng(part).normal(size=(10_000, 8)).astype(np.float32)
        inside = ((points**2).sum(axis=1) < 7.3).astype(np.int64)
        table = pa.table({"point": list(points), "inside": inside})
        pq.write_table(table, f"{folder}/part-{part}.parquet", row_group_size=2500)


class Classifier(pl.LightningModule):
    def __init__(self, lr: float) -> None:
        super().__init__()
        self.lr = lr
        self.layers = torch.nn.Sequential(
            torch.nn.Linear(8, 64), torch.nn.ReLU(), torch.nn.Linear(64, 2)
        )

    def training_step(self, batch: dict[str, torch.Tensor]) -> torch.Tensor:
        return torch.nn.functional.cross_entropy(self.layers(batch["point"]), batch["inside"])

    def validation_step(self, batch: dict[str, torch.Tensor]) -> None:
        right = self.layers(batch["point"]).argmax(1) == batch["inside"]
        self.log("accuracy", right.float().mean(), sync_dist=True, batch_size=len(right))

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), self.lr)


def loop(config: dict[str, float]) -> None:
    trainer = pl.Trainer(
        max_epochs=4,
        strategy=RayDDPStrategy(),
        plugins=[RayLightningEnvironment()],
        callbacks=[RayTrainReportCallback()],
        enable_checkpointing=False,
        enable_progress_bar=False,
        logger=False,
    )
    checkpoint = train.get_checkpoint()
    prepare_trainer(trainer).fit(
        Classifier(config["lr"]),
        train.get_dataset_shard("train").iter_torch_batches(batch_size=128),
        train.get_dataset_shard("val").iter_torch_batches(batch_size=1024),
        ckpt_path=checkpoint and f"{checkpoint.path}/checkpoint.ckpt",
    )


with tempfile.TemporaryDirectory() as folder:
    write_files(folder)
    training, validation = data.read_parquet(folder).train_test_split(0.1)
    result = TorchTrainer(
        loop,
        train_loop_config={"lr": 0.01},
        scaling_config=train.ScalingConfig(num_workers=2, use_gpu=torch.cuda.device_count() > 1),
        datasets={"train": training.random_shuffle(), "val": validation},
        dataset_config=train.DataConfig(keep_all_rows=["val"]),
    ).fit()
print(f"Validation accuracy: {result.metrics['accuracy']:.3f}")
