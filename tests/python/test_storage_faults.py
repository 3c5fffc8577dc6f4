"""A file system that fails, or whose locks hold on one node only: a real mount, through FUSE."""

import errno
import json
import signal
from pathlib import Path

import pytest

from stretto import tune
from stretto.exceptions import ExperimentInUseError, StorageError
from support import (
    PATIENCE_S,
    checkpoint_names,
    epochs_left,
    report_with_state,
    state_in,
    wait_for_file,
)

pytestmark = pytest.mark.servers


def three_epochs(config):
    for epoch in epochs_left(3):
        if epoch == 2 and config:
            Path(config["switch"]).write_text(config["paths"])
        report_with_state({"epoch": epoch}, epoch)


@pytest.mark.parametrize(
    ("fault", "paths"),
    [
        ("close_fails", ".staging"),
        ("readdir_fails", "state"),
        ("read_fails", "state.json"),
        ("stat_fails", "state.json"),
    ],
)
def test_a_checkpoint_that_could_not_be_copied_is_not_acknowledged(
    sweep, mount, tmp_path, fault, paths
):
    space = {"switch": str(tmp_path / "faults" / fault), "paths": paths}
    keep = tune.CheckpointConfig(num_to_keep=1)
    try:
        results = sweep(three_epochs, space, storage_path=mount(), checkpoint_config=keep)
        assert results.num_errors == 1
    except StorageError as error:
        assert "Could not" in str(error)
    result = tune.ResultGrid.from_path("disk/run")[0]
    assert (result.metrics["epoch"], state_in(result.checkpoint)) == (1, 1)


def test_a_result_file_that_could_not_be_written_stops_the_run(sweep, mount, tmp_path):
    space = {"switch": str(tmp_path / "faults/close_fails"), "paths": "result.json"}
    with pytest.raises(StorageError, match="result.json: Disk quota exceeded"):
        sweep(three_epochs, space, storage_path=mount())


@pytest.mark.parametrize(
    ("fault", "paths"), [("readdir_fails", ".stretto"), ("read_fails", "lock")]
)
def test_a_folder_that_cannot_be_read_is_not_taken_for_an_empty_one(
    sweep, mount, tmp_path, fault, paths
):
    storage = mount()
    sweep(three_epochs, storage_path=storage)
    (tmp_path / "disk/run/.stretto/lock").write_text("\n")
    journal = (tmp_path / "disk/run/.stretto/run0001-0001.log").read_bytes()
    (tmp_path / "faults" / fault).write_text(paths)
    with pytest.raises(StorageError, match="Could not read .*Input/output error"):
        sweep(three_epochs, storage_path=storage)
    assert (tmp_path / "disk/run/.stretto/run0001-0001.log").read_bytes() == journal


def test_a_checkpoint_that_could_not_be_deleted_is_named(sweep, mount, tmp_path, capsys):
    space = {"switch": str(tmp_path / "faults/unlink_fails"), "paths": "checkpoint_"}
    keep = tune.CheckpointConfig(num_to_keep=1)
    result = sweep(three_epochs, space, storage_path=mount(), checkpoint_config=keep)[0]
    assert "Could not remove" in capsys.readouterr().err and len(checkpoint_names(result)) == 3


DRIVER = """
    import os, sys, time
    from stretto import tune
    from support import epochs_left, report_with_state, touch
    HERE = os.getcwd()
    def work(config):
        for epoch in epochs_left(10**6):
            report_with_state({"epoch": epoch}, epoch)
            touch(f"{HERE}/going")
            if os.path.exists(f"{HERE}/enough"):
                return
            time.sleep(0.05)
    tune.run(work, name="run", storage_path=sys.argv[1], resume="AUTO")
"""


def test_where_locks_are_local_another_node_sees_and_stops_a_live_run(
    scripts, sweep, mount, command, tmp_path
):
    driver = scripts.start(DRIVER, mount("first"))
    other = mount("second")
    wait_for_file(tmp_path / "going")
    assert json.loads(command("status", other / "run", "--json"))["state"] == "running"
    with pytest.raises(ExperimentInUseError, match=f"process {driver.pid}"):
        sweep(three_epochs, storage_path=other)
    assert "Stopped." in command("stop", other / "run")
    assert driver.wait(PATIENCE_S) == 0


def test_a_driver_that_wakes_after_another_has_taken_over_stops(scripts, mount, tmp_path):
    older = scripts.start(DRIVER, mount("first"))
    wait_for_file(tmp_path / "going")
    older.send_signal(signal.SIGSTOP)
    newer = scripts.start(DRIVER, mount("second"))
    wait_for_file(tmp_path / "disk/run/.stretto/run0001-0002.log")
    older.send_signal(signal.SIGCONT)
    assert older.wait(PATIENCE_S) == 1 and "Another driver has taken" in older.log.read_text()
    (tmp_path / "enough").touch()
    assert newer.wait(PATIENCE_S) == 0
    epochs = list(tune.ResultGrid.from_path("disk/run")[0].metrics_dataframe["epoch"])
    assert epochs == list(range(1, len(epochs) + 1))


@pytest.mark.parametrize("full", ["elsewhere", "unnamed", "storage"])
def test_only_the_runs_own_full_disk_stops_the_run(sweep, full):
    def work(config):
        if full == "elsewhere":
            raise OSError(errno.ENOSPC, "No space left on device", "/dev/shm/batch")
        folder = tune.get_context().get_trial_dir()
        Path("/dev/full" if full == "unnamed" else f"{folder}/weights").write_text("weights")
        if full == "storage":
            raise OSError(errno.EDQUOT, "Disk quota exceeded", f"{folder}/weights")

    if full == "storage":
        with pytest.raises(StorageError, match="A trial could not write"):
            sweep(work)
    else:
        assert sweep(work, num_samples=2).num_errors == 2
