"""Trainer.hyperparameter_search, on a model of a few hundred weights."""

import torch
from ray import tune
from transformers import BertConfig, BertForSequenceClassification, Trainer, TrainingArguments

rows = [{"input_ids": torch.tensor([n % 2 + 1] * 4), "labels": n % 2} for n in range(16)]
sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
trainer = Trainer(
    model_init=lambda: BertForSequenceClassification(BertConfig(vocab_size=4, **sizes)),
    args=TrainingArguments(
        "out", max_steps=20, eval_strategy="steps", eval_steps=10, use_cpu=True, report_to=[]
    ),
    train_dataset=rows,
    eval_dataset=rows,
)
best = trainer.hyperparameter_search(
    lambda trial: {"learning_rate": tune.grid_search([1e-7, 3e-2])}, n_trials=1, backend="ray"
)
assert best.hyperparameters == {"learning_rate": 3e-2}, best
