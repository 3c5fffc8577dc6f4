"""Gangs, with a trainer that needs no torch."""

import os
import signal
import sys
import threading
from pathlib import Path

import cloudpickle
import pytest

import stretto
from stretto import train, tune
from stretto.exceptions import ResourceError
from stretto.train.data_parallel_trainer import DataParallelTrainer
from stretto.tune import schedulers
from stretto.tune.integration.ray_train import TuneReportCallback
from support import (
    checkpoint_names,
    codes,
    epochs_left,
    first_time,
    is_alive,
    note,
    notes,
    report_with_state,
    state_in,
    touch,
    wait_for_file,
    wait_until,
)

# Or each worker would import this file, and pytest with it.
cloudpickle.register_pickle_by_value(sys.modules[__name__])


@pytest.fixture(autouse=True)
def machine():
    stretto.init(num_cpus=4, num_gpus=4)


def rank():
    return train.get_context().get_world_rank()


def trainer(loop, workers=2, *, name="run", use_gpu=False, config=None, **run):
    return DataParallelTrainer(
        loop,
        train_loop_config=config,
        scaling_config=train.ScalingConfig(num_workers=workers, use_gpu=use_gpu),
        run_config=train.RunConfig(name=name, storage_path=os.environ["HOME"], **run),
    )


def test_ranks_get_torchruns_variables_and_see_their_own_gpus(tmp_path):
    def loop():
        names = [
            "RANK",
            "LOCAL_RANK",
            "WORLD_SIZE",
            "LOCAL_WORLD_SIZE",
            "NODE_RANK",
            "CUDA_VISIBLE_DEVICES",
        ]
        note(
            tmp_path / "seen",
            *(os.environ[name] for name in names),
            "TORCHELASTIC_RUN_ID" in os.environ,
        )

    assert trainer(loop, 3, use_gpu=True).fit().metrics == {}
    assert sorted(notes(tmp_path / "seen")) == [(n, n, "3", "3", "0", n, "True") for n in "012"]


def test_a_report_has_rank_zeros_metrics_and_every_ranks_files(tmp_path):
    def loop(config):
        saved = f"saved{rank()}"
        os.makedirs(f"{saved}/shards")
        for name in (f"{saved}/shards/{rank()}", f"{saved}/common"):
            note(name, rank())
        train.report({"from": rank()}, train.Checkpoint(saved), checkpoint_dir_name="named")
        train.report({"from": rank()}, train.Checkpoint(saved) if rank() == 1 else None)
        train.report({"from": rank(), "lr": config["lr"]})

    result = trainer(loop, 3, config={"lr": 0.5}).fit()
    assert (result.metrics["from"], result.metrics["lr"], result.metrics["training_iteration"]) == (
        0,
        0.5,
        3,
    )
    assert result.path == str(tmp_path / "run") and result.config == {
        "train_loop_config": {"lr": 0.5}
    }
    assert sorted(os.listdir(tmp_path / "run/named/shards")) == ["0", "1", "2"]
    assert notes(tmp_path / "run/checkpoint_000000/common") == [("0",)]
    assert os.listdir(f"{result.checkpoint.path}/shards") == ["1"]
    assert checkpoint_names(result) == ["checkpoint_000000", "checkpoint_000001"]
    assert train.Result.from_path(result.path).metrics == result.metrics and not result.diagnoses


def test_a_reused_name_goes_on_from_its_checkpoint_with_the_new_config(tmp_path):
    def loop(config):
        for epoch in epochs_left(config["epochs"]):
            note(tmp_path / "epochs", epoch)
            report_with_state({"epoch": epoch}, epoch)

    trainer(loop, 2, config={"epochs": 2}).fit()
    result = trainer(loop, 1, config={"epochs": 3}).fit()
    assert sorted(notes(tmp_path / "epochs")) == [("1",), ("1",), ("2",), ("2",), ("3",)]
    assert list(result.metrics_dataframe["config/train_loop_config/epochs"]) == [2, 2, 3]
    elsewhere = DataParallelTrainer(
        loop, train_loop_config={"epochs": 4}, resume_from_checkpoint=result.checkpoint
    )
    assert list(elsewhere.fit().metrics_dataframe["epoch"]) == [4]


@pytest.mark.parametrize("death", ["raises", "crashes"])
def test_a_dead_rank_stops_its_gang_which_restarts_from_its_checkpoint(tmp_path, death):
    def loop():
        note(tmp_path / "pids", os.getpid())
        for epoch in epochs_left(3):
            if epoch == 2 and rank() == 1 and first_time(tmp_path / "once"):
                raise (
                    KeyError("first") if death == "raises" else os.kill(os.getpid(), signal.SIGSEGV)
                )
            report_with_state({"epoch": epoch}, epoch)

    result = trainer(loop, failure_config=train.FailureConfig(max_failures=1)).fit()
    assert (
        list(result.metrics_dataframe["epoch"]) == [1, 2, 3] and len(notes(tmp_path / "pids")) == 4
    )
    os.remove(tmp_path / "once")
    with pytest.raises(
        train.TrainingFailedError, match="Rank 1 failed: .*(first|SIGSEGV)"
    ) as raised:
        trainer(loop, name="again").fit()
    assert raised.value.worker_failures == {1: raised.value.__cause__}
    assert not any(is_alive(pid) for (pid,) in notes(tmp_path / "pids"))


def test_a_rank_that_skips_a_report_is_named():
    def loop():
        for _ in range(1 if rank() == 2 else 2):
            train.report({"loss": 1})

    with pytest.raises(
        train.TrainingFailedError, match=r"Ranks 0, 1 wait in report\(\) number 2. Rank 2 returned"
    ):
        trainer(loop, 3).fit()


def test_a_late_rank_is_named_with_the_stacks_and_left_running(tmp_path, sweep):
    def sleepy_loop():
        if rank() == 1:
            wait_for_file(tmp_path / "found")
        train.report({"loss": 1})

    class Release(tune.Stopper):
        def __call__(self, trial_id, result):
            return False

        def stop_all(self):
            if (
                os.path.exists(tmp_path / "run")
                and tune.ResultGrid.from_path(tmp_path / "run").diagnoses
            ):
                touch(tmp_path / "found")
            return False

    results = sweep(trainer(sleepy_loop), silence_warning_s=0.3, stop=Release())
    (found,) = results.diagnoses
    assert found.code == "ranks-out-of-step" and "Rank 1 has not reached it" in found.evidence
    assert "(rank 1)" in found.details and "in wait_for_file" in found.details
    assert results.num_errors == 0


def test_mistakes_are_refused_before_anything_starts(tmp_path):
    with pytest.raises(ResourceError, match="5 workers of 1 CPU.*4 CPUs.*Lower num_workers to 4"):
        trainer(lambda: None, 5).fit()
    with pytest.raises(ResourceError, match="5 workers"):
        tune.Tuner(trainer(lambda: None, 5)).fit()
    with pytest.raises(ValueError, match="Write {\"train_loop_config\": {'lr'"):
        tune.Tuner(trainer(lambda: None), param_space={"lr": tune.uniform(0, 1)}).fit()
    with pytest.raises(ValueError, match="holds a search space"):
        trainer(lambda: None, config={"lr": tune.uniform(0, 1)}).fit()
    with pytest.raises(TypeError, match="no argument or one"):
        trainer(lambda config, model: None)
    own_split = type("Own", (train.DataConfig,), {"configure": lambda *given: []})()
    with pytest.raises(TypeError, match="does not call Own.configure"):
        DataParallelTrainer(lambda: None, dataset_config=own_split)
    assert not (tmp_path / "run").exists()


def test_a_tuner_varies_the_loops_config_and_its_workers(sweep):
    def loop(config):
        train.report({"size": train.get_context().get_world_size(), **config["optimiser"]})

    space = {
        "train_loop_config": {"optimiser": {"lr": tune.grid_search([1, 2])}},
        "scaling_config": train.ScalingConfig(num_workers=tune.grid_search([1, 3])),
    }
    results = sweep(trainer(loop, config={"optimiser": {"lr": 0, "decay": 5}}), space)
    assert {(it.metrics["size"], it.metrics["lr"], it.metrics["decay"]) for it in results} == {
        (size, lr, 5) for size in (1, 3) for lr in (1, 2)
    }


def counting_loop(config):
    epoch, total = state_in(train.get_checkpoint(), (0, 0))
    while epoch < 4:
        epoch, total = epoch + 1, total + config["x"]
        report_with_state({"score": total, "epoch": epoch}, (epoch, total))


def builds_a_trainer(config):
    DataParallelTrainer(
        counting_loop,
        train_loop_config=config["train_loop_config"],
        scaling_config=train.ScalingConfig(num_workers=2),
        run_config=train.RunConfig(callbacks=[TuneReportCallback()]),
    ).fit()


SCHEDULERS = {
    "fifo": lambda: None,
    "auto": lambda: "auto",
    "asha": lambda: schedulers.ASHAScheduler(max_t=4, reduction_factor=2),
    "promotion": lambda: schedulers.ASHAScheduler(max_t=4, reduction_factor=2, promote=True),
    "hyperband": lambda: schedulers.HyperBandScheduler(max_t=4, reduction_factor=2),
    "median": lambda: schedulers.MedianStoppingRule(
        "training_iteration", grace_period=1, hard_stop=False
    ),
    "pbt": lambda: schedulers.PopulationBasedTraining(
        "training_iteration",
        perturbation_interval=1,
        synch=True,
        hyperparam_mutations={"train_loop_config": {"x": tune.uniform(1, 2)}},
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("scheduler", SCHEDULERS)
@pytest.mark.parametrize("form", ["trainer", "nested", "reserved"])
def test_every_scheduler_runs_every_form_of_gang(sweep, form, scheduler):
    # The four nested trials hold all four CPUs before any has asked for its workers.
    trainable = {
        "trainer": trainer(counting_loop),
        "nested": builds_a_trainer,
        "reserved": tune.with_resources(
            builds_a_trainer, tune.PlacementGroupFactory([{"CPU": 1}] * 3)
        ),
    }[form]
    space = {"train_loop_config": {"x": tune.uniform(1, 2)}}
    results = sweep(
        trainable,
        space,
        metric="score",
        mode="max",
        num_samples=4,
        scheduler=SCHEDULERS[scheduler](),
        seed=1,
    )
    assert results.errors == [] and codes(results) == []
    assert results.get_best_result().metrics["epoch"] == 4
    for result in results:
        assert list(result.metrics_dataframe["epoch"]) == list(
            result.metrics_dataframe["training_iteration"]
        )
    if scheduler == "pbt":
        assert any(
            it.metrics_dataframe["config/train_loop_config/x"].nunique() > 1 for it in results
        )


def test_trainers_in_a_trial_keep_their_own_results_and_share_no_gpu(tmp_path, sweep):
    def loop(config):
        gpu = tmp_path / os.environ["CUDA_VISIBLE_DEVICES"]
        assert first_time(gpu) and train.get_checkpoint() is None
        report_with_state({"fold": stretto.get(config["fold"])}, 0)
        os.remove(gpu)

    def folds(config):
        fitted = [
            trainer(loop, 3, name=f"fold{k}", use_gpu=True, config={"fold": it}).fit()
            for k, it in enumerate(config["folds"])
        ]
        with pytest.raises(ResourceError, match="Lower num_workers to 4"):
            trainer(loop, 5).fit()
        return {"sum": sum(result.metrics["fold"] for result in fitted)}

    results = sweep(folds, {"folds": [stretto.put(1), stretto.put(2)]}, num_samples=3)
    assert [(it.error, it.metrics["sum"], it.metrics["training_iteration"]) for it in results] == [
        (None, 3, 1)
    ] * 3


def test_a_nested_trainer_is_forked_by_the_outer_server_and_ends_with_its_trial(tmp_path, sweep):
    log = tmp_path / "pids"

    def loop():
        parent = Path(f"/proc/{os.getppid()}/stat").read_text().rpartition(")")[2].split()[1]
        note(log, os.getpid(), os.getppid(), parent)
        signal.pause()

    def trial(config):
        if config["first"]:
            threading.Thread(target=trainer(loop, 1).fit, daemon=True).start()
            wait_until(lambda: notes(log))
            os.kill(os.getpid(), signal.SIGKILL)
        ((rank, server, its_parent),) = notes(log)
        alive = is_alive(rank) or is_alive(server)
        return {"alive": alive, "warm": int(its_parent) == os.getppid()}

    _, after = sweep(trial, {"first": tune.grid_search([True, False])}, max_concurrent_trials=1)
    assert (after.metrics["alive"], after.metrics["warm"]) == (False, True)


def test_a_nested_trainer_goes_on_when_its_fork_server_is_killed(tmp_path, sweep):
    def loop():
        if first_time(tmp_path / "killed"):
            os.kill(os.getppid(), signal.SIGKILL)
            signal.pause()
        train.report({"went_on": True})

    (result,) = sweep(lambda config: {"went_on": trainer(loop, 1).fit().metrics["went_on"]})
    assert result.metrics["went_on"]


def test_killing_the_driver_leaves_no_rank_of_a_nested_trainer(tmp_path, scripts):
    driver = scripts.start("""
        import os, time
        import stretto
        from stretto import train, tune
        from stretto.train.data_parallel_trainer import DataParallelTrainer
        from support import note

        log = os.path.abspath("pids")
        def loop():
            note(log, os.getpid(), os.getppid())
            time.sleep(1000)

        stretto.init(num_cpus=2)
        two = train.ScalingConfig(num_workers=2)
        tune.Tuner(lambda config: DataParallelTrainer(loop, scaling_config=two).fit()).fit()
    """)
    wait_until(lambda: len(notes(tmp_path / "pids")) == 2)
    driver.kill()
    wait_until(lambda: not any(is_alive(pid) for pair in notes(tmp_path / "pids") for pid in pair))


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_trainer_whose_driver_is_stopped_goes_on_when_run_again(tmp_path, scripts, how):
    source = """
        import os, sys, time
        import stretto
        from stretto import train
        from stretto.train.data_parallel_trainer import DataParallelTrainer
        from support import epochs_left, note, report_with_state

        log = os.path.abspath("epochs")
        def loop():
            for epoch in epochs_left(4):
                note(log, epoch, os.getpid())
                if epoch == 3 and sys.argv[1] == "hangs":
                    time.sleep(1000)
                report_with_state({"epoch": epoch}, epoch)

        stretto.init(num_cpus=2)
        two, named = train.ScalingConfig(num_workers=2), train.RunConfig("run", ".")
        print(DataParallelTrainer(loop, scaling_config=two, run_config=named).fit())
    """
    driver = scripts.start(source, "hangs")
    wait_until(lambda: len(notes(tmp_path / "epochs")) == 6)
    driver.send_signal(how)
    driver.wait()
    wait_until(lambda: not any(is_alive(pid) for _, pid in notes(tmp_path / "epochs")))
    assert ("fit() again" in driver.log.read_text()) == (how == signal.SIGINT)
    assert "gives its checkpoint_000001" in scripts.run(source, "goes on")
    assert "".join(sorted(epoch for epoch, _ in notes(tmp_path / "epochs"))) == "1122333344"


def test_a_trainers_restore_needs_its_code_and_goes_on_in_the_same_folder(tmp_path):
    def loop():
        for epoch in epochs_left(train.get_context().get_metadata()["epochs"]):
            report_with_state({"epoch": epoch}, epoch)

    config = train.RunConfig("run", tmp_path)
    DataParallelTrainer(loop, run_config=config, metadata={"epochs": 1}).fit()
    with pytest.raises(TypeError, match="needs scaling_config, train_loop_per_worker"):
        DataParallelTrainer.restore(tmp_path / "run")
    result = DataParallelTrainer.restore(
        tmp_path / "run",
        train_loop_per_worker=loop,
        scaling_config=train.ScalingConfig(),
        metadata={"epochs": 2},
    ).fit()
    assert (result.path, result.metrics["training_iteration"]) == (str(tmp_path / "run"), 2)
