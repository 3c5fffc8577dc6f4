"""Studies of `stretto.optuna`: processes, storage, and what goes wrong."""

import json
import math
import os
import pickle
from pathlib import Path

import pytest

import stretto
from stretto import optuna, tune
from stretto.optuna.trial import TrialState
from support import notes, touch, wait_for_file, wait_until

BOTH_WAYS = pytest.mark.parametrize("jobs", [1, 2])
seen = []


@pytest.fixture(autouse=True)
def two_cpus():
    stretto.init(num_cpus=2, num_gpus=0)


def branching(trial):
    """Its best is 0: the kind "net", with each width 40 and a rate of 1e-2."""
    if trial.suggest_categorical("kind", ["tree", "net"]) == "tree":
        return 2 + trial.suggest_int("depth", 1, 9)
    widths = [
        trial.suggest_int(f"width{at}", 8, 128, step=8)
        for at in range(trial.suggest_int("layers", 1, 3))
    ]
    rate = trial.suggest_float("rate", 1e-6, 1, log=True)
    return (math.log10(rate) + 2) ** 2 + sum(abs(it - 40) for it in widths) / 50


def square(trial):
    return trial.suggest_float("x", -5, 5) ** 2


def states(study):
    return [it.state.name for it in study.trials]


@pytest.mark.parametrize(("jobs", "sampler"), [(1, "tpe"), (2, "tpe"), (1, "auto"), (2, "auto")])
def test_the_searchers_learn_a_space_with_branches_and_loops(jobs, sampler):
    study = optuna.create_study(sampler=optuna.samplers.BaseSampler(sampler, seed=0))
    study.optimize(branching, n_trials=80, n_jobs=jobs)
    assert states(study) == ["COMPLETE"] * 80
    for trial in study.trials:
        layers = [f"width{at}" for at in range(trial.params.get("layers", 0))]
        assert set(trial.params) in ({"kind", "depth"}, {"kind", "layers", "rate", *layers})
        assert branching(trial) == trial.value
    # One random draw in eleven is that good.
    assert sum(it.value < 1.5 for it in study.trials[40:]) > 12
    assert [it.config for it in tune.ResultGrid.from_path(study.path)] == [
        it.params for it in study.trials
    ]


@BOTH_WAYS
def test_a_range_may_depend_on_another_parameter(jobs):
    def objective(trial):
        low = trial.suggest_float("low", 0, 10)
        return trial.suggest_float("high", low, low + 1) - trial.suggest_float(
            "q", 0.1, 1, step=0.2
        )

    study = optuna.create_study()
    study.optimize(objective, n_trials=40, n_jobs=jobs)
    assert all(0 <= it.params["high"] - it.params["low"] <= 1 for it in study.trials)
    assert {it.params["q"] for it in study.trials} <= {0.1, 0.3, 0.5, 0.7, 0.9}


def test_jobs_are_processes_with_a_gpu_each_in_the_scripts_folder():
    def objective(trial):
        touch(f"started-{trial.number}")
        wait_for_file(f"started-{1 - trial.number}")
        trial.set_user_attr("place", (os.getpid(), os.environ["CUDA_VISIBLE_DEVICES"]))
        return 0

    stretto.shutdown()
    stretto.init(num_cpus=2, num_gpus=2)
    study = optuna.create_study()
    study.optimize(objective, n_trials=2, n_jobs=2)
    pids, gpus = zip(*(it.user_attrs["place"] for it in study.trials), strict=True)
    assert len({*pids, os.getpid()}) == 3 and set(gpus) == {"0", "1"}


@BOTH_WAYS
def test_an_attribute_may_be_a_large_object(jobs):
    def objective(trial):
        trial.set_user_attr("model", bytearray([trial.number]) * 3_000_000)
        return -trial.number

    study = optuna.create_study()
    study.optimize(objective, n_trials=3, n_jobs=jobs)
    assert study.best_trial.user_attrs["model"] == bytearray([2]) * 3_000_000


def test_writes_to_the_scripts_variables_come_back_or_are_named():
    class Keeper:
        best = None

        def __init__(self):
            self.count = 0

        def __call__(self, trial):
            self.count += 1
            return 0

    def objective(trial):
        nonlocal latest
        latest = trial.number + 1
        seen.append(latest)
        return 0

    latest, study = 0, optuna.create_study()
    study.optimize(objective, n_trials=2)
    assert (latest, seen[-2:]) == (2, [1, 2])
    with pytest.warns(UserWarning, match="has changed latest, seen in a process of its own"):
        study.optimize(objective, n_trials=2, n_jobs=2)
    with pytest.warns(UserWarning, match=r"has changed Keeper\.count"):
        study.optimize(Keeper(), n_trials=2, n_jobs=2)


@pytest.mark.filterwarnings("error")
def test_an_objective_that_only_reads_gets_no_warning():
    table = {"offset": [1, 2]}

    def objective(trial):
        return square(trial) + table["offset"][0] + len(os.environ) + len(optuna.__all__)

    optuna.create_study().optimize(objective, n_trials=4, n_jobs=2)


@BOTH_WAYS
def test_an_error_is_raised_unless_it_is_caught(jobs):
    def objective(trial):
        trial.suggest_float("x", 0, 1)
        if trial.number == 9:
            raise KeyError("gone")
        return 1 / (trial.number // 7)

    study = optuna.create_study()
    study.optimize(objective, n_trials=8, n_jobs=jobs, catch=ZeroDivisionError)
    assert states(study) == ["FAIL"] * 7 + ["COMPLETE"]
    with pytest.raises(KeyError, match="gone"):
        study.optimize(objective, n_trials=50, n_jobs=jobs, catch=[ZeroDivisionError])
    assert study.trials[9].state is TrialState.FAIL and "x" in study.trials[9].params


@BOTH_WAYS
def test_a_timeout_lets_the_running_trials_end(jobs):
    def objective(trial):
        import time

        time.sleep(1.5)
        return 0

    study = optuna.create_study()
    study.optimize(objective, timeout=1, n_jobs=jobs)
    assert set(states(study)) <= {"COMPLETE"} and len(study.trials) <= jobs


@BOTH_WAYS
@pytest.mark.parametrize("who", ["callback", "objective"])
def test_a_study_is_stopped_from_inside(jobs, who):
    def objective(trial):
        if who == "objective" and trial.number == 5:
            trial.study.stop()
        return square(trial)

    study, called = optuna.create_study(), []
    callbacks = [lambda _, trial: called.append(trial.number)]
    callbacks += [optuna.study.MaxTrialsCallback(6)] * (who == "callback")
    study.optimize(objective, n_jobs=jobs, callbacks=callbacks)
    assert sorted(called) == list(range(len(study.trials))) and set(states(study)) == {"COMPLETE"}
    assert len(called) == 6 if jobs == 1 else len(called) >= 6


@BOTH_WAYS
def test_enqueued_trials_come_first_and_count(jobs):
    study = optuna.create_study()
    for x in (1, 2, 3):
        study.enqueue_trial({"x": x}, user_attrs={"why": x})
    study.optimize(square, n_trials=2, n_jobs=jobs)
    assert states(study) == ["COMPLETE", "COMPLETE", "WAITING"]
    study.optimize(square, n_trials=2, n_jobs=3 - jobs)
    assert [(it.value, it.user_attrs) for it in study.trials[:3]] == [
        (x * x, {"why": x}) for x in (1, 2, 3)
    ]
    assert len(study.trials) == 4


@BOTH_WAYS
def test_a_grid_ends_by_itself(jobs):
    grid = {"x": [-1, 0.5, 2], "kind": ["a", None]}
    study = optuna.create_study(sampler=optuna.samplers.GridSampler(grid))
    for count in (2, 100):
        study.optimize(
            lambda it: square(it) + len(str(it.suggest_categorical("kind", grid["kind"]))),
            count,
            n_jobs=jobs,
        )
    assert len(study.trials) == len({tuple(it.params.values()) for it in study.trials}) == 6
    assert study.best_params == {"x": 0.5, "kind": "a"}


@pytest.mark.parametrize(
    "pruner", ["auto", optuna.pruners.HyperbandPruner(), optuna.pruners.SuccessiveHalvingPruner()]
)
@BOTH_WAYS
def test_a_pruner_only_advises(jobs, pruner):
    def objective(trial, heeds):
        x = trial.suggest_float("x", 0, 1)
        for step in range(12):
            trial.report(x + 1 / (1 + step), step)
            if trial.should_prune() and heeds:
                raise optuna.TrialPruned
        return x

    study = optuna.create_study(pruner=pruner, sampler=optuna.samplers.RandomSampler(0))
    study.optimize(lambda it: objective(it, True), n_trials=40, n_jobs=jobs)
    study.optimize(lambda it: objective(it, False), n_trials=10, n_jobs=jobs)
    assert states(study)[:40].count("PRUNED") >= 8 and states(study)[40:] == ["COMPLETE"] * 10
    assert tune.ResultGrid.from_path(study.path).outcomes["pruned"] == states(study).count("PRUNED")


STORED = """
import os, sys
from stretto import optuna
from support import first_time, note, wait_for_file

def objective(trial):
    x = trial.suggest_float("x", -5, 5)
    trial.report(x, 0)
    note("log", trial.number, x)
    if trial.number == 3 and first_time("hung"):
        wait_for_file("never")
    return x * x

study = optuna.create_study(study_name="a/b", storage="sqlite:///db.sqlite3", load_if_exists=True)
study.optimize(objective, n_trials=6, n_jobs=int(sys.argv[1]))
"""


@BOTH_WAYS
def test_a_stored_study_goes_on_after_a_kill(scripts, command, jobs):
    first = scripts.start(STORED, jobs)
    wait_until(lambda: os.path.exists("hung"))
    study = optuna.load_study(study_name="a/b", storage="sqlite:///db.sqlite3")
    ended = 3 if jobs == 1 else 5
    wait_until(lambda: states(study).count("COMPLETE") == ended)
    assert json.loads(command("status", study.path, "--json"))["state"] == "running"
    with pytest.raises(stretto.exceptions.ExperimentInUseError):
        study.enqueue_trial({"x": 1})
    first.kill()
    first.wait()
    scripts.run(STORED, 3 - jobs)
    assert states(study) == ["COMPLETE"] * (ended + 6)
    assert [float(x) for number, x in notes("log") if number == "3"] == [
        study.trials[3].params["x"]
    ] * 2


def test_a_trial_is_told_of_by_a_later_process(scripts):
    ask = """
        from stretto import optuna
        trial = optuna.create_study(study_name="s", storage="here", load_if_exists=True).ask()
        print(trial.number, trial.suggest_int("n", 0, 10**6))
        """
    asked = [list(map(int, scripts.run(ask).split())) for _ in range(2)]
    study = optuna.load_study(study_name=None, storage="here")
    told = [study.tell(number, 1.0) for number, _ in asked]
    assert [[it.number, it.params["n"]] for it in told] == asked and asked[1][0] == 1


def test_studies_are_listed_pickled_and_deleted():
    study = optuna.create_study(study_name="one", storage="here", direction="maximize")
    study.set_user_attr("data", "iris")
    with pytest.raises(optuna.exceptions.DuplicatedStudyError):
        optuna.create_study(study_name="one", storage="here")
    with pytest.raises(ValueError, match="other directions"):
        optuna.create_study(
            study_name="one", storage="here", direction="minimize", load_if_exists=True
        )
    assert optuna.load_study(study_name="one", storage="here").user_attrs == {"data": "iris"}
    assert optuna.get_all_study_names("here") == ["one"]
    optuna.delete_study(study_name="one", storage="here")
    assert optuna.get_all_study_names("here") == []

    study = optuna.create_study()
    study.optimize(square, n_trials=3)
    pickled, trials, path = pickle.dumps(study), study.trials, study.path
    del study
    wait_until(lambda: __import__("gc").collect() >= 0 and not Path(path).exists())
    assert pickle.loads(pickled).trials == trials


def test_optuna_need_not_be_installed(scripts):
    source = """
        import sys
        sys.modules["optuna"] = None
        from stretto import optuna
        study = optuna.create_study()
        study.optimize(lambda trial: trial.suggest_int("x", 3, 3), n_trials=2, n_jobs=2)
        print(study.best_params)
        study.to_optuna()
        """
    said = scripts.run(source, status=1)
    assert "{'x': 3}" in said and "pip install optuna" in said


def test_a_tuner_takes_an_objective_and_restores_it(sweep):
    found = sweep(branching, mode="min", search_alg="auto", num_samples=30, seed=0)
    assert all(
        branching(optuna.trial.FixedTrial(it.config)) == it.metrics["_metric"] for it in found
    )
    assert all(json.loads(Path(it.path, "params.json").read_text()) == it.config for it in found)
    tune.RunHandle("run").add({"kind": "tree", "depth": 77})
    found = tune.Tuner.restore("run", branching, num_samples=35).fit()
    assert len(found) == 36 and found[30].config == {"kind": "tree", "depth": 77}


@pytest.mark.parametrize(
    ("call", "kind", "cause"),
    [
        (lambda: optuna.create_study(storage="mysql://host/db"), ValueError, "Pass a folder"),
        (lambda: optuna.create_study(direction="max"), ValueError, '"minimize" or "maximize"'),
        (lambda: optuna.samplers.BruteForceSampler, AttributeError, "Its samplers are"),
        (lambda: optuna.integration, AttributeError, "optuna_integration"),
        (lambda: optuna.create_study(sampler=object()), TypeError, "stretto.optuna.samplers"),
        (
            lambda: optuna.create_study(pruner=optuna.pruners.PercentilePruner(101)),
            ValueError,
            "0 to 100",
        ),
        (
            lambda: type("Own", (optuna.samplers.BaseSampler,), {"sample_relative": id}),
            TypeError,
            "never ask",
        ),
    ],
)
def test_what_cannot_work_is_refused(call, kind, cause):
    with pytest.raises(kind, match=cause):
        call()


def test_an_option_that_has_no_effect_is_named():
    with pytest.warns(UserWarning, match="does not use multivariate=False"):
        optuna.samplers.TPESampler(multivariate=False, constant_liar=True)
