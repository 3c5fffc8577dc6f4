import importlib.util

import pytest

pytestmark = pytest.mark.gpu

LIGHTNING = """
import torch
import pytorch_lightning as pl
from stretto import train, tune
from stretto.train.lightning import *
from stretto.train.torch import TorchTrainer
from stretto.tune.integration.pytorch_lightning import TuneReportCheckpointCallback

class Line(pl.LightningModule):
    def __init__(self, busy=0):
        super().__init__()
        self.layer, self.busy = torch.nn.Linear(1, 1), busy
    def training_step(self, x):
        torch.cuda._sleep(self.busy)
        y = self.layer(x)
        self.log_dict({"half": float(y.element_size() == 2), "cuda": float(y.is_cuda)})
        self.log("loss", loss := torch.nn.functional.mse_loss(y.float(), 3 * x))
        return loss
    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.3)

def fit(busy=0, **options):
    trainer = pl.Trainer(accelerator="auto", max_epochs=4, logger=False, enable_checkpointing=False,
                         enable_progress_bar=False, **options)
    rows = torch.utils.data.DataLoader(torch.linspace(-1, 1, 256)[:, None], 16, shuffle=True)
    prepare_trainer(trainer).fit(Line(busy), rows)

def in_gang(strategy, **options):
    fit(strategy=strategy(), plugins=[RayLightningEnvironment()], callbacks=[RayTrainReportCallback()], **options)

def show(result):
    weight = torch.load(f"{result.checkpoint.path}/{NAME}", "cpu", weights_only=False)["state_dict"]["layer.weight"]
    print("GOT", round(weight.item()), result.metrics["half"], result.metrics["cuda"], [it.code for it in result.diagnoses])
"""


@pytest.mark.parametrize("gpus", [1, pytest.param(2, marks=pytest.mark.two_gpus)])
def test_lightning_finds_a_trials_gpus_and_mixes_precision(scripts, gpus):
    said = scripts.run(f"""{LIGHTNING}
NAME = "checkpoint"
def trial(config):
    fit(precision="16-mixed", callbacks=[TuneReportCheckpointCallback(on="train_epoch_end")])
show(tune.Tuner(tune.with_resources(trial, {{"gpu": {gpus}}})).fit()[0])
""")
    assert "GOT 3 1.0 1.0 []" in said


@pytest.mark.parametrize("strategy", ["RayDDPStrategy", "RayFSDPStrategy"])
@pytest.mark.parametrize("workers", [1, pytest.param(2, marks=pytest.mark.two_gpus)])
def test_lightning_in_a_trainer(scripts, strategy, workers):
    said = scripts.run(f"""{LIGHTNING}
NAME = "checkpoint.ckpt"
show(TorchTrainer(lambda: in_gang({strategy}, precision="bf16-mixed"),
                  scaling_config=train.ScalingConfig(num_workers={workers}, use_gpu=True)).fit())
""")
    assert "GOT 3 1.0 1.0 []" in said


def test_waiting_for_the_gpu_is_not_waiting_for_data(scripts):
    said = scripts.run(f"""{LIGHTNING}
class Late(Line):
    def on_train_batch_end(self, *arguments):
        torch.cuda._sleep(100_000_000)
Line = Late
time = TorchTrainer(lambda: in_gang(RayDDPStrategy), scaling_config=train.ScalingConfig(num_workers=1, use_gpu=True)).fit().rank_times[0]
print("GOT", time.rows, time.waited_for_data < time.seconds / 5)
""")
    assert "GOT 1024 True" in said


def test_transformers_trains_on_the_gpu(scripts):
    if not importlib.util.find_spec("transformers"):
        pytest.skip("needs transformers")
    said = scripts.run("""
        import numpy as np, stretto.data, transformers
        from stretto import train
        from stretto.train.huggingface.transformers import RayTrainReportCallback, prepare_trainer
        from stretto.train.torch import TorchTrainer

        def loop():
            config = transformers.BertConfig(vocab_size=2, hidden_size=16, num_hidden_layers=1, num_attention_heads=1, intermediate_size=16)
            model = transformers.BertForSequenceClassification(config)
            arguments = transformers.TrainingArguments("out", max_steps=60, save_steps=60, logging_steps=10, learning_rate=0.01, bf16=True, report_to=[])
            batches = train.get_dataset_shard("rows").iter_torch_batches(batch_size=16)
            prepare_trainer(transformers.Trainer(model, arguments, train_dataset=batches, callbacks=[RayTrainReportCallback()])).train()
            assert model.device.type == "cuda"

        rows = stretto.data.from_items([{"input_ids": np.full(4, n % 2), "labels": n % 2} for n in range(256)])
        result = TorchTrainer(loop, datasets={"rows": rows}, scaling_config=train.ScalingConfig(num_workers=1, use_gpu=True)).fit()
        print("GOT", result.metrics["loss"] < 0.3, result.checkpoint is not None)
    """)
    assert "GOT True True" in said
