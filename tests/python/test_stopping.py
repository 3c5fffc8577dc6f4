"""Stop rules, time limits and ASHA."""

import datetime
import itertools
import time

import pytest

from stretto import tune
from stretto.tune import stopper
from stretto.tune.schedulers import ASHAScheduler
from support import codes, is_alive, note, notes, rows_on_disk, touch, wait_for_file, wait_until


def endless():
    def climb(config):
        for step in itertools.count(1):
            tune.report(
                {"score": config.get("x", 1) * step, "flat": min(step, 3), "n": {"a": step}}
            )

    return climb


def iterations(results):
    return [result.metrics["training_iteration"] for result in results]


def test_a_dict_stops_when_any_key_reaches_its_value(sweep):
    results = sweep(endless(), {"x": tune.grid_search([1, 5])}, stop={"score": 10, "n/a": 4})
    assert iterations(results) == [4, 2]
    assert [row["done"] for row in rows_on_disk(results[1])] == [False, True]


@pytest.mark.parametrize(
    ("stop", "expected"),
    [
        (lambda trial_id, result: result["score"] > 6, 7),
        (stopper.MaximumIterationStopper(5), 5),
        (stopper.TrialPlateauStopper("flat", num_results=4), 6),
        (
            [
                stopper.MaximumIterationStopper(9),
                stopper.FunctionStopper(lambda _, r: r["flat"] == 2),
            ],
            2,
        ),
        (stopper.CombinedStopper(stopper.NoopStopper(), stopper.MaximumIterationStopper(3)), 3),
    ],
)
def test_other_forms_of_stop(sweep, stop, expected):
    assert iterations(sweep(endless(), num_samples=2, stop=stop)) == [expected] * 2


def test_a_subclass_of_a_built_in_stopper_runs_in_python(sweep):
    class Later(stopper.MaximumIterationStopper):
        def __call__(self, trial_id, result):
            return super().__call__(trial_id, result) and result["score"] % 2 == 0

    assert iterations(sweep(endless(), num_samples=2, stop=Later(3))) == [4, 4]


def test_stop_all_ends_an_endless_run(sweep):
    class Enough(tune.Stopper):
        results = 0

        def __call__(self, trial_id, result):
            self.results += 1
            return True

        def stop_all(self):
            return self.results >= 5

    assert iterations(sweep(endless(), num_samples=-1, stop=Enough(), cpus=1)) == [1] * 5
    plateau = stopper.ExperimentPlateauStopper("flat", top=3, mode="max")
    assert iterations(sweep(endless(), num_samples=-1, stop=plateau)[:1]) <= [5]


@pytest.mark.parametrize(
    "limit",
    [{"time_budget_s": datetime.timedelta(seconds=0.5)}, {"stop": stopper.TimeoutStopper(0.5)}],
)
def test_a_time_budget_needs_no_report(sweep, limit):
    results = sweep(lambda config: time.sleep(3600), num_samples=-1, **limit)
    assert results.num_terminated == len(results) <= 2


def test_a_restore_lengthens_a_timeout_and_lifts_the_limit_on_concurrency(sweep, tmp_path):
    def meet(config):
        wait_for_file(tmp_path / "restored")
        touch(tmp_path / tune.get_context().get_trial_id())
        wait_until(lambda: len(list(tmp_path.glob("*_0000[01]"))) == 2)
        return {"met": True}

    first = sweep(meet, num_samples=1, max_concurrent_trials=1, stop=stopper.TimeoutStopper(0.2))
    touch(tmp_path / "restored")
    options = {"stop": stopper.TimeoutStopper(600), "max_concurrent_trials": 0, "num_samples": 2}
    results = tune.Tuner.restore(first.experiment_path, meet, **options).fit()
    assert [it.metrics.get("met") for it in results] == [True, True]


@pytest.mark.slow
def test_a_trial_that_loops_is_killed_at_its_limit_and_its_slot_is_reused(sweep, tmp_path):
    def spin(config):
        import os
        import signal

        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        note(tmp_path / "pids", os.getpid())
        while config["hangs"]:
            pass
        return {"a": 1}

    stuck, healthy = sweep(spin, {"hangs": tune.grid_search([1, 0])}, trial_timeout_s=2, cpus=1)
    assert stuck.failure == "timeout" and "trial_timeout_s=2" in str(stuck.error)
    assert healthy.metrics["a"] == 1 and not is_alive(notes(tmp_path / "pids")[0][0])


def asha_sweep(sweep, values, trainable=None, **scheduler):
    return sweep(
        trainable or endless(),
        {"x": tune.grid_search(values)},
        metric="score",
        mode="max",
        scheduler=ASHAScheduler(**scheduler),
        cpus=1,
    )


def test_asha_stops_a_trial_that_is_strictly_below_the_earlier_quantile(sweep):
    # At the first rung the medians before each arrival are none, 4, 3, 4, 4 and 4.
    results = asha_sweep(sweep, [4, 2, 6, 4, 3, 9], max_t=8, reduction_factor=2)
    assert iterations(results) == [8, 1, 8, 2, 1, 8]
    assert not codes(results)


def test_a_nan_trial_stops_at_the_first_rung_and_is_never_best(sweep):
    values = [float("nan"), 5, 1, 6, 2, 7, 3, 8]
    results = asha_sweep(sweep, values, max_t=16)
    assert iterations(results) == [1, 16, 1, 16, 1, 16, 1, 16]
    assert results.get_best_result().config == {"x": 8}


def test_a_none_score_gives_one_warning_and_the_run_finishes(sweep, capsys):
    def late(config):
        for score in (None, config["x"], config["x"], config["x"]):
            tune.report({"score": score})

    results = asha_sweep(sweep, [1, 2, 3], late, max_t=4)
    assert iterations(results) == [4, 4, 4] and codes(results) == ["metric-not-a-number"]
    assert capsys.readouterr().err.count("not a number") == 1


def test_metric_and_mode_on_the_scheduler(sweep):
    scheduler = ASHAScheduler(metric="score", mode="max", max_t=2)
    results = sweep(endless(), num_samples=2, scheduler=scheduler)
    with pytest.raises(ValueError, match="needs a metric and a mode"):
        results.get_best_result()
    with pytest.raises(ValueError, match="both the run and the scheduler"):
        sweep(endless(), scheduler=scheduler, metric="score", mode="max")
