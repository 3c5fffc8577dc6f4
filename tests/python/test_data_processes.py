"""A dataset's functions in several processes."""

import os
import random
import signal
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

import stretto
from stretto import data, train, tune
from stretto.train.data_parallel_trainer import DataParallelTrainer
from support import need, note, notes, wait_until


@pytest.fixture(autouse=True)
def two_cpus():
    need(len(os.sched_getaffinity(0)) > 1, "two CPUs")


def with_draws(row):
    return {**row, "pid": os.getpid(), "numpy": np.random.random(), "plain": random.random()}


def column(dataset, name):
    return [value for batch in dataset.iter_batches(batch_size=50) for value in batch[name]]


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("shuffled", [False, True])
def test_processes_change_neither_the_rows_nor_their_order(shuffled):
    pq.write_table(pa.table({"id": range(1500)}), "ids.parquet", row_group_size=700)

    def shards(**options):
        dataset = (
            data.read_parquet("ids.parquet")
            .map(lambda row: {"id": 2 * row["id"]}, **options)
            .map_batches(lambda it: iter([it, {"id": it["id"] + 1}]), batch_size=100, **options)
            .filter(lambda row: row["id"] % 3, **options)
        )
        dataset = dataset.random_shuffle(seed=1) if shuffled else dataset
        return [column(shard, "id") for shard in dataset.streaming_split(3)]

    assert shards(concurrency=2) == shards()


def test_one_row_group_is_spread_over_the_processes_which_then_end():
    for options in ({"concurrency": (1, 2)}, {"compute": data.ActorPoolStrategy(size=2)}):
        pids = set(column(data.range(500).map(with_draws, **options), "pid"))
        assert len(pids) == 2 and not any(map(psutil.pid_exists, map(int, pids)))
    for options in ({}, {"concurrency": 1}, {"concurrency": 2, "num_gpus": 1}):
        assert set(column(data.range(500).map(with_draws, **options), "pid")) == {os.getpid()}


def test_random_draws_differ_by_row_and_by_epoch_and_repeat_with_the_seed():
    def epochs(name):
        dataset = data.range(300).map(with_draws, concurrency=2).random_shuffle(seed=1)
        return column(dataset, name) + column(dataset, name)

    for name in ("numpy", "plain"):
        assert len(set(draws := epochs(name))) == 600 and draws == epochs(name)
    unshuffled = data.range(300).map(with_draws, concurrency=2)
    assert len({*column(unshuffled, "numpy"), *column(unshuffled, "numpy")}) == 600


def test_a_function_after_images_runs_in_the_processes_that_decode():
    for at in range(8):
        Image.new("L", (1024, 1024), at).save(f"{at}.png")

    def describe(batch):
        siblings = len(psutil.Process(os.getppid()).children()) - before
        return {"values": [batch["image"][:, 0, 0]], "siblings": [siblings]}

    before = len(psutil.Process().children())
    rows = data.read_images(".").map_batches(describe, batch_size=4, concurrency=2).take_all()
    assert [row["values"].tolist() for row in rows] == [[0, 1, 2, 3], [4, 5, 6, 7]]
    assert max(row["siblings"] for row in rows) == 2


@pytest.mark.torch
def test_torch_works_in_processes_after_the_reader_has_used_its_threads():
    import torch

    def noise(row):
        total = torch.ones(200_000).exp().sum()
        return {"draw": torch.rand(()), "threads": torch.get_num_threads(), "total": total}

    expected = noise({})["total"]
    dataset = data.range(130).map(noise, concurrency=2)
    (batch,) = dataset.iter_torch_batches()
    assert len(batch["draw"].unique()) == 130 and set(batch["threads"].tolist()) == {1}
    assert torch.allclose(batch["total"], expected)


def test_an_abandoned_pass_has_run_little_and_leaves_nothing():
    def noted(batch):
        note("calls", os.getpid())
        return {"x": np.zeros((100, 4096))}

    dataset = data.range(100_000).map_batches(noted, batch_size=100, concurrency=2)
    files = set(os.listdir("/proc/self/fd"))
    batches = iter(dataset.iter_batches(batch_size=100))
    next(batches)
    del batches
    assert len(notes("calls")) < 25
    assert not any(psutil.pid_exists(int(pid)) for (pid,) in notes("calls"))
    assert set(os.listdir("/proc/self/fd")) <= files


def test_errors_and_deaths_reach_the_loop():
    class LocalError(Exception):
        pass

    def failing(row, how):
        return how() if row["id"] == 700 else row

    def raise_local():
        raise LocalError("no pickle")

    for how, kind, message in [
        (lambda: {}["key"], KeyError, "key"),
        (raise_local, RuntimeError, "LocalError: no pickle"),
        (lambda: os.kill(os.getpid(), signal.SIGKILL), RuntimeError, r"map\(failing\).*signal 9"),
    ]:
        with pytest.raises(kind, match=message) as caught:
            column(data.range(1000).map(failing, fn_args=[how], concurrency=2), "id")
        assert "signal" in message or "in failing" in str(caught.value.__cause__)
    for wrong in (0, (3, 2), "2"):
        with pytest.raises((TypeError, ValueError), match="concurrency"):
            data.range(1).map(with_draws, concurrency=wrong)


def test_processes_end_with_a_reader_that_is_killed(scripts):
    printed = scripts.run("""
        import os
        from stretto import data
        dataset = data.range(100_000).map(lambda row: {"pid": os.getpid()}, concurrency=2)
        batches = iter(dataset.iter_batches())
        print(*set(next(batches)["pid"]), flush=True)
        os._exit(0)
    """)
    first, second = map(int, printed.split())
    wait_until(lambda: is_gone(first) and is_gone(second))


def count_processes():
    pids = set(column(train.get_dataset_shard("train"), "pid"))
    train.report({"others": len(pids - {os.getpid()})})


@pytest.mark.parametrize(("cpus", "others"), [(1, 0), (3, 3)])
def test_a_rank_uses_the_cpus_that_it_holds(tmp_path, capfd, cpus, others):
    stretto.init(num_cpus=6)
    result = DataParallelTrainer(
        count_processes,
        scaling_config=train.ScalingConfig(num_workers=2, resources_per_worker={"CPU": cpus}),
        datasets={"train": data.range(1000).map(with_draws, concurrency=4)},
        run_config=tune.RunConfig(storage_path=tmp_path),
    ).fit()
    assert result.metrics["others"] == others
    assert f"concurrency=4, but is limited to this process's {cpus} CPU" in "".join(
        capfd.readouterr()
    )


def test_rays_settings_are_accepted():
    data.DataContext.get_current().execution_options.preserve_order = False
    assert data.context.DatasetContext.get_current().execution_options.preserve_order is False
    assert column(data.range(600).map(with_draws, compute=data.TaskPoolStrategy()), "id") == [
        *range(600)
    ]


def test_a_forked_process_starts_no_threads_for_blas():
    def count_threads(row):
        np.ones((300, 300)) @ np.ones((300, 300))
        tasks = Path("/proc/self/task").glob("*/comm")
        return {"threads": sum("jemalloc" not in it.read_text() for it in tasks)}

    rows = data.range(4).map(count_threads, concurrency=2).take_all()
    assert {row["threads"] for row in rows} == {1}
