"""Resizing with real processes. Steps sleep for less the more they hold, and nothing is timed."""

import itertools
import os
import sys
import time

import cloudpickle
import pytest

import stretto
from stretto import tune
from stretto.tune.schedulers import ResourceChangingScheduler
from stretto.tune.schedulers.resource_changing_scheduler import (
    DistributeResources,
    DistributeResourcesToTopJob,
)
from support import codes, epochs_left, note, notes, report_with_state, touch, wait_for_file

cloudpickle.register_pickle_by_value(sys.modules[__name__])

LENGTHS = {"epochs": tune.grid_search([2, 2, 2, 2, 30])}
# It makes the run look long, so that even a busy machine's restarts are worth the risk.
FAR_OFF = {"training_iteration": 1000}


def held(name="CPU"):
    return int(tune.get_context().get_trial_resources().required_resources[name])


def scales(config):
    for epoch in epochs_left(config["epochs"]):
        note(os.path.expanduser(f"~/steps{config['epochs']}"), epoch)
        time.sleep(0.1 / held())
        report_with_state(
            {"cpus": held(), "score": config["epochs"], "threads": os.environ["OMP_NUM_THREADS"]},
            epoch,
        )


def sizes(result, name="cpus"):
    return [size for size, _ in itertools.groupby(result.metrics_dataframe[name])]


def after_the_others(train, tmp_path):
    """Holds three short trials until the long one has started, so that it cannot start large."""

    def trial(config):
        if config["epochs"] == 30:
            touch(tmp_path / "last started")
        train(config)
        if not tune.get_context().get_trial_id().endswith("0"):
            wait_for_file(tmp_path / "last started")

    return trial


def test_of_five_trials_on_four_slots_the_last_grows_and_repeats_no_step(sweep, tmp_path, capsys):
    def train(config):
        assert len(os.environ["CUDA_VISIBLE_DEVICES"].split(",")) == held("GPU") == held()
        scales(config)

    stretto.init(num_cpus=4, num_gpus=4)
    results = sweep(
        tune.with_resources(after_the_others(train, tmp_path), {"gpu": (1, 4), "cpu": (1, 4)}),
        LENGTHS,
        stop=FAR_OFF,
    )
    last = results[4]
    # The GPUs are only declared, so an attempt that lasts two seconds is rightly said to use none.
    assert results.errors == [] and set(codes(results)) <= {"gpu-unused"}
    assert sizes(last)[0] == 1 and sizes(last)[-1] == 4 and last.metrics["threads"] == "4"
    assert notes(tmp_path / "steps30") == [(str(epoch),) for epoch in range(1, 31)]
    reopened = tune.ResultGrid.from_path(results.experiment_path)[4]
    assert (
        reopened.resizes[-1].after == {"CPU": 4, "GPU": 4}
        and "nothing queued" in reopened.resizes[-1].reason
    )
    assert "to 4 CPUs, 4 GPUs: nothing queued" in capsys.readouterr().out


@pytest.mark.slow
def test_a_size_that_fails_falls_back_without_failing_the_trial(sweep, tmp_path):
    def train(config):
        assert held() == 1, "it cannot run larger"
        scales(config)

    results = sweep(
        tune.with_resources(after_the_others(train, tmp_path), {"cpu": (1, 4)}),
        LENGTHS,
        stop=FAR_OFF,
        cpus=4,
    )
    assert results.errors == [] and len(notes(tmp_path / "steps30")) == 30
    assert [resize.reason for resize in results[4].resizes][1:] == ["it failed with more"]


@pytest.mark.slow
@pytest.mark.parametrize("asks", [False, True])
def test_a_trial_that_cannot_resume_keeps_its_size_and_the_run_says_why(sweep, tmp_path, asks):
    def train(config):
        assert not asks or tune.get_checkpoint() is None
        for _ in range(min(config["epochs"], 12)):
            time.sleep(0.1)
            tune.report({"cpus": held()})

    results = sweep(
        tune.with_resources(after_the_others(train, tmp_path), {"cpu": (1, 4)}),
        LENGTHS,
        stop=FAR_OFF,
        cpus=4,
    )
    assert sizes(results[4]) == [1] and codes(results) == ["cannot-resize"]
    assert ("saved no checkpoint" if asks else "never asked") in results.diagnoses[0].evidence


@pytest.mark.slow
@pytest.mark.parametrize("distribute", [DistributeResources, DistributeResourcesToTopJob])
def test_rays_scheduler_and_its_distributors(sweep, tmp_path, distribute):
    scheduler = ResourceChangingScheduler(
        tune.schedulers.ASHAScheduler(max_t=1000, grace_period=1000),
        distribute(reserve_resources={"CPU": 1}),
    )
    results = sweep(
        after_the_others(scales, tmp_path),
        LENGTHS,
        stop=FAR_OFF,
        cpus=4,
        scheduler=scheduler,
        metric="score",
        mode="max",
    )
    assert (
        results.errors == []
        and sizes(results[4])[-1] == 3
        and len(notes(tmp_path / "steps30")) == 30
    )


@pytest.mark.slow
def test_200_resizes_in_a_row_of_a_function_and_of_a_class(sweep, tmp_path):
    def function(config):
        for epoch in epochs_left(201):
            report_with_state({"cpus": held(), "epoch": epoch, "done": epoch == 201}, epoch)

    class Steps(tune.Trainable):
        epoch = 0

        def step(self):
            self.epoch += 1
            return {"cpus": held(), "epoch": self.epoch, "done": self.epoch == 201}

        def save_checkpoint(self, folder):
            return {"epoch": self.epoch}

        def load_checkpoint(self, state):
            self.epoch = state["epoch"]

    def allocate(controller, trial, result, scheduler):
        assert (
            controller.get_live_trials() == [trial]
            and controller._resource_updater.get_num_cpus() == 4
        )
        assert scheduler.base_trial_resources.required_resources == {"CPU": 1}
        return tune.PlacementGroupFactory([{"CPU": result["training_iteration"] % 4 + 1}])

    for trainable in (function, Steps):
        (result,) = sweep(
            trainable, cpus=4, scheduler=ResourceChangingScheduler(None, allocate), verbose=0
        )
        assert result.error is None and len(result.resizes) == 200
        assert list(result.metrics_dataframe["epoch"]) == list(range(1, 202))
        assert list(result.metrics_dataframe["cpus"]) == [step % 4 + 1 for step in range(201)]


def test_an_allocation_that_fails_or_cannot_fit_is_given_up(sweep):
    def train(config):
        assert held() == 1
        for epoch in epochs_left(4):
            report_with_state({}, epoch)

    def allocate(controller, trial, result, scheduler):
        return {"cpu": 2 if result["training_iteration"] < 3 else 9}

    results = sweep(train, scheduler=ResourceChangingScheduler(None, allocate))
    assert results.errors == [] and codes(results) == ["allocation-refused"]
    assert [resize.after["CPU"] for resize in results[0].resizes] == [2, 1]


def test_a_run_without_a_range_says_what_one_could_have_saved(sweep, capsys):
    sweep(scales, {"epochs": tune.grid_search([1, 20])}, cpus=4)
    assert (
        'With {"CPU": (1, 4)} as resources, the run might have been up to'
        in capsys.readouterr().out
    )


@pytest.mark.parametrize(
    ("resources", "message"),
    [
        ({"gpu": (0, 2)}, "start above 0"),
        ({"cpu": (4, 2)}, "must be .least, most."),
        ({"gpu": (0.5, 2)}, "whole numbers"),
        ({"cpu": (1, 2, 3)}, "least, most"),
    ],
)
def test_a_wrong_range_is_refused(resources, message):
    with pytest.raises(ValueError, match=message):
        tune.with_resources(scales, resources)


def test_a_restore_keeps_the_schedulers_range_and_may_be_given_it_again(tmp_path):
    stretto.init(num_cpus=3)
    options = {"name": "run", "storage_path": tmp_path, "config": {"epochs": 1}, "resume": "AUTO"}
    for samples in (1, 2):
        tune.run(scales, num_samples=samples, scheduler=ResourceChangingScheduler(), **options)
    results = tune.Tuner.restore(tmp_path / "run", scales, num_samples=3).fit()
    assert [result.metrics["cpus"] for result in results] == [3, 3, 3]


def test_a_trial_with_a_global_batch_is_resized_only_between_epochs(sweep):
    def train(config):
        from stretto import data

        for epoch in epochs_left(2):
            for step, _ in enumerate(data.range(6).iter_batches(global_batch_size=2), 1):
                # A whole pass inside the epoch, as validation makes.
                list(data.range(4).iter_batches(global_batch_size=2))
                report_with_state({"cpus": held()}, epoch if step == 3 else epoch - 1)

    (result,) = sweep(train, scheduler=ResourceChangingScheduler(None, lambda *_: {"cpu": 2}))
    assert list(result.metrics_dataframe["cpus"]) == [1, 1, 1, 2, 2, 2]
