"""A trainer inside a trial, whose workers need other nodes than the trial's."""

import os
import signal

import psutil
import pytest

import stretto
from stretto import train, tune
from stretto.train.data_parallel_trainer import DataParallelTrainer
from stretto.tune.integration.ray_train import TuneReportCallback
from support import (
    epochs_left,
    first_time,
    note,
    notes,
    report_with_state,
    state_in,
    wait_for_file,
    wait_until,
)


def fit(loop, workers, **scaling):
    return DataParallelTrainer(
        loop,
        scaling_config=train.ScalingConfig(num_workers=workers, **scaling),
        run_config=train.RunConfig(callbacks=[TuneReportCallback()]),
    ).fit()


@pytest.mark.parametrize("shared", [True, pytest.param(False, marks=pytest.mark.servers)])
def test_the_workers_span_nodes_with_the_drivers_objects(nodes, sweep, tmp_path, shared):
    nodes(2, cpus=2, hidden=[] if shared else [tmp_path / "run"])
    offset = stretto.put(100)

    def trial(config):
        def loop():
            note(tmp_path / "log", config["x"], os.environ["NODE"])
            for epoch in epochs_left(2):
                report_with_state({"score": stretto.get(offset) + config["x"]}, epoch)

        fit(loop, 4)

    results = sweep(trial, {"x": tune.grid_search([1, 2, 3])}, metric="score", mode="max")
    assert not results.errors
    best = results.get_best_result()
    assert (best.metrics["score"], state_in(train.Checkpoint(best.metrics["checkpoint_path"]))) == (
        103,
        2,
    )
    everywhere = [(x, node) for x in "123" for node in ("n0", "n0", "n1", "n1")]
    assert sorted(notes(tmp_path / "log")) == everywhere


def test_a_trial_whose_own_node_is_busy_trains_on_an_idle_one(nodes, sweep, tmp_path):
    nodes(2, cpus=2)

    def trial(config):
        def loop():
            note(tmp_path / "log", os.environ["NODE"])
            wait_until(lambda: len(notes(tmp_path / "log")) == 4)

        note(tmp_path / "trials", os.environ["NODE"])
        wait_until(lambda: len(notes(tmp_path / "trials")) == 2)
        fit(loop, 2)

    assert not sweep(trial, num_samples=2).errors
    assert len(set(notes(tmp_path / "trials"))) == 1
    assert sorted(notes(tmp_path / "log")) == [("n0",), ("n0",), ("n1",), ("n1",)]


def test_what_fits_nowhere_is_refused_and_the_trial_can_train_again(nodes, sweep):
    nodes(2)

    def trial(config):
        with pytest.raises(Exception, match="3 workers"):
            fit(lambda: None, 3)
        for workers in (2, 1):
            fit(lambda: train.report({"size": train.get_context().get_world_size()}), workers)

    (result,) = sweep(trial)
    assert result.error is None and list(result.metrics_dataframe["size"]) == [2, 1]


def test_a_trial_that_holds_more_than_cpus_is_told_why_it_keeps_to_its_node(nodes, sweep):
    launcher = nodes(2)
    amounts = [("CPU", 1), ("licence", 1)]
    launcher.offers = [stretto._core.NodeSpec(it.hostname, amounts) for it in launcher.offers]
    trial = tune.with_resources(lambda config: fit(lambda: None, 2), {"cpu": 1, "licence": 1})
    assert "holds more than CPUs keeps to its node" in str(sweep(trial)[0].error)


def test_a_killed_trial_leaves_no_worker_on_a_lent_node(nodes, sweep, tmp_path):
    nodes(2)

    def trial(config):
        host = os.getpid()

        def kill_host():
            note(tmp_path / "log", os.getpid())
            train.collective.barrier()
            if train.get_context().get_world_rank() == 0:
                os.kill(host, signal.SIGKILL)
            wait_for_file(tmp_path / "never")

        def count_workers():
            left = [pid for (pid,) in notes(tmp_path / "log") if psutil.pid_exists(int(pid))]
            train.report({"left": len(left)})

        fit(kill_host if first_time(tmp_path / "first") else count_workers, 2)

    results = sweep(trial, num_samples=2, max_concurrent_trials=1)
    assert len(notes(tmp_path / "log")) == 2 and results[-1].metrics["left"] == 0
