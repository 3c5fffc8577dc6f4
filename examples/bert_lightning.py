"""Tunes a BERT text classifier with Lightning. Several workers train each trial together.

    python bert_lightning.py
    python bert_lightning.py --model google-bert/bert-base-uncased --csv reviews.csv --workers 4

Each worker takes one GPU, or one CPU if there are no GPUs. The CSV file has the columns `text` and
`label`. Without one, the task is to tell which module of Python a line of documentation is from.
"""

import argparse
import importlib
import inspect

import lightning.pytorch as pl
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

import stretto
from stretto import data, train, tune
from stretto.train.lightning import (
    RayDDPStrategy,
    RayLightningEnvironment,
    RayTrainReportCallback,
)
from stretto.train.torch import TorchTrainer

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument(
    "--model",
    default="sentence-transformers/all-MiniLM-L6-v2",
    help="a name on Hugging Face, or an absolute path: each trial works in a folder of its own",
)
parser.add_argument("--csv", help="your own texts and labels")
parser.add_argument("--tokens", type=int, default=16, help="longer texts are cut")
parser.add_argument("--workers", type=int, default=2, help="for each trial")
parser.add_argument("--trials", type=int, default=6)
parser.add_argument("--epochs", type=int, default=3)
args = parser.parse_args()


def lines_of_documentation():
    for module in ["decimal", "logging", "socket", "unittest"]:
        classes = inspect.getmembers(importlib.import_module(module), inspect.isclass)
        methods = [it for _, owner in classes for it in vars(owner).values() if callable(it)]
        lines = {text.splitlines()[0] for text in map(inspect.getdoc, methods) if text}
        yield from ({"text": line, "label": module} for line in sorted(lines))


rows = data.read_csv(args.csv) if args.csv else data.from_items(list(lines_of_documentation()))
labels = sorted(rows.unique("label"))
tokenizer = AutoTokenizer.from_pretrained(args.model)


def tokenize(batch):
    texts = list(batch["text"])
    tokens = tokenizer(texts, max_length=args.tokens, padding="max_length", truncation=True)
    return {**tokens, "labels": [labels.index(label) for label in batch["label"]]}


# The texts are tokenised once, here, and all trials on a machine share the result.
tokenized = rows.map_batches(tokenize).materialize()
training, validation = tokenized.train_test_split(0.2, shuffle=True, seed=0)


@stretto.cache  # The weights are loaded once. No trial sees another's changes to them.
def pretrained(name, label_count):
    return AutoModelForSequenceClassification.from_pretrained(name, num_labels=label_count)


class Classifier(pl.LightningModule):
    def __init__(self, lr, weight_decay):
        super().__init__()
        self.save_hyperparameters()
        self.bert = pretrained(args.model, len(labels)).train()

    def training_step(self, batch):
        return self.bert(**batch).loss

    def validation_step(self, batch):
        right = self.bert(**batch).logits.argmax(1) == batch["labels"]
        self.log("accuracy", right.float().mean(), batch_size=len(right), sync_dist=True)

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters(), **self.hparams)


def train_loop(config):
    """Runs in every worker of a trial."""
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
    checkpoint = train.get_checkpoint()  # None, unless the trial was paused or interrupted.
    trainer.fit(
        Classifier(**config),
        train.get_dataset_shard("train").iter_torch_batches(batch_size=16),
        train.get_dataset_shard("val").iter_torch_batches(batch_size=64),
        ckpt_path=f"{checkpoint.path}/checkpoint.ckpt" if checkpoint else None,
    )


results = tune.Tuner(
    TorchTrainer(
        train_loop,
        scaling_config=train.ScalingConfig(
            num_workers=args.workers, use_gpu="GPU" in stretto.cluster_resources()
        ),
        datasets={"train": training.random_shuffle(), "val": validation},
    ),
    param_space={
        "train_loop_config": {
            "lr": tune.loguniform(2e-5, 1e-3),
            "weight_decay": tune.loguniform(1e-3, 0.3),
        }
    },
    tune_config=tune.TuneConfig(
        metric="accuracy", mode="max", num_samples=args.trials, search_alg="auto", scheduler="auto"
    ),
    run_config=tune.RunConfig(checkpoint_config=tune.CheckpointConfig(num_to_keep_in_run=1)),
).fit()

best = results.get_best_report()
print(f"\nBest validation accuracy: {best.metrics['accuracy']:.1%}")

model = Classifier.load_from_checkpoint(f"{best.checkpoint.path}/checkpoint.ckpt").cpu().eval()
text = "Wait for a connection on this port."
guess = model.bert(**tokenizer(text, return_tensors="pt")).logits.argmax()
print(f"The best model labels {text!r} as: {labels[guess]}")
