"""What a run in a store sends there, and what it keeps in its working copy."""

import collections
import os
import posixpath

import pyarrow.fs
import pytest

from stretto import tune
from stretto._shared.storage.store import Store
from support import report_with_state, rows_on_disk, state_in, wait_until


@pytest.fixture
def store(tmp_path, monkeypatch):
    """The options that keep a run in tmp_path/"store", with a round whenever one can start."""
    (tmp_path / "store").mkdir()
    monkeypatch.setenv("STRETTO_CACHE", str(tmp_path / "cache"))
    filesystem = pyarrow.fs.SubTreeFileSystem(str(tmp_path / "store"), pyarrow.fs.LocalFileSystem())
    often = tune.SyncConfig(sync_period=0.001)
    return {"storage_path": "all", "storage_filesystem": filesystem, "sync_config": often}


@pytest.mark.slow
def test_traffic_is_in_proportion_to_what_is_stored(sweep, store, tmp_path, monkeypatch):
    sent, upload = collections.Counter(), Store.upload
    kept = tmp_path / "store/all/run"

    def counted(self, name, size):
        sent[posixpath.splitext(name)[1]] += size
        upload(self, name, size)

    def size_of(pattern):
        return sum(path.stat().st_size for path in kept.glob(pattern))

    def work(config):
        for step in range(1, 41):
            tune.report({"text": "x" * 100_000})
            wait_until(lambda step=step: size_of(".stretto/*.log") > step * 100_000)

    monkeypatch.setattr(Store, "upload", counted)
    sweep(work, **store)
    # Sent whole in each of the 40 rounds, either would take 20 times its size.
    assert sent[".log"] < 3 * size_of(".stretto/*.log")
    assert sent[".json"] < 7 * size_of("*/result.json")
    (result,) = tune.ResultGrid.from_path(kept)
    assert len(result.metrics_dataframe) == len(rows_on_disk(result)) == 40

    monkeypatch.setenv("STRETTO_CACHE", str(tmp_path / "other"))
    again = tune.Tuner.restore(
        "all/run", work, storage_filesystem=store["storage_filesystem"], num_samples=2
    ).fit()
    assert [len(result.metrics_dataframe) for result in again] == [40, 40]


def test_an_ended_trials_checkpoints_leave_the_working_copy(sweep, store, tmp_path):
    def work(config):
        if config["n"] == 0:
            report_with_state({}, "first")
        else:
            folders = lambda: [it for _, names, _ in os.walk(tmp_path / "cache") for it in names]  # noqa: E731
            wait_until(lambda: "checkpoint_000000" not in folders())

    results = sweep(work, {"n": tune.grid_search([0, 1])}, cpus=1, **store)
    assert results.num_errors == 0 and state_in(results[0].checkpoint) == "first"


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("s3:/bucket/runs", "begins with s3:/, which is no URI. Write s3://"),
        ("dbfs:/Volumes/main/runs", "is on Databricks, but this machine has no /Volumes"),
        ("dbfs:/runs", "is on Databricks, but this machine has no /dbfs"),
    ],
)
def test_a_mangled_uri_does_not_become_a_local_folder(sweep, command, path, message):
    with pytest.raises(ValueError, match=message):
        sweep(lambda config: 1, storage_path=path)
    assert message in command("run", "--storage", path, "--", "true", status=2)
    assert not os.path.exists(path)


def test_a_file_uri_with_one_slash_is_that_folder(sweep, tmp_path):
    results = sweep(lambda config: 1, storage_path=f"file:{tmp_path}/kept")
    assert results.experiment_path == f"{tmp_path}/kept/run"
