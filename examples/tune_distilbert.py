"""Tunes a DistilBERT classifier with Lightning, on several workers for each trial.

The model is loaded by name from Hugging Face. The sentences are made up here, and are few enough
for CPUs; read your own with `data.read_csv`.
"""

import argparse
import itertools
from typing import Any

import lightning.pytorch as pl
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

import stretto
from stretto import data, train, tune
from stretto.train.lightning import RayDDPStrategy, RayLightningEnvironment, prepare_trainer
from stretto.train.torch import TorchTrainer
from stretto.tune.integration.pytorch_lightning import TuneReportCallback

MODEL = "distilbert/distilbert-base-uncased"
THINGS = ["film", "meal", "hotel", "book"]
WORDS = [
    ["awful", "dull", "terrible", "poor", "boring", "bad", "dreadful", "disappointing"],
    ["superb", "great", "lovely", "good", "excellent", "fine", "wonderful", "delightful"],
]


def reviews(words: slice) -> data.Dataset:
    tokenizer = AutoTokenizer.from_pretrained(MODEL)

    def tokenize(batch: dict[str, Any]) -> dict[str, Any]:
        tokens = tokenizer(list(batch["text"]), padding="max_length", max_length=8, truncation=True)
        return {name: tokens[name] for name in ("input_ids", "attention_mask")} | {
            "labels": batch["label"]
        }

    rows = [
        {"text": f"The {thing} was {word}.", "label": label}
        for label in (0, 1)
        for thing, word in itertools.product(THINGS, WORDS[label][words])
    ]
    return data.from_items(rows).map_batches(tokenize).materialize()


@stretto.cache
def pretrained() -> Any:
    return AutoModelForSequenceClassification.from_pretrained(MODEL, num_labels=2)


class Classifier(pl.LightningModule):
    def __init__(self, lr: float, trained_layers: int) -> None:
        super().__init__()
        self.lr = lr
        self.model = pretrained().train()
        self.model.distilbert.requires_grad_(False)
        self.model.distilbert.transformer.layer[-trained_layers:].requires_grad_(True)

    def training_step(self, batch: dict[str, torch.Tensor]) -> torch.Tensor:
        return self.model(**batch).loss

    def validation_step(self, batch: dict[str, torch.Tensor]) -> None:
        output = self.model(**batch)
        accuracy = (output.logits.argmax(1) == batch["labels"]).float().mean()
        self.log_dict({"loss": output.loss, "accuracy": accuracy}, sync_dist=True)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW([it for it in self.parameters() if it.requires_grad], self.lr)


def loop(config: dict[str, Any]) -> None:
    trainer = pl.Trainer(
        max_epochs=3,
        strategy=RayDDPStrategy(),
        plugins=[RayLightningEnvironment()],
        callbacks=[TuneReportCallback()],
        enable_checkpointing=False,
        enable_model_summary=False,
        enable_progress_bar=False,
        logger=False,
    )
    prepare_trainer(trainer).fit(
        Classifier(**config),
        train.get_dataset_shard("train").iter_torch_batches(batch_size=6),
        train.get_dataset_shard("val").iter_torch_batches(batch_size=8),
    )


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--workers", type=int, default=2, help="for each trial")
parser.add_argument("--trials", type=int, default=4)
arguments = parser.parse_args()

results = tune.Tuner(
    TorchTrainer(
        loop,
        scaling_config=train.ScalingConfig(
            num_workers=arguments.workers, use_gpu=torch.cuda.device_count() >= arguments.workers
        ),
        # Validation has words that training has not.
        datasets={"train": reviews(slice(6)).random_shuffle(), "val": reviews(slice(6, None))},
    ),
    param_space={
        "train_loop_config": {
            "lr": tune.loguniform(1e-4, 1e-3),
            "trained_layers": tune.choice([1, 2]),
        }
    },
    tune_config=tune.TuneConfig(
        metric="loss",
        mode="min",
        num_samples=arguments.trials,
        scheduler=tune.schedulers.ASHAScheduler(max_t=3),
    ),
).fit()
best = results.get_best_report()
print(
    f"Validation accuracy: {best.metrics['accuracy']:.3f} with {best.config['train_loop_config']}"
)
