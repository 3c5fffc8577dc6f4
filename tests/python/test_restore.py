"""Retries, restores and extensions of a run whose driver was not killed."""

import os
import shutil
import signal
import threading
import time

import pytest

import stretto
from stretto import tune
from stretto.tune.schedulers import ASHAScheduler
from support import (
    codes,
    epochs_left,
    first_time,
    note,
    notes,
    report_with_state,
    rows_on_disk,
)


def trainer(folder, *, epochs=4, at_epoch_3=lambda config: None):
    def train(config):
        for epoch in epochs_left(epochs):
            if epoch == 3:
                at_epoch_3(config)
            note(folder / "epochs", tune.get_context().get_trial_id()[-2:], epoch)
            report_with_state({"score": config.get("x", 0) + epoch / 100, "epoch": epoch}, epoch)

    return train


def epochs_run(folder, trial="00"):
    return [int(epoch) for number, epoch in notes(folder / "epochs") if number == trial]


def restore(results, trainable, **options):
    return tune.Tuner.restore(results.experiment_path, trainable, **options).fit()


def fail(config=None):
    raise RuntimeError("flaky")


def test_a_retry_goes_on_from_the_checkpoint_with_its_counters(sweep, tmp_path):
    train = trainer(tmp_path, at_epoch_3=lambda _: first_time(tmp_path / "once") and 1 / 0)
    result = sweep(train, failure_config=tune.FailureConfig(max_failures=1))[0]
    rows = rows_on_disk(result)
    assert result.error is None and epochs_run(tmp_path) == [1, 2, 3, 4]
    assert [row["training_iteration"] for row in rows] == [1, 2, 3, 4]
    assert [row["iterations_since_restore"] for row in rows] == [1, 2, 1, 2]
    assert rows[2]["time_total_s"] > rows[1]["time_total_s"]


def test_retries_are_limited_for_each_trial(sweep, tmp_path):
    def train(config):
        note(tmp_path / "tries", config["x"])
        raise RuntimeError("always")

    results = sweep(train, {"x": tune.grid_search([1, 2])}, failure_config=tune.FailureConfig(2))
    assert (
        results.num_errors == 2 and sorted(notes(tmp_path / "tries")) == [("1",)] * 3 + [("2",)] * 3
    )


def test_results_after_the_checkpoint_are_superseded_and_not_doubled(sweep, tmp_path):
    def train(config):
        for epoch in epochs_left(4):
            report_with_state({"epoch": epoch}, 1) if epoch == 1 else tune.report({"epoch": epoch})
            assert epoch != 3 or not first_time(tmp_path / "once")

    result = sweep(train, failure_config=tune.FailureConfig(max_failures=-1))[0]
    assert [row["epoch"] for row in rows_on_disk(result)] == [1, 2, 3, 4]
    assert list(result.metrics_dataframe["iterations_since_restore"]) == [1, 1, 2, 3]
    with open(os.path.join(result.path, "progress.csv")) as file:
        assert len(file.readlines()) == 5


def test_fail_fast(sweep):
    results = sweep(
        lambda c: 1 / 0, num_samples=4, cpus=1, failure_config=tune.FailureConfig(0, True)
    )
    assert len(results) == 1
    with pytest.raises(ZeroDivisionError):
        sweep(lambda c: 1 / 0, failure_config=tune.FailureConfig(fail_fast="raise"))
    with pytest.raises(ValueError, match="fail_fast must be"):
        tune.Tuner.restore(results.experiment_path, lambda c: 1 / 0, fail_fast="no").fit()


def test_a_killed_worker_is_retried_for_free_within_a_bound(sweep, tmp_path, capsys):
    def kill(config):
        if config["always"] or first_time(tmp_path / "once"):
            note(tmp_path / "kills", config["always"])
            os.kill(os.getpid(), signal.SIGKILL)

    space = {"always": tune.grid_search([False, True])}
    once, always = sweep(trainer(tmp_path, at_epoch_3=kill), space)
    assert once.error is None and epochs_run(tmp_path) == [1, 2, 3, 4]
    assert always.failure == "signal" and "SIGKILL" in str(always.error)
    assert notes(tmp_path / "kills").count(("True",)) == 6
    assert "will be retried" in capsys.readouterr().err


def test_failures_are_classified(sweep):
    def die(config):
        how = config["how"]
        if how == "signal":
            os.kill(os.getpid(), signal.SIGSEGV)
        if how == "exit":
            os._exit(3)
        if how == "out_of_memory":
            bytearray(1 << 60)
        raise RuntimeError(
            {
                "gpu_out_of_memory": "CUDA out of memory. Tried to allocate 2.00 GiB",
                "collective": "NCCL error in: ProcessGroupNCCL.cpp, unhandled system error",
            }.get(how)
        )

    kinds = ["exception", "out_of_memory", "gpu_out_of_memory", "collective", "signal", "exit"]
    results = sweep(die, {"how": tune.grid_search(kinds)})
    assert [result.failure for result in results] == kinds
    assert "SIGSEGV" in str(results[4].error) and "in die" in str(results[4].error)


def test_a_crash_shows_its_stack_however_many_libraries_are_loaded(sweep):
    def die(config):
        import sklearn.ensemble  # noqa: F401

        os.kill(os.getpid(), signal.SIGSEGV)

    error = str(sweep(die)[0].error)
    assert "in die" in error and "scipy" not in error


@pytest.mark.servers
def test_a_trial_that_the_kernel_kills_for_memory_is_named_so(scripts, cgroup):
    limit = str(300 << 20)
    enter = cgroup("memory", v1={"memory.limit_in_bytes": limit}, v2={"memory.max": limit})
    script = """
        from stretto import tune
        def grow(config):
            held = [b"x" * (10 << 20) for _ in range(200)]
        print(tune.Tuner(grow).fit()[0].failure)
    """
    assert scripts.run(script, prefix=enter).split()[-1] == "out_of_memory"


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [1, 2]),
        ({"resume_errored": True}, [1, 2, 3, 4]),
        ({"restart_errored": True}, [1, 2, 1, 2, 3, 4]),
        ({"resume_errored": True, "restart_errored": True}, [1, 2, 3, 4]),
    ],
)
def test_failed_trials_on_a_restore(sweep, tmp_path, options, expected):
    broken = trainer(tmp_path, at_epoch_3=lambda config: 1 / config["x"])
    results = restore(sweep(broken, {"x": tune.grid_search([0, 1])}), trainer(tmp_path), **options)
    assert epochs_run(tmp_path) == expected and epochs_run(tmp_path, "01") == [1, 2, 3, 4]
    assert [row["epoch"] for row in rows_on_disk(results[0])] == list(range(1, expected[-1] + 1))
    assert results.num_errors == (0 if options else 1)


def test_a_moved_run_is_extended_with_all_its_settings(sweep, tmp_path):
    class Log(tune.Callback):
        def on_trial_complete(self, trial, **info):
            note(tmp_path / "completed", trial)

    train = trainer(tmp_path)
    options = {
        "metric": "score",
        "mode": "min",
        "seed": 5,
        "stop": lambda _, result: result["epoch"] == 2,
        "trial_name_creator": lambda trial: f"t{trial.trial_id[-2:]}",
    }
    space = {"x": tune.uniform(0, 1), "y": tune.sample_from(lambda config: -config["x"])}
    sweep(
        tune.with_resources(train, {"cpu": 2}), space, num_samples=10, callbacks=[Log()], **options
    )
    moved = shutil.move(tmp_path / "run", tmp_path / "moved")
    assert tune.Tuner.can_restore(moved) and not tune.Tuner.can_restore(tmp_path / "run")

    extended = tune.Tuner.restore(moved, train, num_samples=15).fit()
    assert notes(tmp_path / "completed") == [(f"t{number:02}",) for number in range(15)]
    assert len(notes(tmp_path / "epochs")) == 30
    last = tune.ExperimentAnalysis(moved).trials[-1]
    assert last.placement_group_factory.required_resources == {"CPU": 2}
    unbroken = sweep(train, space, num_samples=15, **options)
    assert [result.config for result in extended] == [result.config for result in unbroken]
    assert extended.get_best_result().config == unbroken.get_best_result().config


def test_a_larger_max_t_carries_on_only_the_trials_that_reached_the_old_one(sweep, tmp_path):
    train = trainer(tmp_path, epochs=100)
    space = {"x": tune.grid_search([2, 1])}
    first = sweep(
        train, space, metric="score", mode="max", scheduler=ASHAScheduler(max_t=3), cpus=1
    )
    restore(first, train, max_t=6)
    assert (epochs_run(tmp_path), epochs_run(tmp_path, "01")) == ([1, 2, 3, 4, 5, 6], [1])


def test_a_larger_time_budget_carries_on_what_the_old_one_cut_off(sweep, tmp_path):
    first = sweep(trainer(tmp_path, at_epoch_3=lambda _: time.sleep(3600)), time_budget_s=1)
    before = epochs_run(tmp_path)
    restore(first, trainer(tmp_path))
    assert epochs_run(tmp_path) == before
    results = restore(first, trainer(tmp_path), time_budget_s=3600)
    assert [row["epoch"] for row in rows_on_disk(results[0])] == [1, 2, 3, 4]


def test_a_restore_that_does_not_match_is_refused(sweep, tmp_path):
    train = trainer(tmp_path)
    results = sweep(train, {"x": tune.uniform(0, 1)}, num_samples=2)
    for message, trainable, options in [
        ("tunes 'train', not 'fail'", fail, {}),
        (r"had the keys \[x\]", train, {"param_space": {"y": 1}}),
        ("not lower it", train, {"num_samples": 1}),
        ("this run has none", train, {"max_t": 5}),
    ]:
        with pytest.raises(ValueError, match=message):
            restore(results, trainable, **options)
    with pytest.raises(ValueError, match="holds some: run"):
        tune.Tuner.restore(tmp_path, train)
    with pytest.warns(UserWarning, match="differs from the stored one in x"):
        restore(results, train, param_space={"x": tune.uniform(0, 2)})


def test_a_reference_from_another_process_must_be_given_again(scripts, tmp_path):
    script = """
        import stretto
        from stretto import tune
        def train(config): ...
        tune.run(train, config={"data": stretto.put(1)}, name="run", storage_path=".")
    """
    scripts.run(script)

    def train(config):
        return {"got": stretto.get(config["data"])}

    with pytest.raises(ValueError, match="Pass param_space= again"):
        tune.Tuner.restore(tmp_path / "run", train, num_samples=2).fit()
    space = {"data": stretto.put(2)}
    results = tune.Tuner.restore(tmp_path / "run", train, param_space=space, num_samples=2).fit()
    assert results[1].metrics["got"] == 2


def test_a_callback_that_could_not_be_stored_must_be_given_again(sweep, tmp_path):
    holder = tune.Callback()
    holder.lock = threading.Lock()
    results = sweep(trainer(tmp_path), callbacks=[holder])
    with pytest.raises(ValueError, match="Pass callbacks= to Tuner.restore"):
        restore(results, trainer(tmp_path))
    assert len(restore(results, trainer(tmp_path), callbacks=[], num_samples=2)) == 2


def test_an_exception_in_a_callback_ends_a_run_that_can_be_restored(sweep, tmp_path):
    class Fragile(tune.Callback):
        def on_trial_result(self, result, **info):
            assert result["epoch"] != 2

    with pytest.raises(AssertionError):
        sweep(trainer(tmp_path), callbacks=[Fragile()])
    results = tune.Tuner.restore(tmp_path / "run", trainer(tmp_path), callbacks=[]).fit()
    assert [row["epoch"] for row in rows_on_disk(results[0])] == [1, 2, 3, 4] and not codes(results)


def test_tune_run_resumes(tmp_path):
    def run(train, resume):
        return tune.run(train, name="run", resume=resume, raise_on_failed_trial=False, verbose=0)

    with pytest.raises(ValueError, match="no run"):
        run(trainer(tmp_path), True)
    run(trainer(tmp_path, at_epoch_3=lambda _: 1 / 0), "AUTO")
    assert run(trainer(tmp_path), True).trials[0].status == "ERROR"
    assert run(trainer(tmp_path), "AUTO+ERRORED").trials[0].status == "TERMINATED"
    assert epochs_run(tmp_path) == [1, 2, 3, 4]
