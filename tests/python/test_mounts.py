"""Runs that are kept on an object store's mount, which can neither append nor rename."""

import json
import os
from pathlib import Path

import pytest

from stretto import train, tune
from stretto.exceptions import ExperimentInUseError
from stretto.train.data_parallel_trainer import DataParallelTrainer
from support import (
    PATIENCE_S,
    checkpoint_names,
    epochs_left,
    report_with_state,
    rows_on_disk,
    state_in,
    touch,
    wait_for_file,
    wait_until,
)

pytestmark = pytest.mark.servers

DATABRICKS, GCSFUSE, MOUNTPOINT = (
    ["noappend", "nosymlink"],
    ["nodirrename"],
    ["noappend", "norename"],
)
EACH_KIND = pytest.mark.parametrize("limits", [DATABRICKS, GCSFUSE, MOUNTPOINT], ids="-".join)


@pytest.fixture
def move_to(tmp_path, monkeypatch):
    """move_to(machine) gives the next driver another machine's cache."""
    monkeypatch.setenv("STRETTO_CACHE", str(tmp_path / "first"))
    return lambda machine: monkeypatch.setenv("STRETTO_CACHE", str(tmp_path / machine))


def count(config):
    for epoch in epochs_left(9):
        Path("model.txt").write_text(str(epoch))
        report_with_state({"epoch": epoch}, epoch)


@EACH_KIND
def test_a_run_needs_no_option_and_goes_on_elsewhere(sweep, mount, move_to, limits, capsys):
    storage = mount(limits=limits) / "new"
    keep = tune.CheckpointConfig(num_to_keep=1)
    (result,) = sweep(count, storage_path=storage, stop={"epoch": 2}, checkpoint_config=keep)
    said = capsys.readouterr().out
    assert f"Results go to {storage}/run" in said and "so are the last 5" in said
    assert result.checkpoint.path == f"{result.path}/checkpoint_000001"
    assert Path(result.path).parent == storage / "run" and state_in(result.checkpoint) == 2
    assert Path(result.path, "model.txt").read_text() == "2"

    move_to("second")
    results = tune.Tuner.restore(storage / "run", count, num_samples=2).fit()
    assert [state_in(it.checkpoint) for it in results] == [2, 2]
    for result in tune.ResultGrid.from_path(storage / "run"):
        assert checkpoint_names(result) == ["checkpoint_000001"] and len(rows_on_disk(result)) == 2
    assert os.listdir(storage.parent) == ["new"]


def test_a_trainer_goes_on_by_name_and_works_inside_a_trial(sweep, mount, move_to):
    storage = mount(limits=MOUNTPOINT)

    def loop(config):
        for epoch in epochs_left(config["epochs"]):
            report_with_state({"epoch": epoch}, epoch)

    def fit(epochs, config=None):
        return DataParallelTrainer(
            loop, train_loop_config={"epochs": epochs}, run_config=config
        ).fit()

    fit(1, train.RunConfig("trainer", storage))
    move_to("second")
    result = fit(2, train.RunConfig("trainer", storage))
    assert list(result.metrics_dataframe["iterations_since_restore"]) == [1, 1]
    assert result.checkpoint.path == f"{storage}/trainer/checkpoint_000001"
    (outer,) = sweep(lambda config: {"last": state_in(fit(3).checkpoint)}, storage_path=storage)
    assert outer.metrics["last"] == 3


@EACH_KIND
def test_the_command_runs_is_stopped_and_resumes(mount, move_to, command, scripts, limits):
    storage, other = mount(limits=limits), mount("other", limits=limits)
    here = os.getcwd()
    program = f"echo loss=2; touch {here}/going; until [ -e {here}/go ]; do sleep 0.05; done"
    words = [
        "stretto",
        "run",
        "--storage",
        str(storage),
        "--name",
        "run",
        "--",
        "sh",
        "-c",
        program,
    ]
    driver = scripts.start("", prefix=words)
    wait_for_file("going")
    wait_for_file(other / "run/.stretto/run0001-0001.log")
    move_to("second")
    assert json.loads(command("status", other / "run", "--json"))["state"] == "running"
    assert "Stopped." in command("stop", other / "run")
    assert driver.wait(PATIENCE_S) == 130
    touch("go")
    summary = json.loads(command("resume", other / "run", "--json"))
    assert summary["state"] == "finished" and f"{here}/second" not in json.dumps(summary)
    assert tune.ResultGrid.from_path(storage / "run")[0].metrics["loss"] == 2


KILLED = """
    import os, sys
    from stretto import tune
    from support import *
    HERE = os.getcwd()
    def work(config):
        for epoch in epochs_left(3):
            report_with_state({"epoch": epoch}, epoch)
            note(f"{HERE}/log", epoch)
            if epoch == 2:
                wait_for_file(f"{HERE}/go")
    tune.run(work, name="run", storage_path=sys.argv[1], resume="AUTO")
"""


def test_a_second_driver_is_refused_and_a_killed_one_loses_nothing(sweep, scripts, mount, move_to):
    storage = mount(limits=DATABRICKS)
    driver = scripts.start(KILLED, storage)
    wait_until(lambda: Path("log").exists() and Path("log").read_text() == "1\n2\n")
    move_to("second")
    with pytest.raises(ExperimentInUseError, match=f"process {driver.pid}"):
        sweep(count, storage_path=storage)
    driver.kill()
    driver.wait()
    move_to("first")
    touch("go")
    scripts.run(KILLED, storage)
    assert Path("log").read_text() == "1\n2\n3\n"
    assert [
        row["epoch"] for row in rows_on_disk(tune.ResultGrid.from_path(storage / "run")[0])
    ] == [1, 2, 3]


def test_a_file_that_the_store_refuses_holds_nothing_up(sweep, mount, move_to, tmp_path, capsys):
    def work(config):
        for name in ("bad.txt", "good.txt"):
            Path(name).write_text(name)
        os.mkdir("links")
        os.symlink(tmp_path / "faults", "links/data")
        return {"loss": 1}

    storage = mount(limits=DATABRICKS)
    (tmp_path / "faults/close_fails").write_text("bad.txt")
    sweep(work, storage_path=storage)
    assert "bad.txt could not be uploaded, and is kept only there" in capsys.readouterr().err
    (result,) = tune.ResultGrid.from_path(storage / "run")
    assert result.metrics["loss"] == 1 and Path(result.path, "good.txt").exists()
    assert not list(Path(result.path).rglob("close_fails"))
