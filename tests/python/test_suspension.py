"""A paused trial keeps its process, and goes on from inside report()."""

import contextlib
import os
import signal
import subprocess
import sys
import time

import pytest

import stretto
from stretto import train, tune
from stretto.train.data_parallel_trainer import DataParallelTrainer
from stretto.tune.schedulers import ASHAScheduler, FIFOScheduler
from support import (
    codes,
    epochs_left,
    is_alive,
    note,
    notes,
    report_with_state,
    touch,
    wait_for_file,
    wait_until,
)

MIB = 2**20


def state_of(pid):
    with open(f"/proc/{pid}/stat") as stat:
        return stat.read().rpartition(")")[2].split()[0]


def by_promotion(**more):
    scheduler = ASHAScheduler(max_t=4, reduction_factor=2, promote=True)
    return {"cpus": 1, "metric": "score", "mode": "max", "scheduler": scheduler, **more}


def falling(count=4):
    """The first trial is the best, and is paused until others have shown that."""
    return {"x": tune.grid_search(list(range(count, 0, -1)))}


def starts(log):
    return [int(row[1]) for row in notes(log) if row[0] == "start"]


def iterations(results):
    return {it.config["x"]: it.metrics["training_iteration"] for it in results}


class LastFirst(FIFOScheduler):
    """Pauses each trial after its first report, and resumes them once all have started."""

    def on_trial_result(self, controller, trial, result):
        return self.PAUSE if result["training_iteration"] == 1 else self.CONTINUE

    def choose_trial_to_run(self, controller):
        waiting = [it for it in controller.get_trials() if it.status in ("PENDING", "PAUSED")]
        return min(waiting, key=lambda it: it.status == "PAUSED", default=None)


@pytest.mark.parametrize("scheduler", ["auto", "hyperband", "hb_bohb", "asha(promote=true)"])
def test_a_function_without_checkpoints_is_promoted_where_it_waits(sweep, tmp_path, scheduler):
    def train(config):
        note(tmp_path / "log", "start", config["x"])
        try:
            for _ in range(9):
                tune.report({"score": config["x"], "process": os.getpid()})
        finally:
            print("cleaning up")
            touch("cleaned")

    scheduler = f"{scheduler}(max_t=9)" if scheduler in ("hyperband", "hb_bohb") else scheduler
    results = sweep(train, falling(12), **by_promotion(scheduler=scheduler))

    assert sorted(starts(tmp_path / "log")) == list(range(1, 13))
    assert iterations(results)[12] == 9
    assert min(iterations(results).values()) < 9
    assert codes(results) == []
    for result in results:
        assert result.metrics_dataframe["process"].nunique() == 1
        assert not is_alive(result.metrics["process"])
        with open(f"{result.path}/stdout") as printed:
            assert printed.read() == "cleaning up\n"
        assert os.path.exists(f"{result.path}/cleaned")


def test_the_whole_tree_stops_and_goes_on(sweep, tmp_path):
    def train(config):
        if config["x"] == 2:
            spin = [sys.executable, "-S", "-c", "while True: pass"]
            children = [subprocess.Popen(spin, start_new_session=it).pid for it in (False, True)]
            note(tmp_path / "pids", os.getpid(), *children)
        pids = notes(tmp_path / "pids")[0]
        if config["x"] == 1:
            wait_until(lambda: [state_of(pid) for pid in pids] == ["T"] * 3)
        tune.report({"score": config["x"]})
        tune.report({"score": config["x"], "states": "".join(map(state_of, pids))})

    results = sweep(train, falling(2), **by_promotion())
    assert results.get_best_result().metrics["states"] == "RRR"
    assert not any(map(is_alive, notes(tmp_path / "pids")[0]))


def test_suspended_time_is_not_the_trials(sweep, tmp_path):
    def train(config):
        started = time.monotonic()
        # The others pass the time, and each stays within the time-out.
        time.sleep(0.6 * (config["x"] < 6))
        tune.report({"score": 0})
        tune.report({"score": 0, "passed": time.monotonic() - started})

    options = {"scheduler": LastFirst(), "trial_timeout_s": 2.5, "silence_warning_s": 1}
    results = sweep(train, falling(6), cpus=1, **options)
    first = results[0].metrics
    assert results.num_errors == 0
    assert first["passed"] > 3
    assert first["time_total_s"] < first["passed"] - 2.9
    assert codes(results) == []


def test_a_class_saves_and_is_not_set_up_again(sweep, tmp_path):
    class Model(tune.Trainable):
        def setup(self, config):
            note(tmp_path / "log", "start", config["x"])

        def step(self):
            return {"score": self.config["x"]}

        def save_checkpoint(self, folder):
            return {"saved": True}

        def load_checkpoint(self, state):
            note(tmp_path / "log", "load")

        def cleanup(self):
            note(tmp_path / "log", "cleanup")

    results = sweep(Model, falling(), **by_promotion())
    assert iterations(results)[4] == 4
    assert sorted(row[0] for row in notes(tmp_path / "log")) == ["cleanup"] * 4 + ["start"] * 4
    assert all(result.checkpoint for result in results)


@pytest.mark.parametrize("nested", [False, True])
def test_all_ranks_of_a_trainer_wait(sweep, tmp_path, nested):
    def loop(config):
        note(tmp_path / "log", "start", config["x"], os.getpid())
        if config["x"] == 3:
            firsts = [row[2] for row in notes(tmp_path / "log") if row[1] == "4"]
            wait_until(lambda: [state_of(pid) for pid in firsts] == ["T", "T"])
        for _ in range(4):
            train.report({"score": config["x"]})

    def trainer(**options):
        return DataParallelTrainer(
            loop, scaling_config=train.ScalingConfig(num_workers=2), **options
        )

    def fit_trainer(config):
        from stretto.tune.integration.ray_train import TuneReportCallback

        run_config = train.RunConfig(callbacks=[TuneReportCallback()])
        trainer(train_loop_config=config, run_config=run_config).fit()

    options = by_promotion(cpus=2, max_concurrent_trials=1)
    if nested:
        results = sweep(fit_trainer, falling(), **options)
    else:
        results = sweep(trainer(), {"train_loop_config": falling()}, **options)
    assert sorted(starts(tmp_path / "log")) == [1, 1, 2, 2, 3, 3, 4, 4]
    assert results[0].metrics["training_iteration"] == 4
    assert (results.num_errors, codes(results)) == (0, [])


@pytest.mark.parametrize("workers", [[], ["--workers", 2, "--total-cpus", 2]])
def test_a_program_is_stopped_while_it_is_paused(command, tmp_path, workers):
    (tmp_path / "train.sh").write_text(
        """echo start $1 $$ >> log
        until [ "$RANK" = 1 ] || [ $(grep -c "start $1" log) -ge ${WORLD_SIZE:-1} ]; do :; done
        if [ $1 = 4 ]; then
            echo score=$1
            # It starts no child: a shell that is stopped in vfork shows as D, not as T.
            until [ -e seen ]; do :; done
        else
            for first in $(awk '$2 == 4 { print $3 }' log); do
                until [ -e seen ] || grep -q 'State:.T' /proc/$first/status; do sleep 0.01; done
            done
            [ ${RANK:-0} = 1 ] || touch seen
            echo score=$1
        fi
        for epoch in 2 3 4; do echo score=$1; done"""
    )
    printed = command(
        *("run", "--param", "x=grid(4,3,2,1)", "--metric", "score", "--mode", "max"),
        *("--scheduler", "asha(promote=true,max_t=4,reduction_factor=2)", "--total-cpus", 1),
        *(*workers, "--", "sh", "train.sh", "{x}"),
    )
    assert sorted(starts("log")) == sorted([1, 2, 3, 4] * (2 if workers else 1))
    assert "1 completed" in printed
    assert "finding" not in printed
    assert not any(is_alive(row[2]) for row in notes("log"))


@pytest.mark.parametrize(
    ("resources", "options"),
    [
        ({"gpu": 1}, {}),
        ({"licence": 1}, {}),
        ({"cpu": 1}, {"suspended_memory": 0}),
        ({"cpu": 1}, {"reuse_actors": True}),
    ],
)
def test_what_cannot_be_suspended_pauses_by_checkpoint(sweep, tmp_path, resources, options):
    def train(config):
        note(tmp_path / "log", "start", config["x"])
        for epoch in epochs_left(4):
            report_with_state({"score": config["x"]}, epoch)

    stretto.init(num_cpus=1, num_gpus=1, resources={"licence": 1})
    results = sweep(tune.with_resources(train, resources), falling(), **by_promotion(**options))
    assert starts(tmp_path / "log").count(4) > 1
    assert iterations(results)[4] == 4


def test_no_trial_is_paused_only_to_return(sweep, tmp_path):
    def train(config):
        tune.report({"score": config["x"]})
        note(tmp_path / "log", "saved", config["x"])

    # The first shows how long trials are, once the second has earned it its promotion.
    sweep(train, {"x": tune.grid_search([9, 8, 1, 2, 3])}, **by_promotion())
    assert {row[1] for row in notes(tmp_path / "log")} >= {"9", "1", "2", "3"}


def hungry(log, mebibytes, saves=False):
    def train(config):
        note(log, "start", config["x"], os.getpid())
        ballast = b"x" * (mebibytes * MIB)
        living = [row[1] for row in notes(log) if is_alive(row[2])]
        for epoch in epochs_left(4):
            metrics = {"score": config["x"], "living": living, "size": len(ballast)}
            report_with_state(metrics, epoch) if saves else tune.report(metrics)

    return train


@pytest.mark.parametrize("saves", [False, True])
def test_the_least_promising_are_evicted(sweep, tmp_path, saves):
    log = tmp_path / "log"

    def train(config):
        if config["x"] == 1:
            # Three are paused by now, and two of them fit.
            worst = next(row[2] for row in notes(log) if row[1] == "5")
            wait_until(lambda: not is_alive(worst))
        hungry(log, 40, saves)(config)

    # Each of the first five is paused at once. The trial with 5 is promoted when there are 8.
    scheduler = ASHAScheduler(max_t=2, reduction_factor=5, promote=True)
    space = {"x": tune.grid_search([7, 5, 6, 1, 2])}
    results = sweep(train, space, **by_promotion(scheduler=scheduler, suspended_memory=110 * MIB))
    assert results[3].metrics["living"] == ["7", "6", "1"]
    assert iterations(results) == {7: 2, 5: 1, 6: 1, 1: 1, 2: 1}
    assert starts(log) == [7, 5, 6, 1, 2]
    assert results.num_errors == 0


def test_an_evicted_trial_goes_on_from_its_checkpoint_or_from_the_start(sweep, tmp_path):
    for saves in (True, False):
        log = tmp_path / f"log{saves}"
        options = {"cpus": 1, "scheduler": LastFirst(), "suspended_memory": 60 * MIB}
        results = sweep(hungry(log, 40, saves), falling(3), name=str(saves), **options)
        assert len(starts(log)) > 3
        for result in results:
            assert list(result.metrics_dataframe["training_iteration"]) == [1, 2, 3, 4]
        repeats = [it.metrics["iterations_since_restore"] == 3 for it in results]
        assert any(repeats) == saves


def test_a_trial_that_cannot_fit_is_judged_as_if_it_could_not_pause(sweep, tmp_path):
    options = by_promotion(suspended_memory=10 * MIB)
    results = sweep(hungry(tmp_path / "log", 40), falling(), **options)
    assert iterations(results) == {4: 4, 3: 1, 2: 1, 1: 1}
    assert "cannot-suspend" in codes(results)


def test_a_suspended_process_that_is_killed_costs_no_failure(sweep, tmp_path):
    def train(config):
        note(tmp_path / "log", "start", config["x"], os.getpid())
        if config["x"] == 3:
            os.kill(first := int(notes(tmp_path / "log")[0][2]), signal.SIGKILL)
            wait_until(lambda: not is_alive(first))
        for _ in range(4):
            tune.report({"score": config["x"]})

    results = sweep(train, falling(), **by_promotion())
    assert results.num_errors == 0
    assert iterations(results)[4] == 4
    assert starts(tmp_path / "log").count(4) == 2


SWEEP = """
    import os, subprocess, sys
    import stretto
    from stretto import tune
    from support import first_time, note, touch, wait_for_file

    folder = os.getcwd()

    def train(config):
        child = subprocess.Popen(["sleep", "1000"], start_new_session=True)
        note(f"{folder}/log", "start", config["x"], os.getpid(), child.pid, os.getppid())
        if config["x"] == 1 and first_time(f"{folder}/waits"):
            wait_for_file(f"{folder}/never")
        for _ in range(2):
            tune.report({"score": config["x"]})

    stretto.init(num_cpus=1)
    if sys.argv[1] == "restore":
        results = tune.Tuner.restore(f"{folder}/run", train).fit()
    else:
        scheduler = "asha(promote=true,max_t=2,reduction_factor=4)"
        results = tune.Tuner(
            train,
            param_space={"x": tune.grid_search([2, 4, 3, 1])},
            tune_config=tune.TuneConfig(metric="score", mode="max", scheduler=scheduler),
            run_config=tune.RunConfig(storage_path=folder, name="run"),
        ).fit()
    print("Iterations", [it.metrics["training_iteration"] for it in results], results.num_errors)
"""


@pytest.mark.parametrize("victim", ["driver", "agent", "fork server", "Ctrl-C"])
def test_a_kill_leaves_nothing_stopped_and_only_the_promoted_start_again(scripts, victim):
    driver = scripts.start(SWEEP, "new")
    wait_for_file("waits")
    rows = notes("log")
    assert [state_of(pid) for row in rows[:3] for pid in row[2:4]] == ["T"] * 6
    server = int(rows[0][4])
    with open(f"/proc/{server}/stat") as stat:
        agent = int(stat.read().rpartition(")")[2].split()[1])
    pid = {"agent": agent, "fork server": server}.get(victim, driver.pid)
    os.kill(pid, signal.SIGINT if victim == "Ctrl-C" else signal.SIGKILL)
    wait_until(lambda: not any(is_alive(pid) for row in rows for pid in row[2:4]))

    driver.wait(60)
    printed = scripts.run(SWEEP, "restore") if pid == driver.pid else driver.log.read_text()
    assert "Iterations [1, 2, 1, 1] 0" in printed
    assert starts("log") == [2, 4, 3, 1, 1, 4]


def test_suspended_trials_give_way_before_a_cgroup_runs_out(scripts, cgroup):
    limit = str(600 * MIB)
    prefix = cgroup("memory", v1={"memory.limit_in_bytes": limit}, v2={"memory.max": limit})
    printed = scripts.run(
        """
        import stretto
        from stretto import tune

        def train(config):
            ballast = b"x" * (config["mebibytes"] << 20)
            for _ in range(2):
                tune.report({"score": len(ballast)})

        stretto.init(num_cpus=1)
        scheduler = "asha(promote=true,max_t=2,reduction_factor=20)"
        results = tune.Tuner(
            train,
            param_space={"mebibytes": tune.grid_search([40] * 16 + [480])},
            tune_config=tune.TuneConfig(metric="score", mode="max", scheduler=scheduler),
        ).fit()
        print("Errors", results.num_errors, results.get_best_result().metrics["training_iteration"])
        """,
        prefix=prefix,
    )
    assert "Errors 0 2" in printed
    assert "16 pauses" in printed
    for name in ("memory.oom_control", "memory.events"):
        with contextlib.suppress(FileNotFoundError), open(f"{prefix[-1]}/{name}") as counts:
            assert "oom_kill 0" in counts.read().splitlines()
