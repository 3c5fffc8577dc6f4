"""Fine-tunes all-MiniLM-L6-v2, and loads and tokenises only once for all trials.

The script has no checkpoint code. Trials that fall behind still pause, and may be promoted later.
The task is to tell which module of Python's standard library a line of documentation is from.
"""

import argparse
import importlib
import inspect

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

import stretto
from stretto import tune

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
MODULES = ["decimal", "logging", "socket", "unittest"]


def documented(module: str) -> set[str]:
    classes = inspect.getmembers(importlib.import_module(module), inspect.isclass)
    members = [it for _, owner in classes for it in vars(owner).values() if callable(it)]
    return {text.splitlines()[0] for text in map(inspect.getdoc, members) if text}


@stretto.cache
def tokenised(max_length: int) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """It runs once for each length that the search tries."""
    rows = [(text, label) for label, it in enumerate(MODULES) for text in sorted(documented(it))]
    texts, labels = zip(*(rows[at] for at in torch.randperm(len(rows))), strict=True)
    options = {"max_length": max_length, "padding": "max_length", "truncation": True}
    tokens = AutoTokenizer.from_pretrained(MODEL)(list(texts), **options, return_tensors="pt")
    return tokens["input_ids"], tokens["attention_mask"], torch.tensor(labels)


@stretto.cache
def pretrained() -> torch.nn.Module:
    """Trials share its weights until they change them, and none sees another's changes."""
    return AutoModelForSequenceClassification.from_pretrained(
        MODEL, num_labels=len(MODULES), num_hidden_layers=2
    )


def train(config: dict) -> None:
    ids, mask, labels = tokenised(config["max_length"])
    model = pretrained()
    model.bert.embeddings.requires_grad_(False)
    optimizer = torch.optim.AdamW(
        [it for it in model.parameters() if it.requires_grad], config["lr"]
    )
    held_out, rest = torch.arange(len(labels)).tensor_split([len(labels) // 5])
    for _ in range(4):
        model.train()
        for batch in rest[torch.randperm(len(rest))].split(32):
            model(ids[batch], mask[batch], labels=labels[batch]).loss.backward()
            optimizer.step()
            optimizer.zero_grad()
        with torch.no_grad():
            guesses = model.eval()(ids[held_out], mask[held_out]).logits.argmax(1)
        tune.report({"accuracy": (guesses == labels[held_out]).float().mean().item()})


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--trials", type=int, default=12)
arguments = parser.parse_args()

results = tune.Tuner(
    train,
    param_space={"lr": tune.loguniform(5e-5, 2e-3), "max_length": tune.choice([8, 16])},
    tune_config=tune.TuneConfig(
        metric="accuracy", mode="max", num_samples=arguments.trials, scheduler="auto"
    ),
).fit()
best = results.get_best_report()
print(f"Validation accuracy: {best.metrics['accuracy']:.3f} with {best.config}")
