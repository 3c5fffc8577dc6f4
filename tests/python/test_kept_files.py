"""What the user wrote is kept, and what is gone is noticed."""

import json
import os
import shutil
from pathlib import Path

import pytest

import stretto
from stretto import train, tune
from stretto.exceptions import StorageError
from stretto.train.data_parallel_trainer import DataParallelTrainer
from support import (
    codes,
    epochs_left,
    first_time,
    note,
    notes,
    report_with_state,
    state_in,
    wait_until,
)


def trainer(loop, workers=1, config=None, **run):
    if not stretto.is_initialized():
        stretto.init(num_cpus=3, num_gpus=0)
    return DataParallelTrainer(
        loop,
        train_loop_config=config,
        scaling_config=train.ScalingConfig(num_workers=workers),
        run_config=train.RunConfig(**{"name": "run", "storage_path": ".", **run}),
    )


def save_files(config):
    os.makedirs("lightning_logs/version_0")
    for name in ("model.pt", "lightning_logs/version_0/metrics.csv", "result.json"):
        Path(name).write_text("mine")
    tune.report({"loss": 1})
    assert not config.get("fails")


@pytest.mark.parametrize("reuse", [False, True])
def test_files_in_the_working_folder_end_up_with_the_results(sweep, reuse):
    results = sweep(
        save_files, {"fails": tune.grid_search([False, True, False])}, reuse_actors=reuse
    )
    for result in [*results, trainer(save_files, name="trainer").fit()]:
        for name in ("model.pt", "lightning_logs/version_0/metrics.csv", "working_result.json"):
            assert Path(result.path, name).read_text() == "mine"
        assert json.loads(Path(result.path, "result.json").read_text())["loss"] == 1
        assert not Path(result.path, "working").exists()


def test_discarding_them_is_an_option(sweep, tmp_path):
    assert sweep(save_files, sync_config=tune.SyncConfig(sync_artifacts=False)).errors == []
    assert list(tmp_path.rglob("model.pt")) == []


def test_a_trial_finds_its_files_again_after_a_retry(sweep):
    def trial(config):
        note("train.log", "started")
        assert len(notes("train.log")) == 2

    result = sweep(trial, failure_config=tune.FailureConfig(1))[0]
    assert result.error is None and len(notes(Path(result.path, "train.log"))) == 2


def test_a_trial_that_is_run_again_after_its_end_replaces_no_file(sweep, tmp_path):
    def trial(config):
        is_first = first_time(tmp_path / "first")
        Path("model.pt").write_text("first" if is_first else "second")
        assert not is_first

    sweep(trial)
    folder = Path(tune.Tuner.restore("run", trial, restart_errored=True).fit()[0].path)
    assert [(folder / it).read_text() for it in ("earlier_1/model.pt", "model.pt")] == [
        "first",
        "second",
    ]


def test_large_files_are_named_with_the_option_that_discards_them(sweep):
    def trial(config):
        with open("model.pt", "wb") as file:
            file.truncate(200 << 20)

    (finding,) = sweep(trial).diagnoses
    assert finding.code == "large-files" and "sync_artifacts=False" in finding.fix


@pytest.mark.parametrize("kept", [None, False])
def test_the_ranks_of_a_node_share_their_working_folder(kept):
    def loop():
        if train.get_context().get_world_rank() == 0:
            Path("data").write_text("rows")
        train.collective.barrier()
        train.report({"read": Path("data").read_text()})

    result = trainer(loop, 3, sync_config=tune.SyncConfig(sync_artifacts=kept)).fit()
    assert result.metrics["read"] == "rows"
    assert Path(result.path, "data").exists() == (kept is None)


def test_each_nodes_working_files_are_kept(nodes):
    nodes(3)

    def loop():
        rank = train.get_context().get_world_rank()
        for name, contents in (("same", "same"), ("log", "ab"[rank == 2]), (f"own{rank}", "own")):
            Path(name).write_text(contents)

    folder = Path(trainer(loop, 3).fit().path)
    names = ("same", "log", "rank_2/log", "own1", "own2")
    assert [(folder / name).read_text() for name in names] == ["same", "a", "b", "own", "own"]
    assert list(folder.glob("working*")) == [] and not (folder / "rank_1").exists()


def test_a_folder_that_all_ranks_report_is_saved_as_the_last_one_left_it(tmp_path):
    def loop():
        os.makedirs("saved", exist_ok=True)
        if train.get_context().get_world_rank() == 0:
            wait_until(lambda: os.path.exists("saved/shard1"))
        else:
            with open("saved/shard1", "w") as shard:
                wait_until(lambda: list(tmp_path.glob("run/.*/0/shard1")))
                shard.write("whole")
        train.report({}, train.Checkpoint("saved"))

    saved = Path(trainer(loop, 2).fit().checkpoint.path)
    assert [(it.name, it.read_text()) for it in saved.iterdir()] == [("shard1", "whole")]


def test_a_reported_folder_does_not_outlive_a_limit_on_checkpoints_unless_it_has_changed(sweep):
    def trial(config):
        for name in ("first", "changed", "last"):
            os.mkdir(name)
            note(f"{name}/model", name)
            tune.report({}, tune.Checkpoint(name))
        note("changed/model", "more")

    folder = Path(sweep(trial, checkpoint_config=tune.CheckpointConfig(num_to_keep=1))[0].path)
    kept = sorted(it.parent.name for it in folder.rglob("model"))
    assert kept == ["changed", "checkpoint_000002"]


def test_ranks_differing_files_of_one_name_are_all_kept(tmp_path):
    def loop():
        rank = train.get_context().get_world_rank()
        folder = tmp_path / f"saved{rank}"
        (folder / "inner").mkdir(parents=True)
        (folder / "same").write_text("same")
        (folder / "inner/shard").write_text("ab"[rank == 2])
        train.report({}, train.Checkpoint(folder))

    saved = Path(trainer(loop, 3).fit().checkpoint.path)
    files = {str(it.relative_to(saved)): it.read_text() for it in saved.rglob("*") if it.is_file()}
    assert files == {"same": "same", "inner/shard": "a", "rank_2/inner/shard": "b"}


def test_each_run_under_one_name_opens_and_restores_from_its_own_path(sweep, command, capsys):
    def trial(config):
        return {"loss": 1}

    first = sweep(trial, num_samples=3)
    second = sweep(trial)
    assert first.experiment_path in capsys.readouterr().out and os.path.isdir(first.experiment_path)
    assert len(tune.ResultGrid.from_path(first.experiment_path)) == 3
    assert len(tune.Tuner.restore(first.experiment_path, trial, num_samples=4).fit()) == 4
    assert json.loads(command("status", first.experiment_path, "--json"))["planned_trials"] == 4
    assert len(tune.ResultGrid.from_path(second.experiment_path)) == 1
    assert len(tune.ResultGrid.from_path("run")) == 1
    with pytest.raises(ValueError, match="no run number 7"):
        tune.ResultGrid.from_path("run/.stretto/run7")


def test_unnamed_runs_of_one_second_get_a_folder_each(sweep):
    assert len({sweep(lambda config: 1, name=None).experiment_path for _ in range(3)}) == 3


def counts_to(config):
    epochs = epochs_left(config["epochs"]) if config["loads"] else range(1, config["epochs"] + 1)
    for epoch in epochs:
        report_with_state({"epoch": epoch, "lr": config["lr"]}, epoch)


def fit(lr, epochs, *, loads, **run):
    return trainer(counts_to, config={"lr": lr, "epochs": epochs, "loads": loads}, **run).fit()


def history(result):
    frame = train.Result.from_path(result.path).metrics_dataframe
    assert list(frame["lr"]) == list(frame["config/train_loop_config/lr"])
    stored = json.loads(Path(result.path, "params.json").read_text())
    assert stored == result.config and stored["train_loop_config"]["lr"] == result.metrics["lr"]
    return list(zip(frame["epoch"], frame["lr"], strict=True))


@pytest.mark.parametrize("first_loads", [False, True])
def test_a_trainer_whose_loop_loads_no_checkpoint_makes_a_new_run(first_loads):
    keep = train.CheckpointConfig(num_to_keep=1)
    first = fit(1, 2, loads=first_loads, checkpoint_config=keep)
    second = fit(2, 1, loads=False, checkpoint_config=keep)
    assert (history(first), history(second)) == ([(1, 1), (2, 1)], [(1, 2)])
    assert (state_in(first.checkpoint), state_in(second.checkpoint)) == (2, 1)
    assert train.Result.from_path(first.path).outcome == "completed"


def test_a_trainer_goes_on_from_its_checkpoint_and_each_result_keeps_its_config():
    fit(1, 2, loads=True)
    unchanged = fit(2, 2, loads=True)
    assert history(unchanged) == [(1, 1), (2, 1)] and codes(unchanged) == ["nothing-trained"]
    assert history(fit(3, 3, loads=True)) == [(1, 1), (2, 1), (3, 3)]


def test_a_loop_that_has_learnt_to_load_goes_on_from_the_earlier_runs_checkpoint():
    first = fit(1, 2, loads=False)
    assert history(fit(2, 3, loads=True)) == [(3, 2)] and history(first) == [(1, 1), (2, 1)]


@pytest.mark.parametrize("with_checkpoints", [False, True])
@pytest.mark.parametrize("deleted", [False, True])
def test_a_folder_that_is_moved_or_deleted_stops_the_run(
    sweep, tmp_path, deleted, with_checkpoints
):
    def trial(config):
        for epoch in epochs_left(3):
            if epoch == 3 and first_time(tmp_path / "once"):
                os.chdir(tmp_path)
                os.rename("run", "moved")
                if deleted:
                    shutil.rmtree("moved")
            report_with_state({}, epoch) if with_checkpoints else tune.report({})

    with pytest.raises(StorageError, match="was deleted" if deleted else "was moved.*moved, from"):
        sweep(trial)
    if not deleted:
        result = tune.Tuner.restore("moved", trial).fit()[0]
        assert result.metrics["training_iteration"] == 3
        assert state_in(result.checkpoint) == (3 if with_checkpoints else None)


@pytest.mark.parametrize("lost", [1, 3])
def test_a_missing_checkpoint_falls_back_to_the_one_before(sweep, tmp_path, lost):
    def trial(config):
        for epoch in epochs_left(5):
            assert epoch != 4 or not first_time(tmp_path / "once")
            report_with_state({"epoch": epoch}, epoch)

    for checkpoint, _ in sweep(trial)[0].best_checkpoints[-lost:]:
        shutil.rmtree(checkpoint.path)
    assert state_in(tune.ResultGrid.from_path("run")[0].checkpoint, 0) == 3 - lost
    results = tune.Tuner.restore("run", trial, resume_errored=True).fit()
    assert list(results[0].metrics_dataframe["epoch"]) == [1, 2, 3, 4, 5]
    assert results[0].metrics["iterations_since_restore"] == 2 + lost
    assert codes(results) == ["checkpoint-missing"]


def test_a_folders_name_fits_an_encrypted_home_and_shows_small_values(sweep):
    space = {"lr": tune.grid_search([2e-5]), **{f"ł{n}" * 9: tune.choice([1]) for n in range(20)}}
    name = os.path.basename(sweep(lambda config: 1, space)[0].path)
    assert "lr=2e-05" in name and len(name.encode()) <= 143


def test_progress_csv_is_whole_although_every_report_brings_new_names(sweep):
    import pandas

    def trial(config):
        for step in epochs_left(60):
            report_with_state({f"acc_{step}_{group}": step for group in range(20)}, step)

    frame = pandas.read_csv(Path(sweep(trial)[0].path, "progress.csv"))
    assert [frame[f"acc_{step}_19"][step - 1] for step in range(1, 61)] == list(range(1, 61))


@pytest.mark.parametrize("ending", ["returns", "raises", "crashes"])
def test_files_are_kept_from_a_trial_that_follows_empty_ones_in_its_worker(sweep, tmp_path, ending):
    def trial(config):
        if config["n"] % 10 == 9:
            Path("model.pt").write_text(str(config["n"]))
            assert ending != "raises"
            if ending == "crashes":
                os.abort()

    results = sweep(trial, {"n": tune.grid_search(range(25))}, reuse_actors=True, cpus=1)
    kept = {it.parent: it.read_text() for it in tmp_path.rglob("model.pt")}
    assert kept == {Path(results[n].path): str(n) for n in (9, 19)}
    assert list(tmp_path.rglob("working*")) == []
