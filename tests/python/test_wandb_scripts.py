"""Scripts written for W&B's agent, under `stretto run`, with the real wandb and no network."""

import subprocess
from pathlib import Path

import pytest

from stretto import tune
from support import ISOLATED, need_root, rows_on_disk

pytestmark = pytest.mark.servers

SWEEP = """
program: train.py
method: grid
metric: {name: val.loss, goal: minimize}
parameters:
  lr: {values: [1, 2]}
  net: {parameters: {depth: {value: 3}}}
"""
TRAIN = """
import numpy as np
import wandb

wandb.login()
run = wandb.init(project="p", config={"lr": 99, "epochs": 2, "net": {"depth": 9, "width": 5}})
wandb.config.update({"lr": 98}, allow_val_change=True)
for epoch in range(wandb.config.epochs):
    print("val.loss=77")
    run.log({"train_loss": 4, "weights": wandb.Histogram([1, 2])}, commit=False)
    size = wandb.config.net["depth"] * wandb.config.net["width"]
    wandb.log({"val": {"loss": np.float32(wandb.config.lr + epoch)}, "size": size})
"""


def sweep_of(script, *options, sweep=SWEEP, status=0):
    need_root()
    Path("train.py").write_text(script)
    Path("sweep.yaml").write_text(sweep)
    words = ["stretto", "run", "sweep.yaml", "--storage", ".", "--name", "run", *options]
    # The wrapper switches W&B off, which is for Stretto to decide here.
    command = [*ISOLATED, "env", "-u", "WANDB_MODE", *words]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == status, done.stdout + done.stderr
    # The client keeps an event loop in a daemon thread, which plain Python leaves in peace.
    assert "Task was destroyed" not in done.stdout + done.stderr
    assert "wandb.log:" not in done.stdout
    return tune.ResultGrid.from_path("run")


def values(result, *names):
    return [tuple(row.get(name) for name in names) for row in rows_on_disk(result)]


@pytest.mark.parametrize("options", [(), ("--cold-start", "--env", "PYTHONPATH=/nowhere")])
def test_a_script_gets_its_config_and_reports_with_no_account(options):
    found = sweep_of(TRAIN, *options)
    for lr, result in enumerate(found, 1):
        assert values(result, "val.loss", "size", "train_loss") == [(lr, 15, 4), (lr + 1, 15, 4)]
    assert not found.diagnoses and not list(Path().glob("wandb/*run-*"))


def test_the_users_own_logging_goes_on():
    found = sweep_of(TRAIN + "with run: run.summary['val.loss'] = 0", "--env", "WANDB_MODE=offline")
    assert [values(it, "val.loss") for it in found] == [[(1,), (2,), (0,)], [(2,), (3,), (0,)]]
    logs = [it.read_bytes() for it in Path().glob("wandb/offline-run-*/*.wandb")]
    assert len(logs) == 2 and all(b"train_loss" in it for it in logs)


@pytest.mark.parametrize(
    "ending",
    [
        "run.summary['val.loss'] = run.config.lr; wandb.finish()",
        "run.summary['val.loss'] = run.config.lr",
        "with run: run.summary['val.loss'] = run.config.lr",
        "run.log({'other': 1}); print(f'val.loss={run.config.lr}')",
    ],
)
def test_a_metric_that_is_never_logged_comes_from_the_summary_or_the_output(ending):
    found = sweep_of(f"import wandb\nrun = wandb.init()\n{ending}\n")
    assert [values(it, "val.loss") for it in found] == [[(1,)], [(2,)]]


def test_a_misspelt_metric_is_named():
    found = sweep_of("import wandb\nwandb.init()\nwandb.log({'val_loss': 1})\n", status=2)
    assert "The nearest is 'val_loss'" in found.diagnoses[0].evidence


def test_the_lines_that_carry_reports_stay_out_of_the_output():
    script = """
import os, time
for piece in ["a w", "ord\\nhalf wandb.l", 'og: {"val.', 'loss": 1}\\n', "a line\\nwand"]:
    os.write(1, piece.encode())
    time.sleep(0.05)
"""
    for result in sweep_of(script):
        assert values(result, "val.loss") == [(1,)]
        assert Path(result.path, "stdout").read_text() == "a word\nhalf a line\nwand"
