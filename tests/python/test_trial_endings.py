"""What plain Python writes out at its exit is on disk when a trial's end is reported."""

import csv
import ctypes
import gzip
import io
import logging.handlers
import multiprocessing.util
import os
import sys
import threading
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from stretto import train, tune
from stretto.train.data_parallel_trainer import DataParallelTrainer


class Diary:
    def __init__(self, path):
        self.file = open(path, "w")  # noqa: SIM115
        self.itself = self

    def __del__(self):
        self.file.write("kept")


def leave_plain_files_open(folder):
    os.makedirs(folder)
    text, table = open(f"{folder}/text", "w"), open(f"{folder}/table", "w")  # noqa: SIM115
    text.write("kept")
    writer = csv.writer(table, lineterminator="")
    writer.writerow(["kept"])
    log = logging.getLogger(folder)
    log.addHandler(logging.handlers.MemoryHandler(9, target=logging.FileHandler(f"{folder}/log")))
    log.warning("kept")
    libc = ctypes.CDLL(None)
    libc.fopen.restype = ctypes.c_void_p
    libc.fputs(b"kept", ctypes.c_void_p(libc.fopen(f"{folder}/c".encode(), b"w")))
    vars(sys).setdefault("left", []).append((text, writer))


def leave_everything_open(folder):
    leave_plain_files_open(folder)
    packed, archive = gzip.open(f"{folder}/gz", "wt"), zipfile.ZipFile(f"{folder}/zip", "w")  # noqa: SIM115
    member = io.TextIOWrapper(archive.open("member", "w"))
    packed.write("kept")
    member.write("kept")
    sys.left.append((packed, member, Diary(f"{folder}/diary")))

    def write(name):
        with open(f"{folder}/{name}", "w") as file:
            file.write("kept")

    threading.Thread(target=lambda: (threading.main_thread().join(), write("thread"))).start()
    sys.left.append(pool := ThreadPoolExecutor(1))
    pool.submit(write, "pool")
    multiprocessing.util.Finalize(None, write, ["finalizer"], exitpriority=1)


def contents(folder):
    readers = {
        "gz": lambda path: gzip.decompress(path.read_bytes()).decode(),
        "zip": lambda path: zipfile.Path(path, "member").read_text(),
    }
    return {
        path.name: readers.get(path.name, lambda it: it.read_text().strip())(path)
        for path in folder.iterdir()
    }


PLAIN = dict.fromkeys(["text", "table", "log", "c"], "kept")
EVERYTHING = PLAIN | dict.fromkeys(["gz", "zip", "diary", "thread", "pool", "finalizer"], "kept")


def seen_at_each_end(sweep, tmp_path, leave, ending, **options):
    seen = []

    class Reader(tune.Callback):
        def on_trial_complete(self, iteration, trials, trial, **info):
            seen.append(contents(tmp_path / trial.trial_id))

        on_trial_error = on_trial_complete

    def work(config):
        leave(str(tmp_path / tune.get_context().get_trial_id()))
        tune.report({"stop": ending == "stopped"})
        if ending == "failed":
            raise KeyError

    options.update(num_samples=2, cpus=1, callbacks=[Reader()], stop={"stop": 1})
    return sweep(work, **options), seen


@pytest.mark.parametrize("reuse", [False, True])
@pytest.mark.parametrize("ending", ["returned", "stopped", "failed"])
def test_whatever_is_left_open_is_written(sweep, tmp_path, ending, reuse):
    _, seen = seen_at_each_end(sweep, tmp_path, leave_everything_open, ending, reuse_actors=reuse)
    assert seen == [EVERYTHING] * 2


def test_a_process_with_only_plain_files_open_is_flushed_and_reused(sweep, tmp_path):
    results, seen = seen_at_each_end(
        sweep, tmp_path, leave_plain_files_open, "returned", reuse_actors=True
    )
    assert seen == [PLAIN] * 2
    assert results[0].metrics["pid"] == results[1].metrics["pid"]


def test_each_rank_writes_what_it_left_open(tmp_path):
    def loop():
        leave_everything_open(str(tmp_path / str(train.get_context().get_world_rank())))

    DataParallelTrainer(
        loop,
        scaling_config=train.ScalingConfig(num_workers=2, resources_per_worker={"CPU": 0.5}),
        run_config=train.RunConfig(storage_path=tmp_path),
    ).fit()
    assert contents(tmp_path / "0") == contents(tmp_path / "1") == EVERYTHING


def test_a_native_librarys_file_gets_a_real_exit(sweep, tmp_path):
    def work(config):
        libc = ctypes.CDLL(None)
        libc.strdup.restype = ctypes.c_void_p
        os.open(tmp_path / "lock", os.O_CREAT | os.O_WRONLY)
        path = ctypes.c_void_p(libc.strdup(bytes(tmp_path / "lock")))
        getattr(libc, "__cxa_atexit")(libc.unlink, path, None)

    assert not sweep(work).errors
    assert not (tmp_path / "lock").exists()


def test_a_thread_that_never_ends_is_named_and_costs_no_file(sweep, tmp_path, capsys):
    def work(config):
        from stretto import _core

        _core.PATIENCE_SECONDS = 0.1
        leave_plain_files_open(str(tmp_path / "files"))
        threading.Thread(target=time.sleep, args=[600], name="sleeper").start()

    assert not sweep(work).errors
    assert contents(tmp_path / "files") == PLAIN
    assert "its threads were ended: sleeper" in capsys.readouterr().err


def test_a_file_that_cannot_be_written_is_not_passed_over(sweep, capsys):
    def work(config):
        sys.left = open("/dev/full", "w")  # noqa: SIM115
        sys.left.write("lost")

    sweep(work)
    assert "No space left on device" in capsys.readouterr().err


@pytest.mark.torch
def test_a_rank_that_lightning_starts_spawns_loaders_and_closes_its_files(scripts, tmp_path):
    scripts.run(
        """
        import gzip, os, sys
        import lightning.pytorch as pl, stretto, torch
        from stretto import tune

        class Rows(torch.utils.data.TensorDataset):
            pass

        class Model(pl.LightningModule):
            def __init__(self):
                super().__init__()
                self.layer = torch.nn.Linear(1, 1)

            def training_step(self, batch, index):
                return self.layer(batch[0]).sum()

            def configure_optimizers(self):
                return torch.optim.SGD(self.parameters())

        def train(config):
            spawned = {"num_workers": 1, "multiprocessing_context": "spawn"}
            trainer = pl.Trainer(accelerator="cpu", devices=2, max_epochs=1, barebones=True)
            trainer.fit(Model(), torch.utils.data.DataLoader(Rows(torch.ones(2, 1)), **spawned))
            sys.left = gzip.open(f"{config['folder']}/{trainer.global_rank}.gz", "wt")
            sys.left.write("kept")

        stretto.init(num_cpus=2)
        tune.run(train, config={"folder": os.getcwd()}, resources_per_trial={"cpu": 2})
        """
    )
    assert [gzip.decompress(it.read_bytes()) for it in tmp_path.glob("*.gz")] == [b"kept"] * 2
