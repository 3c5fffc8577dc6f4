"""Fine-tunes two layers of all-MiniLM-L6-v2, with a warm-up, to tell which part of Python's library
a line of a docstring is from."""

import ast
import copy
import os
import random
import sysconfig
from pathlib import Path

import torch
from transformers import (
    AutoModelForSequenceClassification,
    AutoTokenizer,
    get_linear_schedule_with_warmup,
)

EPOCHS = 9
# Three of 30 random configs got there in all their epochs.
TARGET = 0.48
LOG_RANGES = {"lr": (1e-5, 1e-2), "head_factor": (1.0, 100.0), "decay": (1e-4, 1.0)}
RANGES = {"warm_up": (0.1, 0.6), "dropout": (0.0, 0.4)}
CHOICES = {"batch": [8, 16, 32]}
PARTS = ["asyncio", "email", "logging", "unittest", "importlib", "http"]
LINES_A_PART, HELD_OUT, ROWS_AN_EPOCH, TOKENS = 350, 300, 192, 12


def _lines_of(part):
    kinds = (ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)
    paths = Path(sysconfig.get_path("stdlib"), part).glob("*.py")
    nodes = (node for path in paths for node in ast.walk(ast.parse(path.read_bytes())))
    texts = (ast.get_docstring(node) or "" for node in nodes if isinstance(node, kinds))
    lines = sorted({line.strip() for text in texts for line in text.splitlines()})
    lines = [line for line in lines if len(line.split()) >= 6]
    return random.Random(0).sample(lines, min(len(lines), LINES_A_PART))


def make_data():
    rows = [(line, label) for label, part in enumerate(PARTS) for line in _lines_of(part)]
    random.Random(0).shuffle(rows)
    texts, labels = zip(*rows, strict=True)
    folder = os.environ["PRETRAINED"]
    tokens = AutoTokenizer.from_pretrained(folder)(
        list(texts), padding=True, truncation=True, max_length=TOKENS, return_tensors="pt"
    )
    model = AutoModelForSequenceClassification.from_pretrained(
        folder, num_labels=len(PARTS), num_hidden_layers=2
    )
    model.bert.embeddings.requires_grad_(False)
    return model, tokens["input_ids"], tokens["attention_mask"], torch.tensor(labels)


def accuracies(config, data):
    """Yields the validation accuracy after each epoch."""
    pretrained, ids, mask, labels = data
    # The embeddings are not trained, so trials can share them.
    shared = {id(it): it for it in pretrained.bert.embeddings.parameters()}
    model = copy.deepcopy(pretrained, shared)
    for module in model.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = config["dropout"]
    body = [it for it in model.bert.parameters() if it.requires_grad]
    head = {"params": model.classifier.parameters(), "lr": config["lr"] * config["head_factor"]}
    optimizer = torch.optim.AdamW(
        [{"params": body}, head], config["lr"], weight_decay=config["decay"], fused=True
    )
    steps = EPOCHS * ROWS_AN_EPOCH // config["batch"]
    schedule = get_linear_schedule_with_warmup(optimizer, int(config["warm_up"] * steps), steps)
    order = torch.cat([HELD_OUT + torch.randperm(len(ids) - HELD_OUT) for _ in range(EPOCHS)])
    for rows in order.split(ROWS_AN_EPOCH)[:EPOCHS]:
        model.train()
        for batch in rows.split(config["batch"]):
            model(ids[batch], mask[batch], labels=labels[batch]).loss.backward()
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
        with torch.no_grad():
            guesses = model.eval()(ids[:HELD_OUT], mask[:HELD_OUT]).logits.argmax(1)
        yield (guesses == labels[:HELD_OUT]).float().mean().item()
