"""Disks that refuse, and journals that are damaged or old."""

import math
import shutil
import subprocess
from pathlib import Path

import pytest

import stored_run
import stretto
from stretto import tune
from stretto.exceptions import JournalError
from support import epochs_left, report_with_state, rows_on_disk, state_in

OWN_MOUNTS = ["unshare", "--map-root-user", "--mount"]


@pytest.fixture
def own_mounts(tmp_path):
    (tmp_path / "disk").mkdir()
    if subprocess.run([*OWN_MOUNTS, "mount", "-t", "tmpfs", "x", "disk"], check=False).returncode:
        pytest.skip("needs the right to mount a file system in a namespace")
    return OWN_MOUNTS


@pytest.mark.parametrize("grows", ["checkpoints", "journal"])
def test_a_full_disk_gives_a_clear_error_and_a_run_that_can_be_restored(scripts, own_mounts, grows):
    script = """
        import os, sys
        from stretto import tune
        from stretto.exceptions import StorageError
        from support import *
        os.system("mount -t tmpfs -o size=1m small disk")
        LOG = os.path.abspath("returned")

        def train(config):
            for epoch in epochs_left(40):
                os.makedirs("state", exist_ok=True)
                with open("state/weights", "w") as file:
                    file.write("x" * 50_000 * (sys.argv[1] == "checkpoints"))
                padding = "x" * 30_000 * (sys.argv[1] == "journal")
                report_with_state({"epoch": epoch, "padding": padding}, epoch)
                note(LOG, epoch)

        try:
            tune.run(train, name="run", storage_path="disk")
        except StorageError as error:
            print("refused:", error)
        assert 0 < len(notes(LOG)) <= tune.ResultGrid.from_path("disk/run")[0].metrics["epoch"] < 40
        os.system("mount -o remount,size=64m disk")
        result = tune.Tuner.restore("disk/run", train).fit()[0]
        assert [row["epoch"] for row in rows_on_disk(result)] == list(range(1, 41))
        assert len(set(notes(LOG))) == len(notes(LOG)) and len(checkpoint_names(result)) == 40
    """
    refusal = scripts.run(script, grows, prefix=own_mounts).partition("refused:")[2].split("\n")[0]
    assert "No space left on device" in refusal and "Tuner.restore" in refusal


def test_a_read_only_folder_is_refused_and_can_be_read(scripts, own_mounts):
    script = """
        import os
        from stretto import tune
        from stretto.exceptions import StorageError
        os.system("mount -t tmpfs small disk")
        train = lambda config: {"a": 1}
        tune.run(train, name="run", storage_path="disk")
        os.system("mount -o remount,ro disk")
        assert tune.ResultGrid.from_path("disk/run")[0].metrics["a"] == 1
        for options in ({"name": "new"}, {"name": "run", "resume": True}):
            try:
                tune.run(train, storage_path="disk", **options)
            except StorageError as error:
                print(error)
    """
    assert scripts.run(script, prefix=own_mounts).count("Read-only file system") == 2


def train(config):
    for epoch in epochs_left(4):
        report_with_state({"score": config["x"] * epoch}, epoch)


@pytest.fixture
def journal(sweep, tmp_path):
    sweep(train, {"x": tune.grid_search([1, 2])}, cpus=1)
    (segment,) = (tmp_path / "run" / ".stretto").glob("*.log")
    return segment


def contents(folder):
    return {
        path: path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file() and path.name != "lock"
    }


def test_a_half_written_last_record_does_not_block_a_restore(journal, tmp_path, capsys):
    data = journal.read_bytes()
    journal.write_bytes(data[: data.rindex(b"score")])
    results = tune.Tuner.restore(tmp_path / "run", train).fit()
    assert "not fully written" in capsys.readouterr().out
    assert [row["score"] for row in rows_on_disk(results[1])] == [2, 4, 6, 8]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data.replace(b"score", b"scOre", 1), "damaged at byte"),
        (lambda data: data[:8] + b"\x63" + data[9:], "newer|damaged"),
        (lambda data: b"", "journal"),
    ],
)
def test_a_damaged_journal_is_reported_and_left_alone(journal, tmp_path, damage, message):
    journal.write_bytes(damage(journal.read_bytes()))
    before = contents(tmp_path / "run")
    with pytest.raises(JournalError, match=message):
        tune.Tuner.restore(tmp_path / "run", train).fit()
    with pytest.raises(JournalError, match=message):
        tune.ResultGrid.from_path(tmp_path / "run")
    assert contents(tmp_path / "run") == before


@pytest.fixture(params=sorted(Path(__file__).parent.glob("stored/format*")), ids=lambda p: p.name)
def stored(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "moved")


def test_a_sweep_that_a_release_stored_opens_whole(stored):
    results = tune.ResultGrid.from_path(stored / "sweep")
    assert [result.status for result in results] == ["PAUSED", "PAUSED", "ERROR", "RUNNING"]
    assert repr(results[2].error) == "ValueError('too wide')"
    best = results.get_best_result()
    assert best.config["model"] == {"shape": (2, 3), "kinds": frozenset("a"), "act": None}
    assert list(best.metrics_dataframe["score"]) == [4, 8] and state_in(best.checkpoint) == 2
    assert best.metrics["more"]["text"] == "é\n" and math.isnan(best.metrics["more"]["nan"])


def test_a_sweep_that_a_release_stored_is_carried_on_with_its_settings(stored):
    stretto.init(num_cpus=1)
    results = tune.Tuner.restore(stored / "sweep", stored_run.sweep_trial).fit()
    assert [result.metrics.get("score") for result in results] == [4, 1, None, 16, 20]
    assert [row["score"] for row in rows_on_disk(results[3])] == [4, 8, 12, 16]
    assert len(results[3].best_checkpoints) == 1
    assert results[4].config["model"] == results[0].config["model"]


def test_a_population_that_a_release_stored_keeps_its_clones(stored):
    clone = tune.ResultGrid.from_path(stored / "population")[0]
    assert clone.metrics_dataframe[["config/x", "score"]].values.tolist() == [[1, 1], [20, 30]]
    assert state_in(clone.checkpoint) == 30


def test_a_searcher_that_a_release_stored_goes_on(stored):
    results = tune.Tuner.restore(stored / "searcher", stored_run.counted_trial, num_samples=3).fit()
    assert [result.metrics["score"] for result in results] == [1, 2, 3]


def test_training_that_a_release_stored_opens_and_goes_on(stored):
    assert tune.ResultGrid.from_path(stored / "nested")[0].metrics["epoch"] == 1
    stretto.init(num_cpus=1)
    result = stored_run.trainer(stored, 3, 1).fit()
    frame = result.metrics_dataframe
    assert list(frame["epoch"]) == list(frame["config/train_loop_config/epochs"]) == [1, 2, 3]
    assert list(frame["world_size"]) == [2, 2, 1] and len(result.rank_times) == 2
