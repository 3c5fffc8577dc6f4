"""TorchTrainer on real torch.distributed, with gloo."""

import itertools
import os
import signal
import time

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
import torch.distributed as dist
from torch.utils.data import DataLoader, IterableDataset, TensorDataset, WeightedRandomSampler

import stretto
from stretto import data, train, tune
from stretto._api import meter
from stretto.train.torch import TorchTrainer, prepare_data_loader, prepare_model
from support import codes

pytestmark = pytest.mark.torch


@pytest.fixture(autouse=True)
def machine():
    stretto.init(num_cpus=3, num_gpus=0)


def rank():
    return train.get_context().get_world_rank()


def trainer(loop, workers=2, **options):
    return TorchTrainer(loop, scaling_config=train.ScalingConfig(num_workers=workers), **options)


def by_case(sweep, loop, cases, **options):
    """One run for them all, since each run imports torch. Gives each case's result."""
    results = sweep(
        trainer(loop, **options), {"train_loop_config": {"case": tune.grid_search(cases)}}
    )
    return dict(zip(cases, results, strict=True))


def step(model, optimizer, x, y):
    optimizer.zero_grad()
    torch.nn.functional.mse_loss(model(x), y).backward()
    optimizer.step()


def test_two_ranks_reach_the_weights_of_one_with_twice_the_batch(sweep):
    x, y = torch.randn(96, 4), torch.randn(96, 1)

    def loop(config):
        torch.manual_seed(0)
        plain = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.Tanh(), torch.nn.Linear(8, 1))
        workers = dist.get_world_size()
        model = prepare_model(plain, parallel_strategy="fsdp" if config["how"] == "fsdp" else "ddp")
        assert (model is plain) == (workers == 1)
        optimizer = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9)
        if config["how"] == "ours":
            stream = train.get_dataset_shard("train").iter_torch_batches(batch_size=16 // workers)
        else:
            stream = prepare_data_loader(DataLoader(TensorDataset(x, y), 16 // workers))
        for _ in range(3):
            for batch in stream:
                step(model, optimizer, *(batch.values() if config["how"] == "ours" else batch))
            weights = torch.cat([it.flatten() for it in model.state_dict().values()])
            train.report({"weights": weights.tolist()})

    results = sweep(
        trainer(loop, datasets={"train": data.from_numpy({"x": x, "y": y}).random_shuffle(seed=3)}),
        {
            "train_loop_config": {"how": tune.grid_search(["ours", "loader", "fsdp"])},
            "scaling_config": {"num_workers": tune.grid_search([1, 2])},
        },
    )
    assert results.errors == [] and codes(results) == []
    reached = {}
    for result in results:
        reached.setdefault(result.config["train_loop_config"]["how"], []).append(
            result.metrics["weights"]
        )
        workers = result.config["scaling_config"]["num_workers"]
        assert [time.rows for time in result.rank_times] == [3 * 96 // workers] * workers
    for one, two in reached.values():
        assert one == pytest.approx(two, abs=1e-5)
    assert reached["ours"][0] != pytest.approx(reached["loader"][0], abs=1e-3)


def test_a_prepared_loader_has_new_orders_that_every_run_repeats(sweep):
    def loop(config):
        loader = prepare_data_loader(DataLoader(range(40), batch_size=5, shuffle=True))
        train.report({"orders": [torch.cat(list(loader)).tolist() for _ in range(3)]})

    first, second = (it.metrics["orders"] for it in by_case(sweep, loop, [1, 2]).values())
    assert first == second and len(set(map(tuple, first))) == 3


def test_uneven_files_give_three_ranks_equal_batches(tmp_path, capsys):
    (tmp_path / "rows").mkdir()
    for start, stop in itertools.pairwise([0, 700, 701, 1003]):
        pq.write_table(
            pa.table({"id": np.arange(start, stop)}),
            tmp_path / f"rows/{start}.parquet",
            row_group_size=90,
        )
    rows = data.read_parquet(tmp_path / "rows")
    shuffled = DataLoader(range(30), 4, shuffle=True, num_workers=1, persistent_workers=True)
    weighted = DataLoader(
        range(30), 4, sampler=WeightedRandomSampler([1] * 15 + [1e-30] * 15, 15, False)
    )

    def loop():
        assert dist.get_backend() == "gloo" and os.environ["MASTER_ADDR"] == "127.0.0.1"
        with pytest.raises(KeyError, match="'train', 'val', 'table'"):
            train.get_dataset_shard("test")
        loaders = {
            "shuffled": prepare_data_loader(shuffled),
            "weighted": prepare_data_loader(weighted),
        }
        assert len(loaders["shuffled"]) == 3 and loaders["shuffled"].persistent_workers
        for _ in range(2):
            shards = {name: train.get_dataset_shard(name) for name in ("train", "val", "table")}
            shards["inside"] = (
                data.read_parquet(tmp_path / "rows").random_shuffle().materialize().shard()
            )
            seen = {
                name: [it["id"].tolist() for it in shard.iter_torch_batches(batch_size=167)]
                for name, shard in shards.items()
            }
            seen.update({name: [it.tolist() for it in loader] for name, loader in loaders.items()})
            everyone = [None] * 3
            dist.all_gather_object(everyone, seen)
            train.report({"seen": everyone})

    result = trainer(
        loop,
        3,
        datasets={"train": rows.random_shuffle(), "val": rows, "table": data.range(5)},
        dataset_config=train.DataConfig(["train", "val"], keep_all_rows=["val"]),
    ).fit()
    first, second = result.metrics_dataframe["seen"]
    for name, rows_seen, batches in (
        ("train", 1002, 2),
        ("inside", 1002, 2),
        ("val", 1003, 2),
        ("shuffled", 30, 3),
        ("weighted", 15, 2),
    ):
        for epoch in (first, second):
            assert [len(seen[name]) for seen in epoch] == [batches] * 3
            everything = [row for seen in epoch for batch in seen[name] for row in batch]
            assert len(everything) == len(set(everything)) == rows_seen
        assert (first[0][name] == second[0][name]) == (name == "val")
    assert [seen["table"] for seen in first] == [[[0, 1, 2, 3, 4]]] * 3
    assert not result.diagnoses
    assert "Rank 2: " in (printed := capsys.readouterr().out) and "rows a second" in printed


def test_the_error_is_the_first_cause_and_a_deadlock_is_one(sweep):
    def loop(config):
        case = config["case"]
        dist.barrier()
        if rank() == 1 and case == "raises":
            raise KeyError("the first cause")
        if rank() == 1 and case == "crashes":
            os.kill(os.getpid(), signal.SIGSEGV)
        if rank() == 1 and case == "returns":
            return
        if rank() == 0 and case == "reports alone":
            train.report({"loss": 1})
        dist.all_reduce(torch.ones(1))

    results = by_case(sweep, loop, ["reports alone", "raises", "crashes", "returns"])
    assert isinstance(results["raises"].error, KeyError) and "Rank 1 failed first" in str(
        results["raises"].error.__cause__
    )
    assert results["crashes"].failure == "signal" and "SIGSEGV" in str(results["crashes"].error)
    assert "Rank 0 waits in a collective. Rank 1 returned" in str(results["returns"].error)
    assert "Rank 0 waits in report() number 1. Rank 1 skipped it" in str(
        results["reports alone"].error
    )
    (found,) = results["reports alone"].diagnoses
    assert (
        found.code == "ranks-out-of-step"
        and "in all_reduce" in found.details
        and "in report" in found.details
    )


class Stream(IterableDataset):
    def __init__(self, split):
        self.split = split

    def __iter__(self):
        rows = torch.arange(40.0)[rank() :: 2] if self.split else torch.arange(40.0)
        return iter(rows[torch.randperm(len(rows))].reshape(-1, 1))


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("whole file", {"same-rows": "ds.shard()"}),
        (
            "whole stream, bare model",
            {"same-rows": "DistributedSampler", "no-gradient-exchange": "prepare_model"},
        ),
        ("slow input", {"waits-on-input": "materialize"}),
    ],
)
def test_ranks_that_gain_nothing_are_told_why(tmp_path, sweep, case, expected):
    pq.write_table(pa.table({"x": np.ones((40,), np.float32)}), tmp_path / "rows.parquet")

    def loop(config):
        faulty = config["case"] == "faulty"
        model = torch.nn.Linear(1, 1)
        model = model if faulty and "bare model" in case else prepare_model(model)
        optimizer = torch.optim.SGD(model.parameters(), 1e-4)
        dataset = data.read_parquet(tmp_path / "rows.parquet")
        if faulty and case == "slow input":
            dataset = dataset.map(lambda row: time.sleep(0.3) or row)
        if "stream" in case:
            batches = prepare_data_loader(DataLoader(Stream(split=not faulty), 4))
        else:
            dataset = dataset if faulty and case == "whole file" else dataset.shard()
            batches = (it["x"][:, None] for it in dataset.iter_torch_batches(batch_size=4))
        for x in batches:
            step(model, optimizer, x, x)
        dist.all_reduce(torch.ones(1))
        train.report({"loss": 1})

    results = by_case(sweep, loop, ["healthy", "faulty"])
    assert (
        results["healthy"].error is results["faulty"].error is None
        and not results["healthy"].diagnoses
    )
    fixes = {found.code: found.fix for found in results["faulty"].diagnoses}
    assert fixes.keys() == expected.keys() and all(
        expected[code] in fix for code, fix in fixes.items()
    )


def test_trials_share_one_copy_of_a_materialised_dataset(tmp_path, sweep):
    pq.write_table(
        pa.table({"x": np.random.default_rng(0).random(8_000_000)}), tmp_path / "rows.parquet"
    )
    outside = data.read_parquet(tmp_path / "rows.parquet").materialize()

    def trial(config):
        dataset = (
            outside
            if config["made"] == "outside"
            else data.read_parquet(tmp_path / "rows.parquet").materialize()
        )
        address = dataset._source.in_memory()["x"].chunk(0).buffers()[1].address
        with open("/proc/self/maps") as maps:
            for span, _, _, _, inode, *_ in map(str.split, maps):
                if int(span.split("-")[0], 16) <= address < int(span.split("-")[1], 16):
                    return {"file": int(inode), "rows": dataset.count()}
        return None

    frame = sweep(
        trial, {"made": tune.grid_search(["outside", "inside"])}, num_samples=2
    ).get_dataframe()
    assert list(frame["rows"]) == [8_000_000] * 4 and 0 not in set(frame["file"])
    assert list(frame.groupby("config/made")["file"].nunique()) == [1, 1]


def test_a_gang_resized_1_2_4_2_ends_with_the_weights_of_a_fixed_one(sweep, tmp_path):
    stretto.shutdown()
    stretto.init(num_cpus=4, num_gpus=0)
    x, y = torch.randn(103, 4), torch.randn(103, 1)
    pq.write_table(
        pa.table({"x": list(x.numpy()), "y": list(y.numpy())}),
        tmp_path / "rows.parquet",
        row_group_size=10,
    )

    def loop(config):
        torch.manual_seed(0)
        plain = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.Tanh(), torch.nn.Linear(8, 1))
        optimizer, done = torch.optim.SGD(plain.parameters(), 0.1, momentum=0.9), 0
        if checkpoint := train.get_checkpoint():
            weights, momentum, done = torch.load(f"{checkpoint.path}/state")
            plain.load_state_dict(weights)
            optimizer.load_state_dict(momentum)
        model = prepare_model(plain)
        if config["how"] == "loader":
            order = torch.Generator().manual_seed(5)
            stream = prepare_data_loader(
                DataLoader(TensorDataset(x, y), shuffle=True, generator=order), global_batch_size=16
            )
        else:
            size = {"batch_size" if config["how"] == "per rank" else "global_batch_size": 16}
            stream = train.get_dataset_shard(
                "files" if config["how"] == "files" else "memory"
            ).iter_torch_batches(**size)
        for epoch in range(done + 1, 5):
            for batch in stream:
                step(model, optimizer, *(batch.values() if isinstance(batch, dict) else batch))
            os.makedirs("saved", exist_ok=True)
            torch.save((plain.state_dict(), optimizer.state_dict(), epoch), "saved/state")
            weights = torch.cat([it.flatten() for it in plain.parameters()])
            train.report({"weights": weights.tolist()}, train.Checkpoint("saved"))

    def allocate(controller, trial, result, scheduler):
        if trial.config["train_loop_config"]["resized"]:
            return train.ScalingConfig(num_workers=[2, 4, 2, 2][result["training_iteration"] - 1])
        return None

    files = data.read_parquet(tmp_path / "rows.parquet").random_shuffle(seed=3)
    ways = tune.grid_search(["loader", "files", "memory", "per rank"])
    results = sweep(
        trainer(loop, 1, datasets={"files": files, "memory": files.materialize()}),
        {"train_loop_config": {"how": ways, "resized": tune.grid_search([False, True])}},
        scheduler=tune.schedulers.ResourceChangingScheduler(None, allocate),
        max_concurrent_trials=1,
    )
    assert results.errors == []
    for index in range(4):
        fixed, resized = results[index], results[index + 4]
        assert list(resized.metrics_dataframe["world_size"]) == [1, 2, 4, 2]
        same = resized.metrics["weights"] == pytest.approx(fixed.metrics["weights"], abs=1e-5)
        assert (same, [it.code for it in resized.diagnoses]) == (
            (True, []) if index < 3 else (False, ["batch-changes"])
        )


@pytest.mark.skipif(torch.version.cuda is not None, reason="needs a torch without CUDA")
def test_torchs_ranks_see_their_gangs_gpus_and_declared_ones_need_not_exist():
    stretto.shutdown()
    stretto.init(num_gpus=3)

    def loop():
        dist.barrier()
        train.report({"seen": os.environ["CUDA_VISIBLE_DEVICES"], "count": meter._collectives()})

    scaling = train.ScalingConfig(num_workers=2, use_gpu=True)
    config = train.torch.TorchConfig("gloo")
    metrics = TorchTrainer(loop, scaling_config=scaling, torch_config=config).fit().metrics
    assert metrics["seen"] == "0,1"
    # The count is from a private method of torch's, without which no deadlock is found.
    assert metrics["count"] > 0
