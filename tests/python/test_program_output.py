"""What `stretto run` reads from the output of real programs."""

import sys
from pathlib import Path

import pytest

from stretto import _core, tune
from support import rows_on_disk

HERE = ("--storage", ".", "--name", "run", "--mode", "min")


def reports():
    added = {"config", *_core.ADDED_KEYS}
    (result,) = tune.ResultGrid.from_path("run")
    return [{k: v for k, v in row.items() if k not in added} for row in rows_on_disk(result)]


@pytest.fixture
def read(command):
    def run(output, metric, status=0):
        Path("output").write_bytes(output.encode())
        said = command(
            "run", *HERE, "--quiet", "--metric", metric, "--", "cat", "output", status=status
        )
        return said if status else reports()

    return run


def bar(label, count, metrics=""):
    return f"\r{label}: {count * 50:3}%|███   | {count}/2 [00:01<00:01,  9.10it/s{metrics}]"


def keras(count, metrics):
    return (
        f"\b\b\r\x1b[1m{count}/2\x1b[0m \x1b[32m━━━━\x1b[0m \x1b[1m0s\x1b[0m 5ms/step - {metrics}"
    )


LINES = {
    "transformers 5": (
        "{'loss': '2'}\n{'eval_loss': '0.14', 'epoch': '1'}\n",
        "eval_loss",
        [{"loss": 2, "eval_loss": 0.14, "epoch": 1}],
    ),
    "keras": (
        "Epoch 1/2\n"
        + keras(1, "loss: 9.0")
        + keras(2, "loss: 8.0")
        + keras(2, "loss: 2.0 - val_loss: 3.0e-04")
        + "\nEpoch 2/2\n"
        + keras(1, "loss: 7.0")
        + keras(2, "loss: 1.0")
        + "\n",
        "loss",
        [{"loss": 2, "val_loss": 3e-4}, {"loss": 1}],
    ),
    "keras, with a callback": (
        keras(2, "loss: 8.0")
        + "\nEpoch 1: saving model\n"
        + keras(2, "loss: 2.0")
        + "\n"
        + keras(2, "loss: 1.0")
        + "\n",
        "loss",
        [{"loss": 2}, {"loss": 1}],
    ),
    "keras, verbose=2": ("2/2 - 1s - 5ms/step - loss: 0.5000\n", "loss", [{"loss": 0.5}]),
    "keras 2, in a log": (
        "1/2 [==>...] - ETA: 0s - loss: 9.0\n2/2 [======] - 1s 5ms/step - loss: 1.0\n",
        "loss",
        [{"loss": 1}],
    ),
    "xgboost.cv": (
        "[0]\ttrain-rmse:0.36+0.01\ttest-rmse:0.38+0.02\n",
        "test-rmse",
        [{"train-rmse": 0.36, "test-rmse": 0.38}],
    ),
    "lightgbm": (
        "[1]\ttraining's l2: 0.1\tvalid_1's l2: 0.2\n",
        "valid_1's l2",
        [{"training's l2": 0.1, "valid_1's l2": 0.2}],
    ),
    "a rate": (
        "loss=2 link=940 Mbit/s\nloss=1 31.2 it/s 5%|\n",
        "loss",
        [{"loss": 2, "link": 940}, {"loss": 1}],
    ),
    "reserved keys": (
        'Loading done: 5 rows\n{"done": true}\nloss=2 done=1 training_iteration=7\nloss=1\n',
        "loss",
        [{"Loading done": 5, "loss": 2}, {"loss": 1}],
    ),
    "done in JSON": (
        '{"loss": 3, "done": 40}\n{"loss": "2", "done": true}\n{"loss": 1}\n',
        "loss",
        [{"loss": 3}, {"loss": 2}],
    ),
    "nested JSON": ('{"a": {"b": 1}}\n', "a/b", [{"a": {"b": 1}}]),
    "two words": (
        "Epoch 1: val loss: 0.6, train loss: 9\n",
        "val loss",
        [{"val loss": 0.6, "train loss": 9}],
    ),
    "sections": (
        "train loss: 9 acc: 1 | val loss: 8 acc: 2\n",
        "val acc",
        [{"train loss": 9, "train acc": 1, "val loss": 8, "val acc": 2}],
    ),
    "the exact name": (
        "loss: 2, val loss: 3\ntest loss: 4\nloss: 1\n",
        "loss",
        [{"loss": 2, "val loss": 3}, {"test loss": 4, "loss": 1}],
    ),
    "prose": (
        "first loss=3\nnext loss=2\nbest loss=0\nlast loss=1\n",
        "loss",
        [{"loss": 3}, {"loss": 2}, {"best loss": 0, "loss": 1}],
    ),
    "another name twice": ("a=1 a=2 loss=3 loss=3\n", "loss", [{"a": 1, "a (2)": 2, "loss": 3}]),
    "wrappers": (
        "loss=np.float32(3)\nloss=tensor([2.])\nloss=1±0.1\n",
        "loss",
        [{"loss": 3}, {"loss": 2}, {"loss": 1}],
    ),
    "a table": (
        "│   test_loss   │   0.125   │\n   test_loss     0.25\n",
        "test_loss",
        [{"test_loss": 0.125}, {"test_loss": 0.25}],
    ),
    "drawn over": ("loss=1\rsaving\n", "loss", [{"loss": 1}]),
    "bars alone": (
        "".join(
            bar("fit", 0) + bar("fit", 1, ", loss=9") + 2 * bar("fit", 2, f", loss={it}") + "\n"
            for it in (2, 1)
        ),
        "loss",
        [{"loss": 2}, {"loss": 1}],
    ),
    "bars and lines": (
        "".join(bar("fit", 0) + bar("fit", 2, ", loss=9") + f"loss={it}\n" for it in (2, 1)),
        "loss",
        [{"loss": 2}, {"loss": 1}],
    ),
    "rich, drawn live": (
        "Epoch 0/1 ━━ 2/2 0:00:01 • 0:00:00 9it/s\r"
        "Epoch 1/1    0/2 0:00:00 • -:--:-- 0it/s loss: 2\r"
        "Epoch 1/1 ━╸ 1/2 0:00:00 • 0:00:01 9it/s loss: 2\r"
        "Epoch 1/1 ━━ 2/2 0:00:01 • 0:00:00 9it/s loss: 1\n",
        "loss",
        [{"loss": 2, "epoch": 0}, {"loss": 1, "epoch": 1}],
    ),
    "a cut bar": (
        bar("fit", 1, ", loss=0.25") + bar("fit", 2, ", a=1, loss=0.19")[:-2],
        "loss",
        [{"loss": 0.25}],
    ),
}


@pytest.mark.parametrize("kind", LINES)
def test_each_kind_of_line_gives_its_reports(read, kind):
    output, metric, expected = LINES[kind]
    assert read(output, metric) == expected


@pytest.mark.parametrize(
    ("output", "said"),
    [
        ("val loss: 0.6, train loss: 9\n", "--metric 'val loss' or --metric 'train loss'"),
        ("[train] loss=9\n[val] loss=1\n", "--metric 'train loss' or --metric 'val loss'"),
        ("{'train': {'loss': 9}, 'val': {'loss': 1}}\n", "--metric 'val loss'"),
        ("G loss=1\nD loss=2\nG loss=3\n", "--metric 'D loss' or --metric 'G loss'"),
        (bar("Train", 2, ", loss=9") + "\n" + bar("Val", 2, ", loss=1"), "--metric 'Val loss'"),
        ("loss=1 loss=2\n", "two values of 'loss' on one line"),
    ],
)
def test_two_values_of_the_metric_are_never_mixed(read, output, said):
    assert said in read(output, "loss", status=1)


def test_the_metric_is_found_at_the_end_of_long_lines(read):
    many = " ".join(f"m{at}=1" for at in range(50_000))
    output = f"{many} loss=3\n{'a: ' * 200_000}loss=2\n{'1 [1:' * 100_000} loss=1\n"
    assert [row["loss"] for row in read(output, "loss")] == [3, 2, 1]


LIGHTNING = """
import sys, torch, lightning
from lightning.pytorch import callbacks

class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(1, 1)
    def training_step(self, batch):
        return self.layer(batch).sum()
    def validation_step(self, batch):
        self.log("val_loss", 3.0 - self.current_epoch, prog_bar=True)
    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)

rows = torch.utils.data.DataLoader(torch.ones(4, 1), 2)
bar = getattr(callbacks, sys.argv[1])()
lightning.Trainer(max_epochs=3, callbacks=[bar], accelerator="cpu").fit(Model(), rows, rows)
"""
TRANSFORMERS = """
import torch, transformers

class Model(torch.nn.Linear):
    def forward(self, x, labels):
        return {"loss": (super().forward(x) * 0).sum() + 0.25}

rows = [{"x": torch.ones(1), "labels": torch.ones(1)}] * 4
options = transformers.TrainingArguments(
    "out", num_train_epochs=2, eval_strategy="epoch", save_strategy="no", report_to=[], use_cpu=True
)
transformers.Trainer(Model(1, 1), options, train_dataset=rows, eval_dataset=rows).train()
"""


@pytest.mark.torch
@pytest.mark.parametrize(
    ("words", "metric", "expected"),
    [
        ([LIGHTNING, "TQDMProgressBar"], "val_loss", [(0, 3), (1, 2), (2, 1)]),
        ([LIGHTNING, "RichProgressBar"], "val_loss", [(2, 1)]),
        ([TRANSFORMERS], "eval_loss", [(1, 0.25), (2, 0.25)]),
    ],
    ids=["tqdm", "rich", "transformers"],
)
def test_real_trainers_are_read(command, words, metric, expected):
    Path("train.py").write_text(words[0])
    command("run", *HERE, "--metric", metric, "--", sys.executable, "train.py", *words[1:])
    assert [(row["epoch"], row[metric]) for row in reports()] == expected


def test_what_a_program_saves_is_kept_though_no_report_names_it(command):
    script = 'echo 1 >model; echo 2 >"$STRETTO_CHECKPOINT_DIR/state"; echo loss=1; sleep 100'
    command(
        "run", *HERE, "--metric", "loss", "--scratch", "--stop", "loss=1", "--", "sh", "-c", script
    )
    folder = Path(tune.ResultGrid.from_path("run")[0].path)
    assert (folder / "model").read_text() == "1\n"
    assert (folder / "unnamed_checkpoint/state").read_text() == "2\n"
