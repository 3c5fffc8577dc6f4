"""Trains a Lightning model from Parquet files with one worker and with two, and times the epochs.

    python lightning_parquet.py
    python lightning_parquet.py --workers 1 2 4 8

Each worker takes one GPU, or one CPU if there are no GPUs. It reads and decodes only its own part
of the files, which need not fit in memory. So the workers share the reading and the training.
"""

import argparse
import tempfile

import lightning.pytorch as pl
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch

import stretto
from stretto import data, train
from stretto.train.lightning import (
    RayDDPStrategy,
    RayLightningEnvironment,
    RayTrainReportCallback,
)
from stretto.train.torch import TorchTrainer

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("--workers", type=int, nargs="+", default=[1, 2], help="the counts to compare")
parser.add_argument("--rows", type=int, default=200_000)
parser.add_argument("--epochs", type=int, default=4, help="at least 2")
args = parser.parse_args()


def write_files(folder):
    """Stands in for your data: points in 8 dimensions, and whether each lies inside a sphere."""
    for part in range(8):
        points = np.random.default_rng(part).normal(size=(args.rows // 8, 8)).astype(np.float32)
        inside = ((points**2).sum(axis=1) < 7.3).astype(np.int64)
        table = pa.table({"point": list(points), "inside": inside})
        pq.write_table(table, f"{folder}/part-{part}.parquet", row_group_size=5000)


class Classifier(pl.LightningModule):
    def __init__(self):
        super().__init__()
        self.layers = torch.nn.Sequential(
            torch.nn.Linear(8, 512),
            torch.nn.ReLU(),
            torch.nn.Linear(512, 512),
            torch.nn.ReLU(),
            torch.nn.Linear(512, 2),
        )

    def training_step(self, batch):
        return torch.nn.functional.cross_entropy(self.layers(batch["point"]), batch["inside"])

    def validation_step(self, batch):
        right = self.layers(batch["point"]).argmax(1) == batch["inside"]
        self.log("accuracy", right.float().mean(), batch_size=len(right), sync_dist=True)

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), 0.002)


def train_loop():
    """Runs in every worker."""
    trainer = pl.Trainer(
        max_epochs=args.epochs,
        strategy=RayDDPStrategy(),  # This and the plugin tell Lightning about the other workers.
        plugins=[RayLightningEnvironment()],
        callbacks=[RayTrainReportCallback()],  # Reports metrics and a checkpoint after each epoch.
        enable_checkpointing=False,
        enable_model_summary=False,
        enable_progress_bar=False,
        logger=False,
    )
    # A batch size is each worker's. Dividing it keeps the steps the same for any number of workers.
    batch_size = 2048 // train.get_context().get_world_size()
    checkpoint = train.get_checkpoint()  # None, unless the training was interrupted.
    trainer.fit(
        Classifier(),
        train.get_dataset_shard("train").iter_torch_batches(batch_size=batch_size),
        train.get_dataset_shard("val").iter_torch_batches(batch_size=batch_size),
        ckpt_path=f"{checkpoint.path}/checkpoint.ckpt" if checkpoint else None,
    )


results = {}
with tempfile.TemporaryDirectory() as folder:
    write_files(folder)
    training, validation = data.read_parquet(folder).train_test_split(0.1)
    for workers in args.workers:
        results[workers] = TorchTrainer(
            train_loop,
            scaling_config=train.ScalingConfig(
                num_workers=workers, use_gpu="GPU" in stretto.cluster_resources()
            ),
            datasets={"train": training.random_shuffle(), "val": validation},
        ).fit()

print("\nWorkers  Seconds an epoch  Accuracy")
for workers, result in results.items():
    seconds = result.metrics_dataframe["time_this_iter_s"][1:].median()  # The first has set-up too.
    print(f"{workers:7}  {seconds:16.2f}  {result.metrics['accuracy']:8.1%}")
