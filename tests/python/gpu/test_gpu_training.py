import numpy as np
import pyarrow as pa
import pytest
import torch
import torch.distributed as dist
from torch.nn.utils.rnn import pack_sequence
from torch.utils.data import DataLoader, TensorDataset

import stretto.data
from stretto import train, tune
from stretto._api import meter
from stretto.train.torch import (
    TorchConfig,
    TorchTrainer,
    get_device,
    prepare_data_loader,
    prepare_model,
)
from support import codes

pytestmark = pytest.mark.gpu
HALF = {"resources_per_worker": {"GPU": 0.5}}


def trainer(loop, workers=1, *, scaling=None, **options):
    scaling_config = train.ScalingConfig(num_workers=workers, use_gpu=True, **scaling or {})
    return TorchTrainer(loop, scaling_config=scaling_config, **options)


def fit_a_line():
    x = torch.linspace(-1, 1, 256)[:, None]
    loader = prepare_data_loader(DataLoader(TensorDataset(x, 3 * x), 16, True, pin_memory=True))
    model = prepare_model(torch.nn.Linear(1, 1))
    optimizer = torch.optim.SGD(model.parameters(), 0.3)
    for _ in range(8):
        for inputs, targets in loader:
            optimizer.zero_grad()
            torch.nn.functional.mse_loss(model(inputs), targets).backward()
            optimizer.step()
        ranks = torch.ones(1, device=get_device())
        dist.all_reduce(ranks)
        train.report(
            {
                "slope": next(model.parameters()),
                "ranks": ranks,
                "backend": dist.get_backend(),
                "cuda": inputs.is_cuda,
                "collectives": meter._collectives(),
            }
        )


@pytest.mark.parametrize(
    ("workers", "scaling", "backend"),
    [(1, {}, "nccl"), pytest.param(2, {}, "nccl", marks=pytest.mark.two_gpus)],
)
def test_a_trainer_learns_over_nccl(workers, scaling, backend):
    result = trainer(fit_a_line, workers, scaling=scaling).fit()
    assert result.metrics["slope"] == pytest.approx(3, abs=0.01)
    assert [result.metrics[it] for it in ("ranks", "backend", "cuda")] == [workers, backend, True]
    # Deadlocks are found by this count.
    assert result.metrics["collectives"] >= 8
    assert codes(result) == []


def test_ranks_that_must_share_a_gpu_use_gloo():
    stretto.shutdown()
    stretto.init(num_gpus=1)
    result = trainer(fit_a_line, 2, scaling=HALF).fit()
    assert result.metrics["slope"] == pytest.approx(3, abs=0.01)
    assert [result.metrics[it] for it in ("ranks", "backend", "cuda")] == [2, "gloo", True]
    with pytest.raises(train.TrainingFailedError, match="NCCL needs a GPU for each.*gloo"):
        trainer(fit_a_line, 2, scaling=HALF, torch_config=TorchConfig("nccl")).fit()


def test_a_trainer_inside_a_trial(sweep):
    def trial(config):
        return {"slope": trainer(fit_a_line).fit().metrics["slope"]}

    def trial_that_used_cuda(config):
        torch.ones(1, device="cuda")
        return trial(config)

    for trainable in (trial, tune.with_resources(trial_that_used_cuda, {"gpu": 1})):
        assert sweep(trainable, name=None)[0].metrics["slope"] == pytest.approx(3, abs=0.01)


def table(rows=50_000):
    numbers = np.arange(rows)
    vectors = pa.FixedSizeListArray.from_arrays(np.arange(rows * 4, dtype="float32"), 4)
    ragged = [[n] * (n % 3 + 1) for n in range(rows)]
    columns = {"id": numbers, "real": numbers / 7, "flag": numbers % 3 == 0, "vector": vectors}
    return pa.table({**columns, "text": numbers.astype(str), "ragged": ragged})


@pytest.mark.parametrize("dtypes", [None, {"real": torch.bfloat16, "id": torch.int32}])
def test_pinned_batches_and_those_on_the_gpu_equal_the_cpus(sweep, dtypes):
    def compare(config):
        dataset = stretto.data.from_arrow(table())
        options = {"batch_size": 1000, "dtypes": dtypes, "memory_budget": 2 << 20}
        # All are kept, so a buffer that is used again too soon shows.
        plain, pinned, moved = (
            list(dataset.iter_torch_batches(**options, **where))
            for where in ({}, {"pin_memory": True}, {"device": "cuda"})
        )
        assert len(plain) == 50
        for expected, host, device in zip(plain, pinned, moved, strict=True):
            for name in ("id", "real", "flag", "vector"):
                assert host[name].is_pinned() and device[name].is_cuda, name
                torch.testing.assert_close(host[name], expected[name], rtol=0, atol=0)
                torch.testing.assert_close(device[name].cpu(), expected[name], rtol=0, atol=0)
            assert device["text"] == expected["text"]
            assert device["ragged"][-1].is_cuda
            assert device["ragged"][-1].tolist() == expected["ragged"][-1].tolist()

    assert sweep(tune.with_resources(compare, {"gpu": 1})).errors == []


def test_batches_stay_whole_while_the_gpu_lags_behind():
    def loop():
        total = torch.zeros((), dtype=torch.int64, device="cuda")
        for batch in train.get_dataset_shard("rows").iter_torch_batches(batch_size=500):
            torch.cuda._sleep(2_000_000)
            total += batch["id"].sum()
        train.report({"total": total})

    rows = stretto.data.range(200_000).random_shuffle(seed=1)
    result = trainer(loop, datasets={"rows": rows}).fit()
    assert result.metrics["total"] == sum(range(200_000))


def test_a_rank_that_peeks_at_a_batch_stays_in_the_others_epoch():
    def loop():
        loader = prepare_data_loader(DataLoader(range(1000), 50, shuffle=True))
        batches = train.get_dataset_shard("rows").iter_torch_batches(batch_size=50)
        if train.get_context().get_world_rank() == 0:
            next(iter(loader)), next(iter(batches))
        seen = torch.zeros(2, 1000, device="cuda")
        seen[0, torch.cat(list(loader))] = 1
        seen[1, torch.cat([batch["id"] for batch in batches])] = 1
        dist.all_reduce(seen)
        train.report({"once": (seen == 1).sum(1)})

    rows = stretto.data.range(1000).random_shuffle(seed=1)
    result = trainer(loop, 2, scaling=HALF, datasets={"rows": rows}).fit()
    assert result.metrics["once"] == [1000, 1000]


def test_a_packed_sequence_reaches_an_lstm():
    def loop():
        rows = DataLoader(torch.randn(8, 3, 4), 2, collate_fn=pack_sequence)
        model = prepare_model(torch.nn.LSTM(4, 5))
        train.report({"rows": sum(model(it)[1][0].shape[1] for it in prepare_data_loader(rows))})

    assert trainer(loop).fit().metrics["rows"] == 8


@pytest.mark.two_gpus
def test_map_batches_runs_with_the_ranks_own_gpu():
    def loop():
        for batch in train.get_dataset_shard("rows").iter_batches():
            assert set(batch["device"]) == {get_device().index}
        train.report({"done": 0})

    rows = stretto.data.range(100).map_batches(
        lambda batch: {"device": batch["id"] * 0 + torch.cuda.current_device()}
    )
    assert trainer(loop, 2, datasets={"rows": rows}).fit().error is None
