"""What differs between releases of torch and Lightning. `make test-matrix` runs it on old ones."""

import importlib.util

import pytest

from support import notes

pytestmark = pytest.mark.torch

PACKAGES = [
    name
    for name in ("lightning.pytorch", "pytorch_lightning")
    if importlib.util.find_spec(name.partition(".")[0])
]

SCRIPT = """
import os, torch, stretto
import {package} as pl
from stretto import train, tune
from stretto.train import lightning as glue
from stretto.train.torch import TorchTrainer
from stretto.tune.integration.pytorch_lightning import TuneReportCheckpointCallback
from support import note

stretto.init(num_cpus=2, num_gpus=0)
LOG = os.path.abspath("log")
QUIET = dict(max_epochs=2, logger=False, enable_checkpointing=False, enable_progress_bar=False)
rows = torch.utils.data.DataLoader(torch.linspace(0, 1, 16)[:, None], 4)

class Model(pl.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(1, 1)
    def training_step(self, x, index):
        return self.layer(x).square().mean()
    def validation_step(self, x, index):
        weights = self.all_gather(self.layer.weight.sum())
        self.log("apart", weights.max() - weights.min())
        self.log("steps", float(self.global_step))
    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.01)

def loop():
    how = dict(strategy=glue.RayDDPStrategy(), plugins=[glue.RayLightningEnvironment()])
    callbacks = [glue.RayTrainReportCallback()]
    trainer = pl.Trainer(devices="auto", accelerator="auto", callbacks=callbacks, **how, **QUIET)
    glue.prepare_trainer(trainer).fit(Model(), rows, rows)

def trial(config):
    callbacks = [TuneReportCheckpointCallback()]
    trainer = pl.Trainer(accelerator="cpu", devices=config["devices"], callbacks=callbacks, **QUIET)
    trainer.fit(Model(), rows, rows)

results = [TorchTrainer(loop, scaling_config=train.ScalingConfig(num_workers=2)).fit()]
results += tune.Tuner(trial, param_space=dict(devices=tune.grid_search([1, 2]))).fit()
for result in results:
    steps, apart = map(result.metrics.get, ["steps", "apart"])
    note(LOG, result.error, steps, apart, bool(result.checkpoint))
"""


@pytest.mark.parametrize("package", PACKAGES)
def test_lightning_trains_in_a_trainer_and_on_one_and_two_devices(scripts, tmp_path, package):
    printed = scripts.run(SCRIPT.format(package=package))
    wanted = [("None", steps, "0.0", "True") for steps in ("4.0", "8.0", "4.0")]
    assert notes(tmp_path / "log") == wanted, printed


def test_a_count_of_gpus_from_before_the_fork_is_forgotten(scripts):
    printed = scripts.run("""
        import functools, os, torch, stretto
        from stretto import tune
        # A build for CPUs has no GPU to count, so the preloaded library counts the variable.
        with open("counting.py", "w") as file:
            file.write(
                "import functools, os, torch\\n"
                "count = lambda: os.environ.get('CUDA_VISIBLE_DEVICES')\\n"
                "torch.cuda.device_count = functools.cache(count)\\n"
                "torch.cuda.device_count()"
            )
        stretto.init(num_cpus=1, num_gpus=1, preload=["counting"])
        look = tune.with_resources(lambda config: {"seen": torch.cuda.device_count()}, {"gpu": 1})
        print("SEEN", repr(tune.Tuner(look).fit()[0].metrics["seen"]))
    """)
    assert "SEEN '0'" in printed


def test_an_older_release_is_named(monkeypatch):
    from stretto.train.torch import TorchTrainer

    monkeypatch.setattr("torch.__version__", "2.1.2+cu121")
    with pytest.raises(ImportError, match=r"torch 2.3 or newer for this, and found 2.1.2"):
        TorchTrainer(lambda: None)
