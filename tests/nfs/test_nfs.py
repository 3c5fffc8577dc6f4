"""Runs on a real NFS server's two clients. tools/nfs-sandbox provides them."""

import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

from stretto import tune

EXPORT = Path("/mnt/export")
PRELUDE = """
import os, socket, sys, tempfile, time
from pathlib import Path
import stretto
from stretto import train, tune
RUN = tune.RunConfig(name=sys.argv[1], storage_path="/mnt/shared")
PATH = "/mnt/shared/" + sys.argv[1]
GO = Path(sys.argv[2], "go")

def count(config):
    saved = tune.get_checkpoint()
    for epoch in range(int(Path(saved.path, "epoch").read_text()) + 1 if saved else 1, 4):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "epoch").write_text(str(epoch))
            Path(folder, "weights").write_bytes(bytes(config["size"]))
            while epoch == 3 and not GO.exists():
                GO.with_name("waiting").touch()
                time.sleep(0.05)
            tune.report({"epoch": epoch, "host": socket.gethostname()}, tune.Checkpoint(folder))
"""


@pytest.fixture
def start(tmp_path):
    def script_on(client, script, **variables):
        code = PRELUDE + textwrap.dedent(script)
        command = ["nfs-client", str(client), sys.executable, "-c", code, tmp_path.name, tmp_path]
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.Popen(command, env={**os.environ, **variables}, **options)

    return script_on


def succeeds(process):
    output = process.communicate()[0]
    assert process.returncode == 0, output
    return output


def history(name):
    (result,) = tune.ResultGrid.from_path(EXPORT / name)
    return list(zip(*(result.metrics_dataframe[it] for it in ("epoch", "host")), strict=True))


def test_another_client_cannot_write_a_live_run_but_can_stop_and_restore_it(start, tmp_path):
    driver = start(1, 'tune.Tuner(count, param_space={"size": 1}, run_config=RUN).fit()')
    while not (tmp_path / "waiting").exists():
        assert driver.poll() is None, driver.communicate()[0]
        time.sleep(0.05)
    restore = "tune.Tuner.restore(PATH, count).fit()"
    assert "is in use by process" in start(2, restore).communicate()[0]
    subprocess.run(
        ["nfs-client", "2", "stretto", "stop", f"/mnt/shared/{tmp_path.name}"], check=True
    )
    driver.communicate()
    (tmp_path / "go").touch()
    succeeds(start(2, restore))
    assert history(tmp_path.name) == [(1, "client1"), (2, "client1"), (3, "client2")]


def test_a_gang_on_both_clients_sees_each_whole_checkpoint_at_once(start):
    script = """
        from stretto.train.data_parallel_trainer import DataParallelTrainer

        # With no srun on the path, the two tasks are the agents.
        os.environ["PATH"] = "/nowhere"

        def loop():
            for epoch in range(5):
                with tempfile.TemporaryDirectory() as folder:
                    Path(folder, socket.gethostname()).write_text(str(epoch))
                    train.report({}, train.Checkpoint(folder))
                saved = Path(train.get_checkpoint().path)
                files = {it.name: it.read_text() for it in saved.iterdir()}
                assert files == {"client1": str(epoch), "client2": str(epoch)}, files

        two = train.ScalingConfig(num_workers=2)
        DataParallelTrainer(loop, scaling_config=two, run_config=RUN).fit()
        """
    step = {
        "SLURM_JOB_ID": "1",
        "SLURM_STEP_NUM_NODES": "2",
        "SLURM_STEP_NUM_TASKS": "2",
        "SLURM_STEP_NODELIST": "client[1-2]",
        "STRETTO_CACHE": "/mnt/shared/cache",
    }
    tasks = [
        start(n, script, SLURM_PROCID=str(n - 1), SLURMD_NODENAME=f"client{n}", **step)
        for n in (1, 2)
    ]
    output = "".join(map(succeeds, tasks))
    assert "Using 2 nodes" in output and "does not see" not in output


def test_a_full_export_stops_the_run_and_loses_nothing(start, tmp_path):
    (tmp_path / "go").touch()
    (EXPORT / "ballast").write_bytes(bytes(40 << 20))
    driver = start(1, 'tune.Tuner(count, param_space={"size": 10 << 20}, run_config=RUN).fit()')
    assert "StorageError" in driver.communicate()[0]
    (EXPORT / "ballast").unlink()
    succeeds(start(2, "tune.Tuner.restore(PATH, count).fit()"))
    assert history(tmp_path.name) == [(1, "client1"), (2, "client1"), (3, "client2")]
