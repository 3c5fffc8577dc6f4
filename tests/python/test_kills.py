"""Real processes, killed at any moment."""

import contextlib
import csv
import os
import random
import signal
from pathlib import Path

import psutil
import pytest

import stretto
from stretto import tune
from stretto.exceptions import ExperimentInUseError
from support import PATIENCE_S, is_alive, notes, rows_on_disk, touch, wait_for_file, wait_until

TRIALS, EPOCHS = 8, 25
# The last trial goes on until the file "enough" is there, so that the run outlasts every kill.
SWEEP = f"""
    import os, stretto
    from stretto import tune
    from support import epochs_left, note, report_with_state
    LOG, ENOUGH = os.path.abspath("log"), os.path.abspath("enough")

    def train(config):
        for epoch in epochs_left(10**6):
            if epoch > {EPOCHS} and (config["x"] < {TRIALS - 1} or os.path.exists(ENOUGH)):
                return note(LOG, "ended", config["x"], epoch, os.getpid())
            note(LOG, "began", config["x"], epoch, os.getpid())
            report_with_state({{"epoch": epoch, "token": (token := os.urandom(4).hex())}}, epoch)
            note(LOG, "returned", config["x"], epoch, token)

    stretto.init(num_cpus=3)
    tune.run(train, config={{"x": tune.grid_search(range({TRIALS}))}}, name="run", storage_path=".",
             resume="AUTO", keep_checkpoints_num=2)
"""


def workers_that(what, log):
    return [int(last) for word, _, _, last in notes(log) if word == what]


def kill_in_mid_trial(role, driver, log):
    """Kills the process that has this role for the newest epoch's worker. False if there is none,
    or if the trial got to its end first."""
    assert driver.poll() is None, driver.log.read_text()
    try:
        worker = psutil.Process(workers_that("began", log)[-1])
        server, agent, root = worker.parents()[:3]
        everyone = [root, *root.children(recursive=True)]
    except (psutil.NoSuchProcess, ValueError):
        return False
    if root.pid != driver.pid or not all(is_alive(it.pid) for it in (worker, server, agent)):
        return False
    by_role = {"worker": [worker], "fork server": [server], "agent": [agent], "driver": [root]}
    for victim in everyone if role == "everything" else by_role[role]:
        with contextlib.suppress(psutil.NoSuchProcess):
            victim.kill()
    if role in ("driver", "everything"):
        assert driver.wait(PATIENCE_S) == -signal.SIGKILL
        wait_until(lambda: not any(is_alive(process.pid) for process in everyone))
        return True
    wait_until(lambda: not is_alive(worker.pid))
    return worker.pid not in workers_that("ended", log)


def assert_whole(folder):
    results = tune.ResultGrid.from_path(folder / "run")
    assert [result.config["x"] for result in results] == list(range(TRIALS))
    assert results.num_terminated == TRIALS
    tokens = {}
    for result in results:
        rows = rows_on_disk(result)
        epochs = list(range(1, max(len(rows), EPOCHS) + 1))
        assert len(epochs) == EPOCHS or result.config["x"] == TRIALS - 1
        with open(Path(result.path, "progress.csv")) as file:
            assert [int(row["epoch"]) for row in csv.DictReader(file)] == epochs
        assert [row["token"] for row in rows] == list(result.metrics_dataframe["token"])
        assert [row["training_iteration"] for row in rows] == epochs
        folders = sorted(
            path for path in Path(result.path).iterdir() if path.is_dir() and path.name != "state"
        )
        assert folders == [Path(checkpoint.path) for checkpoint, _ in result.best_checkpoints]
        tokens.update({(str(result.config["x"]), str(row["epoch"])): row["token"] for row in rows})
    returned = set()
    for what, trial, epoch, token in notes(folder / "log"):
        assert (trial, epoch) not in returned, "a checkpointed epoch ran again"
        if what == "returned":
            returned.add((trial, epoch))
            assert tokens[trial, epoch] == token, "a report that had returned was lost"


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(int(os.environ.get("STRETTO_KILL_SEEDS", "3"))))
def test_any_process_may_be_killed_at_any_moment(scripts, tmp_path, seed):
    chance = random.Random(seed)
    log = tmp_path / "log"
    driver = scripts.start(SWEEP)
    roles = ["driver", "agent", "fork server", "worker", "everything"]
    chance.shuffle(roles)
    for role in roles * 2:
        lines = len(notes(log)) + chance.randrange(1, 25)
        wait_until(lambda: len(notes(log)) >= lines or driver.poll() is not None)  # noqa: B023
        wait_until(lambda: kill_in_mid_trial(role, driver, log), f"a kill of {role}")  # noqa: B023
        if role in ("driver", "everything"):
            driver = scripts.start(SWEEP)
    touch(tmp_path / "enough")
    assert driver.wait(PATIENCE_S) == 0, driver.log.read_text()
    assert_whole(tmp_path)
    # Each of the five drivers wrote a segment, and the other six kills each cut a trial short.
    assert len(list((tmp_path / "run" / ".stretto").glob("*.log"))) == 5
    assert len(set(workers_that("began", log)) - set(workers_that("ended", log))) >= 6


HALTING = """
    import os, signal, subprocess, sys, time, stretto
    from stretto import tune
    from stretto.tune.schedulers import ASHAScheduler
    from support import note, touch, wait_for_file
    HERE = os.getcwd()

    def train(config):
        if tune.get_context().get_trial_id().endswith("4") and not os.path.exists(f"{HERE}/go"):
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            for pid in (os.getpid(), subprocess.Popen(["setsid", "sleep", "600"]).pid):
                note(f"{HERE}/pids", pid)
            touch(f"{HERE}/halted")
            wait_for_file(f"{HERE}/go")
        note(f"{HERE}/ran", sys.argv[1], config["x"])
        while True:
            tune.report({"score": config["x"]})

    stretto.init(num_cpus=1)
    analysis = tune.run(
        train, config={"x": tune.uniform(0, 1)}, num_samples=12, seed=1, metric="score", mode="max",
        scheduler=ASHAScheduler(max_t=8, reduction_factor=2), name=sys.argv[1], storage_path=".",
        resume="AUTO")
    print("returned", len(analysis.trials))
"""


def courses(folder):
    results = tune.ResultGrid.from_path(folder)
    return [(result.config, result.metrics["training_iteration"]) for result in results]


@pytest.mark.slow
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM, signal.SIGUSR1])
def test_a_run_stopped_after_4_of_12_trials_is_restored_as_if_unbroken(scripts, tmp_path, how):
    driver = scripts.start(HALTING, "broken")
    wait_for_file(tmp_path / "halted")
    pids = [process.pid for process in psutil.Process(driver.pid).children(recursive=True)]
    assert {int(pid) for (pid,) in notes(tmp_path / "pids")} < set(pids)
    driver.send_signal(how)
    if how != signal.SIGKILL:
        assert driver.wait(PATIENCE_S) == (0 if how == signal.SIGINT else 128 + how)
        said = driver.log.read_text()
        assert ("returned 5" in said) == (how == signal.SIGINT)
        assert "1 interrupted" in said and "Tuner.restore" in said
    driver.wait(PATIENCE_S)
    wait_until(lambda: not any(map(is_alive, pids)))
    assert "waits for a restore" in tune.ResultGrid.from_path(tmp_path / "broken")[4].waiting_reason

    touch(tmp_path / "go")
    scripts.run(HALTING, "broken")
    scripts.run(HALTING, "unbroken")
    assert courses(tmp_path / "broken") == courses(tmp_path / "unbroken")
    assert len(set(notes(tmp_path / "ran"))) == len(notes(tmp_path / "ran")) == 24
    assert {length for _, length in courses(tmp_path / "broken")} > {1, 8}


def test_a_second_driver_is_refused_while_the_results_can_be_read(scripts, tmp_path):
    driver = scripts.start(HALTING, "run")
    wait_for_file(tmp_path / "halted")

    def train(config):
        pass

    tuner = tune.Tuner.restore(tmp_path / "run", train)
    assert [result.status for result in tuner.get_results()] == ["TERMINATED"] * 4 + ["RUNNING"]
    with pytest.raises(ExperimentInUseError, match=f"in use by process {driver.pid}"):
        tuner.fit()
    with pytest.raises(ExperimentInUseError):
        tune.run(train, name="run", storage_path=tmp_path)


def test_32_workers_lose_no_result(sweep):
    stretto.init(num_cpus=32)

    def count(config):
        for step in range(50):
            tune.report({"step": step})

    results = sweep(count, num_samples=64, verbose=0)
    assert [[row["step"] for row in rows_on_disk(r)] for r in results] == [list(range(50))] * 64
