"""Lightning and the Transformers Trainer, each in a script as its users write them."""

import json

import pytest

from support import notes

pytestmark = pytest.mark.torch

MODEL = """
import json, os, signal
import torch
import {package} as pl
import stretto
from stretto import train, tune
from support import note, notes

stretto.init(num_cpus=3, num_gpus=0)
LOG = os.path.abspath("log")
QUIET = dict(max_epochs=3, logger=False, enable_checkpointing=False, enable_progress_bar=False, enable_model_summary=False)

class Model(pl.LightningModule):
    def __init__(self, fault=None):
        super().__init__()
        self.layer, self.fault = torch.nn.Linear(1, 1), fault

    def training_step(self, x, index):
        if self.global_rank == 1 and self.fault == "raises":
            raise KeyError("the first cause")
        if self.global_rank == 1 and self.fault == "crashes":
            os.kill(os.getpid(), signal.SIGSEGV)
        return self.layer(x["data"] if isinstance(x, dict) else x).square().mean()

    def validation_step(self, x, index):
        weights = self.all_gather(self.layer.weight.sum())
        self.log_dict({{"loss": self.layer(x).square().mean(), "apart": weights.max() - weights.min()}})
        self.log_dict({{"ranks": float(self.trainer.world_size), "steps": float(self.global_step)}})

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.01)

def loader():
    return torch.utils.data.DataLoader(torch.linspace(0, 1, 32)[:, None], 4, shuffle=True)

def summarise(results):
    summary = {{}}
    for result in results:
        frame = result.metrics_dataframe
        summary[result.config.get("train_loop_config", result.config)["case"]] = {{
            **{{name: list(frame[name]) for name in ("ranks", "steps", "apart") if name in frame}},
            "error": result.error and f"{{result.error!r}} {{result.error.__cause__}}",
            "files": result.checkpoint and os.listdir(result.checkpoint.path),
            "codes": [found.code for found in result.diagnoses],
            "rows": [time.rows for time in result.rank_times],
        }}
    json.dump(summary, open("summary.json", "w"))
"""

TOGETHER = {"ranks": [2, 2, 2], "steps": [4, 8, 12], "apart": [0, 0, 0], "error": None, "codes": []}


def run(scripts, tmp_path, package, source):
    printed = scripts.run(MODEL.format(package=package) + source)
    return json.loads((tmp_path / "summary.json").read_text()), printed


@pytest.mark.parametrize("package", ["lightning.pytorch", "pytorch_lightning"])
def test_lightning_in_a_trainer(scripts, tmp_path, package):
    source = """
from stretto.train.lightning import *
from stretto.train.torch import TorchTrainer
# Loaded too, as in many an environment, and not to be taken for the one in use.
__import__("pytorch_lightning"), __import__("lightning")

def loop(config):
    case = config["case"]
    glue = {} if case == "unmodified" else dict(strategy=RayDDPStrategy(), plugins=[RayLightningEnvironment()])
    trainer = pl.Trainer(callbacks=[RayTrainReportCallback()], use_distributed_sampler=case != "unsplit", **glue, **QUIET)
    batches = train.get_dataset_shard().iter_torch_batches(batch_size=4) if case == "shard" else loader()
    prepare_trainer(trainer).fit(Model(), batches, loader())

rows = stretto.data.from_numpy(torch.rand(32, 1).numpy())
trainer = TorchTrainer(loop, scaling_config=train.ScalingConfig(num_workers=2), datasets={"train": rows})
cases = tune.grid_search(["glue", "shard", "unmodified", "unsplit"])
summarise(tune.Tuner(trainer, param_space={"train_loop_config": {"case": cases}}).fit())
"""
    summary, printed = run(scripts, tmp_path, package, source)
    for case in ("glue", "shard", "unmodified"):
        assert summary[case] == {**TOGETHER, "files": ["checkpoint.ckpt"], "rows": [48, 48]}, (
            printed
        )
    assert summary["unsplit"]["codes"] == ["same-rows"]


@pytest.mark.parametrize(("package", "cpus"), [("lightning.pytorch", 2), ("pytorch_lightning", 1)])
def test_an_unmodified_trainer_with_two_devices_in_a_trial(scripts, tmp_path, package, cpus):
    source = f"""
from stretto.ray_lightning import RayStrategy
from stretto.ray_lightning.tune import get_tune_ddp_resources
from stretto.tune.integration.pytorch_lightning import TuneReportCheckpointCallback
note(LOG, "the script ran")

def trial(config):
    case = config["case"]
    how = dict(strategy=RayStrategy(num_workers=2)) if case == "ray_lightning" else dict(accelerator="auto", devices=2)
    note(f"{{LOG}}.{{case}}", os.getppid(), os.getcwd(), torch.get_num_threads())
    callback = TuneReportCheckpointCallback(["ranks", "steps", "apart"])
    pl.Trainer(callbacks=[callback], **how, **QUIET).fit(Model(case), loader(), loader())

try:
    pl.Trainer(plugins=[RayStrategy(num_workers=2)], **QUIET)
except Exception as refusal:
    print(refusal)

needs = lambda config: get_tune_ddp_resources(2) if config["case"] == "ray_lightning" else {{"cpu": {cpus}}}
cases = ["devices", "ray_lightning", "stopped", "raises", "crashes"][: {5 if cpus == 2 else 1}]
stop = lambda trial_id, result: result["config"]["case"] == "stopped"
summarise(tune.Tuner(
    tune.with_resources(trial, needs), param_space={{"case": tune.grid_search(cases)}}, run_config=tune.RunConfig(stop=stop)
).fit())
"""
    summary, printed = run(scripts, tmp_path, package, source)
    assert summary["devices"] == {**TOGETHER, "files": ["checkpoint"], "rows": [48, 48]}, printed
    assert (tmp_path / "log").read_text() == "the script ran\n"
    first, second = notes(tmp_path / "log.devices")
    # The same fork server has forked both, and they work in one folder.
    assert (first[:2], second[2]) == (second[:2], "1")
    assert "belongs in Trainer(strategy=...)" in printed
    if cpus == 2:
        assert summary["ray_lightning"] == summary["devices"]
        assert (summary["stopped"]["steps"], summary["stopped"]["error"]) == ([4], None)
        assert "KeyError('the first cause') Rank 1 failed first" in summary["raises"]["error"]
        assert "SIGSEGV" in summary["crashes"]["error"] and "Connection" not in printed


def test_fabrics_ranks_are_watched_as_a_gangs_are(scripts):
    printed = scripts.run("""
        import os, time
        import lightning_fabric, stretto
        from stretto import tune

        def trial(config):
            fabric = lightning_fabric.Fabric(accelerator="cpu", devices=2)
            fabric.launch()
            os.write(1, b"I am rank %d\\n" % fabric.global_rank)
            if config["case"] == "skips" and fabric.global_rank == 0:
                fabric.barrier()
            if config["case"] == "large" and fabric.global_rank == 1:
                held = b"x" * 500_000_000
            if config["case"] == "large":
                time.sleep(1000)

        stretto.init(num_cpus=2, num_gpus=0)
        needs = tune.with_resources(trial, {"cpu": 1, "memory": 400e6})
        skips, large = tune.Tuner(needs, param_space={"case": tune.grid_search(["skips", "large"])}).fit()
        assert "Rank 1 returned without joining it" in str(skips.error), skips.error
        assert "memory" in large.failure, large.error
        print(sorted(open(f"{skips.path}/stdout").read().splitlines()))
    """)
    assert "['I am rank 0', 'I am rank 1']" in printed


def test_the_transformers_trainer(scripts, tmp_path):
    printed = scripts.run("""
        import os, numpy, torch, transformers, stretto
        from stretto import train
        from stretto.train.huggingface.transformers import RayTrainReportCallback, prepare_trainer
        from stretto.train.torch import TorchTrainer

        def loop():
            shape = dict(vocab_size=9, dim=8, hidden_dim=8, n_layers=1, n_heads=1)
            model = transformers.DistilBertForSequenceClassification(transformers.DistilBertConfig(**shape))
            batches = train.get_dataset_shard("train").iter_torch_batches(batch_size=4)
            arguments = transformers.TrainingArguments(
                "out", num_train_epochs=2, save_strategy="epoch", eval_strategy="epoch", disable_tqdm=True
            )
            trainer = transformers.Trainer(model, arguments, train_dataset=batches, eval_dataset=batches)
            trainer.add_callback(RayTrainReportCallback())
            prepare_trainer(trainer).train()
            arguments.save_strategy = "no"
            trainer.evaluate()

        stretto.init(num_cpus=2, num_gpus=0)
        rows = stretto.data.from_numpy({"input_ids": numpy.arange(96).reshape(32, 3) % 9, "labels": numpy.arange(32) % 2})
        result = TorchTrainer(loop, scaling_config=train.ScalingConfig(num_workers=2), datasets={"train": rows}).fit()
        files = os.listdir(f"{result.checkpoint.path}/checkpoint")
        print("RESULT", list(result.metrics_dataframe["step"]), "eval_loss" in result.metrics, result.diagnoses,
              {"model.safetensors", "rng_state_0.pth", "rng_state_1.pth"} <= set(files))
    """)
    assert "RESULT [4, 8, 8] True [] True" in printed


def test_a_resized_trainer_takes_the_steps_and_reaches_the_weights_of_a_fixed_one(
    scripts, tmp_path
):
    source = """
from stretto.tune.integration.pytorch_lightning import TuneReportCheckpointCallback
rows = stretto.data.from_numpy(torch.rand(32, 1).numpy()).random_shuffle()

def trial(config):
    torch.manual_seed(0)
    model, checkpoint = Model(config["case"]), tune.get_checkpoint()
    # On GPUs, accelerator="auto" counts the devices itself.
    devices = int(tune.get_trial_resources().required_resources["CPU"])
    trainer = pl.Trainer(devices=devices, callbacks=[TuneReportCheckpointCallback()], **QUIET)
    batches = rows.shard().iter_torch_batches(global_batch_size=8)
    trainer.fit(model, batches, loader(), ckpt_path=checkpoint and f"{checkpoint.path}/checkpoint")
    if trainer.is_global_zero:
        note(LOG, round(model.layer.weight.item(), 5))

def allocate(controller, trial, result, scheduler):
    if trial.config["case"] == "resized":
        return {"cpu": 2 if result["training_iteration"] == 1 else 1}

options = tune.TuneConfig(scheduler=tune.schedulers.ResourceChangingScheduler(None, allocate), max_concurrent_trials=1)
summarise(tune.Tuner(trial, param_space={"case": tune.grid_search(["fixed", "resized"])}, tune_config=options).fit())
"""
    summary, printed = run(scripts, tmp_path, "lightning.pytorch", source)
    assert (summary["resized"]["ranks"], summary["resized"]["steps"]) == ([1, 2, 1], [4, 8, 12]), (
        printed
    )
    assert summary["resized"]["codes"] == []
    fixed, resized = (tmp_path / "log").read_text().split()
    assert fixed == resized


def test_each_rank_knows_its_rank_and_takes_packed_sequences(scripts, tmp_path):
    source = """
from lightning.pytorch.utilities import rank_zero_only
from torchmetrics.utilities.prints import rank_zero_only as metrics_rank_zero_only
from stretto.train.lightning import RayDDPStrategy, RayLightningEnvironment
from stretto.train.torch import TorchTrainer

class Packed(Model):
    def training_step(self, batch, index):
        return self.layer(batch.data).sum()

def loop():
    for only in (rank_zero_only, metrics_rank_zero_only):
        only(lambda: note(LOG, os.environ["RANK"]))()
    rows = torch.utils.data.DataLoader(torch.ones(8, 3, 1), 2, collate_fn=torch.nn.utils.rnn.pack_sequence)
    pl.Trainer(strategy=RayDDPStrategy(), plugins=[RayLightningEnvironment()], **QUIET).fit(Packed(), rows)

TorchTrainer(loop, scaling_config=train.ScalingConfig(num_workers=2)).fit()
assert notes(LOG) == [("0",), ("0",)], notes(LOG)
"""
    scripts.run(MODEL.format(package="lightning.pytorch") + source)


def test_a_checkpoint_has_early_stoppings_state_and_lightnings_logs_are_kept(scripts):
    source = """
from stretto.train.lightning import RayTrainReportCallback
from stretto.train.torch import TorchTrainer

def loop():
    never_better = pl.callbacks.EarlyStopping("ranks", patience=9)
    options = {**QUIET, "logger": pl.loggers.CSVLogger(".")}
    pl.Trainer(callbacks=[RayTrainReportCallback(), never_better], **options).fit(Model(), loader(), loader())

result = TorchTrainer(loop).fit()
(state,) = torch.load(f"{result.checkpoint.path}/checkpoint.ckpt", weights_only=False)["callbacks"].values()
print("GOT", state["wait_count"], os.listdir(f"{result.path}/lightning_logs"))
"""
    said = scripts.run(MODEL.format(package="lightning.pytorch") + source)
    assert "GOT 2 ['version_0']" in said
