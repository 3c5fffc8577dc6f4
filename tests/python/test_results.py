"""Results, checkpoints, and the files on disk."""

import csv
import json
import math
import os
import pickle
import re
import shutil
import tempfile
from pathlib import Path

import pytest

from stretto import tune
from support import (
    checkpoint_names,
    codes,
    report_with_state,
    rows_on_disk,
    state_in,
    wait_for_file,
)


def curves(*values):
    def follow(config):
        for value in values[config["curve"]]:
            report_with_state({"acc": value}, value)

    return follow, {"curve": tune.grid_search(range(len(values)))}


def test_the_best_trial_by_scope_and_the_best_report(sweep):
    results = sweep(*curves([0.9, 0.5], [0.6, 0.7], [0.8, 0.69]), metric="acc", mode="max")
    chosen = {s: results.get_best_result(scope=s).config["curve"] for s in ("last", "all", "avg")}
    assert chosen == {"last": 1, "all": 0, "avg": 2}
    first = results.get_best_result(scope="all")
    assert (first.metrics["acc"], state_in(first.checkpoint)) == (0.5, 0.5)
    assert state_in(first.get_best_checkpoint("acc", "max")) == 0.9
    peak = results.get_best_report()
    assert (peak.metrics["acc"], state_in(peak.checkpoint), peak.path) == (0.9, 0.9, first.path)
    assert results.get_best_result("acc", "min") == first


def test_ties_go_to_the_earlier_trial_and_infinities_are_skipped(sweep):
    results = sweep(*curves([math.inf], [1.5], [1.5], [math.nan]), metric="acc", mode="max")
    assert results.get_best_result().config == {"curve": 1}
    assert results.get_best_result(filter_nan_and_inf=False).config == {"curve": 0}
    with pytest.raises(RuntimeError, match="Did you mean 'acc'"):
        results.get_best_result("accu")
    with pytest.raises(ValueError, match="scope must be"):
        results.get_best_result(scope="best")


def test_dataframes(sweep):
    results = sweep(*curves([0.9, 0.5], [0.6, 0.7]))
    last, best = results.get_dataframe(), results.get_dataframe("acc", "max")
    assert list(last["acc"]) == [0.5, 0.7] and list(best["acc"]) == [0.9, 0.7]
    assert list(last["config/curve"]) == [0, 1] and list(last["logdir"]) == list(last["trial_id"])
    assert list(results[-1].metrics_dataframe["acc"]) == [0.6, 0.7]


def test_a_key_that_comes_late_gets_its_column(sweep):
    def alternate(config):
        tune.report({"train": 1, "note": 'a "b",\nc'})
        tune.report({"val": {"loss": 2}})

    result = sweep(alternate, {"x": 1})[0]
    with open(Path(result.path, "progress.csv"), newline="") as file:
        rows = list(csv.DictReader(file))
    assert [(row["train"], row["val/loss"]) for row in rows] == [("1", ""), ("", "2")]
    assert rows[0]["note"] == 'a "b",\nc' and not any("config" in name for name in rows[0])
    assert {"train", "val/loss"} <= set(result.metrics_dataframe.columns)


def test_the_files_of_a_trial(sweep):
    def speak(config):
        print("to out")
        os.write(2, b"to err\n")
        tune.report({"loss": math.nan})

    space = {"lr": tune.choice([0.123456]), "kind": tune.choice(["a/b"]), "act": int}
    folder = Path(sweep(speak, space)[0].path)
    name = r"speak_[0-9a-f]{5}_00000_0_kind=a_b,lr=0\.1235_\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d"
    assert re.fullmatch(name, folder.name)
    assert list(json.loads((folder / "params.json").read_text())) == ["act", "kind", "lr"]
    assert pickle.loads((folder / "params.pkl").read_bytes())["act"] is int
    assert '"loss": NaN' in (folder / "result.json").read_text()
    assert [(folder / n).read_text() for n in ("stdout", "stderr")] == ["to out\n", "to err\n"]
    logged = Path(sweep(speak, log_to_file="logs/all")[0].path, "logs/all")
    assert sorted(logged.read_text().splitlines()) == ["to err", "to out"]


@pytest.mark.servers
def test_tensorboard_events_decode_with_the_real_schema(sweep):
    from tensorboardX.proto.event_pb2 import Event
    from tensorboardX.record_writer import masked_crc32c

    (path,) = Path(sweep(*curves([0.25, 0.5]))[0].path).glob("events.out.tfevents.*")
    data, scalars = path.read_bytes(), []
    while data:
        size = int.from_bytes(data[:8], "little")
        record, checksum, data = (
            data[12 : 12 + size],
            data[12 + size : 16 + size],
            data[16 + size :],
        )
        assert masked_crc32c(record) == int.from_bytes(checksum, "little")
        event = Event.FromString(record)
        scalars += [(event.step, v.simple_value) for v in event.summary.value if "acc" in v.tag]
    assert scalars == [(1, 0.25), (2, 0.5)]


def test_names_from_the_users_creators_never_collide(sweep):
    results = sweep(
        lambda config: {"name": tune.get_context().get_trial_name(), "x": config["x"]},
        {"x": tune.grid_search([1, 2])},
        trial_name_creator=lambda trial: f"x{trial.config['x']}",
        trial_dirname_creator=lambda trial: "same",
    )
    assert [result.metrics["name"] for result in results] == ["x1", "x2"]
    assert os.path.basename(results[0].path) == "same"
    assert [[row["x"] for row in rows_on_disk(result)] for result in results] == [[1], [2]]


def test_a_checkpoint_is_copied_and_counted_apart_from_iterations(sweep, tmp_path):
    def save(config):
        assert tune.get_checkpoint() is None
        for step in range(4):
            with tempfile.TemporaryDirectory() as folder:
                Path(folder, "weights").write_text(str(step))
                checkpoint = tune.Checkpoint.from_directory(folder)
                checkpoint.set_metadata({"step": step})
                tune.report({"step": step}, checkpoint=checkpoint if step % 2 else None)

    result = sweep(save)[0]
    names = [None, "checkpoint_000000", None, "checkpoint_000001"]
    assert [row["checkpoint_dir_name"] for row in rows_on_disk(result)] == names
    result.checkpoint.update_metadata({"seen": True})
    assert result.checkpoint.get_metadata() == {"step": 3, "seen": True}
    assert Path(result.checkpoint.to_directory(tmp_path / "copy"), "weights").read_text() == "3"


def test_a_checkpoint_of_the_trials_own_folder_leaves_the_earlier_ones_out(sweep):
    def save(config):
        Path("checkpoint_best.pt").touch()
        for _ in range(3):
            tune.report({"a": 1}, checkpoint=tune.Checkpoint.from_directory("."))

    result = sweep(save, sync_config=tune.SyncConfig(sync_artifacts=True))[0]
    assert checkpoint_names(result.checkpoint) == ["checkpoint_best.pt"]


def test_a_trials_folder_may_be_deleted_while_it_runs(sweep):
    def clear(config):
        tune.report({"a": 1})
        folder = tune.get_context().get_trial_dir()
        wait_for_file(Path(folder, "progress.csv"))
        os.rename(folder, f"{folder}.away")
        tune.report({"a": 2})

    assert list(sweep(clear)[0].metrics_dataframe["a"]) == [1, 2]


def test_num_to_keep_leaves_the_best_and_the_newest(sweep):
    keep = tune.CheckpointConfig(2, checkpoint_score_attribute="acc")
    result = sweep(*curves([0.9, math.nan, 0.2, 0.8, 0.1]), checkpoint_config=keep)[0]
    assert [state_in(checkpoint) for checkpoint, _ in result.best_checkpoints] == [0.8, 0.9]
    assert checkpoint_names(result) == [f"checkpoint_00000{n}" for n in (0, 3, 4)]
    newest = sweep(*curves([0.9, 0.2]), checkpoint_config=tune.CheckpointConfig(1))[0]
    assert checkpoint_names(newest) == ["checkpoint_000001"]


def test_a_run_wide_limit_leaves_the_best_three_and_no_temporary_copies(sweep, tmp_path):
    trainable, space = curves(*([(n * 7 % 50) / 100, 0.001] for n in range(50)))
    keep = tune.CheckpointConfig(num_to_keep_in_run=3)
    sweep(trainable, space, metric="acc", mode="max", checkpoint_config=keep, cpus=4)
    folders = [path for path in (tmp_path / "run").glob("follow_*/*") if path.is_dir()]
    assert sorted(state_in(tune.Checkpoint(path)) for path in folders) == [0.47, 0.48, 0.49]


def test_a_moved_folder_and_a_pickled_result_read_the_same(sweep, tmp_path):
    results = sweep(*curves([0.9, 0.5], [0.6, 0.7]), metric="acc", mode="max")
    copy = pickle.loads(pickle.dumps(results))
    assert list(copy[0].metrics_dataframe["acc"]) == [0.9, 0.5]
    best = pickle.dumps(results.get_best_result())
    shutil.move(results.experiment_path, tmp_path / "moved")
    moved = tune.ResultGrid.from_path(tmp_path / "moved").get_best_result()
    assert moved.metrics == pickle.loads(best).metrics and state_in(moved.checkpoint) == 0.7
    assert tune.Result.from_path(moved.path).config == {"curve": 1}


def test_a_second_run_of_one_name_keeps_the_first(sweep):
    first = sweep(*curves([0.1]))[0]
    second = sweep(*curves([0.2]))
    assert [result.metrics["acc"] for result in second] == [0.2]
    assert tune.Result.from_path(first.path).metrics["acc"] == 0.1


def test_tune_run_and_its_analysis(tmp_path):
    trainable, space = curves([0.9, 0.5], [0.6, 0.7, 0.65])
    analysis = tune.run(
        trainable,
        config=space,
        metric="acc",
        mode="max",
        keep_checkpoints_num=1,
        checkpoint_score_attr="acc",
    )
    assert Path(analysis.experiment_path).parent == tmp_path / "ray_results"
    for read in (analysis, tune.ExperimentAnalysis(analysis.experiment_path)):
        best = read.best_trial
        assert (read.best_config, read.best_result["acc"]) == ({"curve": 1}, 0.65)
        assert (best.status, state_in(best.checkpoint)) == ("TERMINATED", 0.65)
        assert state_in(read.best_checkpoint) == 0.7
        assert read.get_best_config("acc", "max", "all") == {"curve": 0}
        assert read.get_best_trial("absent", "max") is None
        assert read.results_df.loc[best.trial_id, "acc"] == 0.65
        assert list(read.dataframe("acc", "max")["acc"]) == [0.9, 0.7]
        assert len(read.trial_dataframes[best.trial_id]) == 3 and not codes(read)


def test_tune_run_raises_for_a_failed_trial_unless_told_not_to():
    with pytest.raises(tune.TuneError, match="1 of 1 trials failed.*ZeroDivisionError"):
        tune.run(lambda config: 1 / 0)
    assert tune.run(lambda config: 1 / 0, raise_on_failed_trial=False).trials[0].status == "ERROR"


def test_callbacks_see_each_event_in_order(sweep):
    seen = []

    class Watch(tune.Callback):
        def on_trial_result(self, iteration, trials, trial, result, **info):
            assert trial in trials and trial.config == result["config"]
            seen.append(result["step"])

        def on_checkpoint(self, checkpoint, **info):
            seen.append(state_in(checkpoint))

        def on_experiment_end(self, trials, **info):
            seen.append([trial.status for trial in trials])

    class Log(tune.logger.LoggerCallback):
        def log_trial_start(self, trial):
            # The trial runs meanwhile, and may have begun a checkpoint in a hidden folder.
            seen.append(min(name for name in os.listdir(trial.path) if name[0] != "."))

        def log_trial_end(self, trial, failed):
            seen.append(f"failed={failed}")

    def train(config):
        report_with_state({"step": 1}, "saved")
        assert config["ok"]

    sweep(train, {"ok": tune.grid_search([True, False])}, callbacks=[Watch(), Log()], cpus=1)
    trial = ["params.json", 1, "saved"]
    assert seen == [*trial, "failed=False", *trial, "failed=True", ["TERMINATED", "ERROR"]]
