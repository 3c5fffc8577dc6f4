"""Changing a run from outside, while it goes or before it is resumed."""

import json
import math
import random
import subprocess
from pathlib import Path

import pytest

import stretto
from stretto import _core, tune
from support import epochs_left, is_alive, notes, report_with_state, touch, wait_until

# Each trial notes every epoch, and goes on until the file "go" or "go-ID" exists.
ENDLESS = """
import json, os, sys, time
import stretto
from stretto import tune
from support import epochs_left, note, report_with_state

def train(config):
    number = int(tune.get_context().get_trial_id()[-5:])
    saves = config["saves"]
    for epoch in epochs_left(10**9) if saves else range(1, 10**9):
        note(f"{HERE}/log", number, epoch, os.getpid(), os.getenv("CUDA_VISIBLE_DEVICES") or "-")
        metrics = {"loss": config["x"], "epoch": epoch}
        report_with_state(metrics, epoch) if saves else tune.report(metrics)
        if os.path.exists(f"{HERE}/go") or os.path.exists(f"{HERE}/go-{number}"):
            return
        time.sleep(0.01)

HERE, options = os.getcwd(), json.loads(sys.argv[1])
gpus = options.pop("gpus", 0)
stretto.init(num_cpus=2, num_gpus=gpus)
trainable = tune.with_resources(train, {"gpu": 1}) if gpus else train
if tune.Tuner.can_restore("run"):
    tune.Tuner.restore("run", trainable).fit()
else:
    tune.Tuner(
        trainable,
        param_space={"x": tune.uniform(0, 1), "saves": options.pop("saves", True)},
        tune_config=tune.TuneConfig(metric="loss", mode="min", **options),
        run_config=tune.RunConfig("run", HERE, failure_config=tune.FailureConfig(3)),
    ).fit()
"""


def results():
    return tune.ResultGrid.from_path("run")


def statuses():
    return [trial.status for trial in tune.ExperimentAnalysis("run").trials]


def epochs_of(number):
    return [int(line[1]) for line in notes("log") if line[0] == str(number)]


def pids_of(number):
    return {int(line[2]) for line in notes("log") if line[0] == str(number)}


@pytest.fixture
def endless(scripts):
    def start(running=2, **options):
        driver = scripts.start(ENDLESS, json.dumps(options))
        wait_until(lambda: all(len(epochs_of(it)) > 1 for it in range(running)))
        return driver

    return start


def finish(driver):
    touch("go")
    assert driver.wait(60) == 0, driver.log.read_text()
    return results()


def loss_of(config):
    return {"loss": (math.log10(config["lr"]) + 0.5) ** 2}


def test_a_stopped_trial_ends_with_its_results_and_is_not_retried(endless, command):
    driver = endless(num_samples=3)
    assert "Done: stop " in command("stop", "run", 0)
    wait_until(lambda: epochs_of(2))
    (pid,) = pids_of(0)
    assert not is_alive(pid)
    assert "has already ended: stopped by you" in command("stop", "run", 0, status=2)
    found = finish(driver)
    assert [it.outcome for it in found] == ["interrupted", "completed", "completed"]
    assert found[0].checkpoint and found.num_errors == 0


@pytest.mark.parametrize("saves", [True, False])
def test_a_paused_trial_gives_up_its_slot_and_goes_on_where_it_was(endless, command, saves):
    driver = endless(num_samples=3, saves=saves)
    command("pause", "run", 0)
    wait_until(lambda: epochs_of(2))
    assert "was paused by you" in command("why", "run", 0)
    paused_at = epochs_of(0)[-1]
    touch("go-1")
    touch("go-2")
    wait_until(lambda: "trials-held" in driver.log.read_text())
    assert f"stretto continue {Path('run').absolute()} " in command("why", "run")
    assert epochs_of(0)[-1] == paused_at
    command("continue", "run", 0)
    wait_until(lambda: epochs_of(0)[-1] > paused_at)
    assert finish(driver).outcomes["completed"] == 3
    assert "[trials-held] Resolved" in command("why", "run")
    assert epochs_of(0) == list(range(1, len(epochs_of(0)) + 1))


def test_a_trial_that_would_lose_its_work_is_not_paused(endless, command):
    driver = endless(num_samples=2, saves=False, gpus=2)
    assert "cannot pause without losing its work" in command("pause", "run", 0, status=2)
    assert finish(driver).outcomes["completed"] == 2


def test_instructions_outlast_a_kill_and_are_carried_out_once(endless, scripts, command):
    driver = endless(num_samples=2)
    command("pause", "run", 1)
    command("set", "run", "--max-concurrent", 1)
    added = json.loads(command("add", "run", "--param", "x=7", "--json"))
    driver.kill()
    driver.wait()
    assert "Kept for the next resume" in command("stop", "run", 0)
    again = scripts.start(ENDLESS, "{}")
    wait_until(lambda: statuses()[0] == "TERMINATED" and statuses()[2] == "RUNNING")
    assert statuses()[1] == "PAUSED"
    command("continue", "run", 1)
    found = finish(again)
    assert [it.outcome for it in found] == ["interrupted", "completed", "completed"]
    assert (found[2].metrics["trial_id"], found[2].config["x"]) == (added["trial"], 7.0)
    assert _core.Settings.read("run").max_concurrent == 1


def test_a_lower_limit_pauses_trials_that_a_scheduler_would_not_resume(endless, command):
    driver = endless(num_samples=2, scheduler="asha(grace_period=100000,max_t=1000000)")
    command("set", "run", "--max-concurrent", 1)
    wait_until(lambda: sorted(statuses()) == ["PENDING", "RUNNING"])
    command("set", "run", "--max-concurrent", -1)
    wait_until(lambda: statuses() == ["RUNNING", "RUNNING"])
    assert finish(driver).outcomes["completed"] == 2


def test_a_lent_gpu_is_left_and_then_used_again(endless, command):
    driver = endless(num_samples=2, gpus=2)
    assert "no GPU named '5'" in command("set", "run", "--use-gpus", "5", status=2)
    command("set", "run", "--use-gpus", "1")
    wait_until(lambda: sorted(statuses()) == ["PENDING", "RUNNING"])
    moved = statuses().index("PENDING")
    seen = len(notes("log"))
    touch(f"go-{1 - moved}")
    wait_until(lambda: len(pids_of(moved)) == 2)
    assert {line[3] for line in notes("log")[seen:]} == {"1"}
    command("set", "run", "--use-gpus", "all")
    command("add", "run")
    wait_until(lambda: epochs_of(2))
    assert {line[3] for line in notes("log") if line[0] == "2"} == {"0"}
    finish(driver)


def test_an_added_trial_runs_next_and_may_go_on_from_another(endless):
    driver = endless(num_samples=4)
    run = tune.RunHandle("run")
    added = run.add({"x": 0.25}, from_trial=0)
    run.stop(run.results()[1])
    assert wait_until(lambda: epochs_of(2))[0] > 1
    assert not epochs_of(3)
    found = finish(driver)
    assert len(found) == 5 and found[2].metrics["trial_id"] == added
    assert found[2].config == {"x": 0.25, "saves": True}


def test_a_time_budget_that_is_set_ends_the_run(endless, command):
    driver = endless(num_samples=-1)
    assert "already taken" in command("set", "run", "--time-budget", "0.001", status=2)
    spent = json.loads(command("status", "run", "--json"))["seconds"]
    command("set", "run", "--time-budget", spent + 4)
    assert driver.wait(60) == 0
    assert results().outcomes["interrupted"] == 2


def test_a_pruned_trial_is_continued_to_its_end(sweep, command):
    def train(config):
        for epoch in epochs_left(8):
            report_with_state({"loss": config["x"], "epoch": epoch}, epoch)

    space = {"x": tune.grid_search([1, 2, 3])}
    found = sweep(train, space, cpus=1, metric="loss", mode="min", scheduler="asha")
    assert found[2].outcome == "pruned"
    assert "has run to its end" in command("continue", "run", 0, status=2)
    command("continue", "run", 2)
    found = tune.Tuner.restore("run", train).fit()
    assert [it.outcome for it in found] == ["completed", "pruned", "completed"]
    assert list(found[2].metrics_dataframe["epoch"]) == list(range(1, 9))


@pytest.mark.parametrize("search_alg", [None, "tpe", "repeater"])
def test_an_added_trial_takes_no_place_of_a_grids_point_or_a_first_config(sweep, search_alg):
    class Add(tune.Callback):
        def on_trial_start(self, iteration, trials, trial, **info):
            if len(trials) == 1:
                tune.RunHandle("run").add({"x": 99})

    def train(config):
        wait_until(lambda: not list(Path(config["run"], ".stretto").glob("inbox*/*")))
        return 1

    space = {"x": tune.grid_search([1, 2, 3, 4]), "run": str(Path("run").absolute())}
    options, wanted = {}, [1, 99, 2, 3, 4]
    if search_alg:
        space["x"] = tune.randint(0, 9)
        points = [{"x": x} for x in (1, 2, 3, 4)]
        options = {"search_alg": search_alg, "points_to_evaluate": points, "num_samples": 4}
    if search_alg == "repeater":
        options["search_alg"] = tune.search.Repeater(tune.search.create_searcher("tpe"), 2)
        wanted = [1, 99, 1, 2, 2]
    found = sweep(train, space, cpus=1, mode="min", callbacks=[Add()], **options)
    assert [it.config["x"] for it in found] == wanted


@pytest.mark.parametrize("search_alg", ["auto", "tpe"])
def test_a_widened_domain_is_searched_with_what_was_learned(sweep, command, search_alg):
    space = {"lr": tune.loguniform(1e-5, 1e-2), "other": tune.uniform(0, 1)}
    options = {"metric": "loss", "mode": "min", "search_alg": search_alg, "seed": 1}
    found = sweep(loss_of, space, cpus=1, num_samples=40, **options)
    (finding,) = [it for it in found.diagnoses if it.code == "best-at-bound"]
    assert "lr at the upper end of loguniform(1e-05, 0.01)" in finding.evidence
    subprocess.run(finding.fix.partition("widen it: ")[2], shell=True, check=True)
    found = tune.Tuner.restore("run", loss_of, num_samples=50).fit()
    # A searcher that began anew would spread these over four decades.
    assert sum(it.config["lr"] > 3e-3 for it in found[40:]) >= 7
    assert max(it.config["lr"] for it in found) > 0.03
    wider = {"lr": tune.loguniform(1e-3, 10)}
    found = tune.Tuner.restore("run", loss_of, num_samples=70, domains=wider).fit()
    assert len(found) == 70 and min(it.config["lr"] for it in found[50:]) >= 1e-3
    assert found.get_best_result().config["lr"] == pytest.approx(0.316, rel=0.5)


def test_a_bound_is_named_though_the_first_trials_learned_nothing(sweep):
    def train(config):
        number = int(tune.get_context().get_trial_id()[-5:])
        return {"loss": 2 + random.random() if number < 32 else 2 - config["x"] / 5}

    options = {"metric": "loss", "mode": "min", "seed": 0, "search_alg": "random", "cpus": 1}
    found = sweep(train, {"x": tune.uniform(2, 5)}, num_samples=300, reuse_actors=True, **options)
    (finding,) = [it for it in found.diagnoses if it.code == "best-at-bound"]
    assert "of the best 12 trials have x at the upper end" in finding.evidence


def test_a_searcher_that_settles_on_the_bound_of_an_idle_parameter_is_rarely_a_finding(sweep):
    def train(config):
        return {"loss": (config["a"] - 3.3) ** 2 + (config["b"] - 3) ** 2 + random.gauss(0, 0.02)}

    space = {name: tune.uniform(2, 5) for name in "abcd"}
    options = {"metric": "loss", "mode": "min", "search_alg": "tpe", "num_samples": 50, "cpus": 1}
    runs = [sweep(train, space, name=str(seed), seed=seed, **options) for seed in range(20)]
    assert sum(it.code == "best-at-bound" for run in runs for it in run.diagnoses) <= 3


def test_going_on_from_a_completed_trial_says_what_is_left(sweep, command):
    sweep(lambda config: report_with_state({"loss": 1}, 1), {"x": tune.uniform(0, 1)})
    assert "ran to its end" in command("add", "run", "--from", 0)


def test_a_live_command_run_takes_a_new_domain(command):
    script = "until [ -e go ]; do sleep 0.01; done; echo loss=$1"
    words = ["--param", "x=uniform(0,1)", "--metric", "loss", "--mode", "min", "--samples", "20"]
    words += ["--scheduler", "auto", "--storage", ".", "--name", "run", "--total-cpus", "2"]
    with subprocess.Popen(
        ["stretto", "run", *words, "--", "sh", "-c", script, "sh", "{x}"]
    ) as driver:
        try:
            wait_until(lambda: list(Path("run").glob("*/params.json"))[1:])
            command("set", "run", "--param", "x=uniform(5,6)", "--samples", 6)
        finally:
            touch("go")
    assert driver.returncode == 0
    assert [it.config["x"] >= 5 for it in results()] == [False] * 2 + [True] * 4


def test_values_choose_their_branch_of_a_conditional_space(sweep, command):
    def train(config):
        return 1

    forest = {"family": "rf", "depth": tune.randint(1, 9)}
    linear = {"family": "linear", "alpha": tune.loguniform(1e-3, 1)}
    space = {"model": tune.choice([forest, linear, {"family": "mean"}]), "fit": {"epochs": 3}}
    sweep(train, space, mode="min", search_alg="tpe")
    for words in (["depth=30"], ["model.family=linear", "epochs=5"], ["family=mean"]):
        command("add", "run", *(part for it in words for part in ("--param", it)))
    said = command("add", "run", "--param", "family=svm", status=2)
    assert "model/family cannot be svm: it is rf or linear or mean" in said
    said = command("add", "run", "--param", "family=rf", "--param", "alpha=1", status=2)
    assert "model/alpha" in said
    _, deep, plain, mean = (it.config for it in tune.Tuner.restore("run", train).fit())
    assert deep == {"model": {"family": "rf", "depth": 30}, "fit": {"epochs": 3}}
    assert set(plain["model"]) == {"family", "alpha"} and plain["fit"] == {"epochs": 5}
    assert mean["model"] == {"family": "mean"}


def test_what_a_resume_itself_sets_wins_over_what_has_waited(sweep, command):
    space = {"lr": tune.loguniform(1e-3, 1)}
    sweep(loss_of, space)
    command("set", "run", "--samples", 3)
    assert len(tune.Tuner.restore("run", loss_of).fit()) == 3
    command("set", "run", "--samples", 4)
    assert len(tune.Tuner.restore("run", loss_of, num_samples=6).fit()) == 6


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["stop", 9], "There is no trial '9'"),
        (["pause"], "Name at least one trial"),
        (["add", "--param", "lrr=1"], "The nearest is 'lr'"),
        (["add", "--param", "lr=fast"], "lr cannot be fast: it is loguniform(0.001, 1)"),
        (["add", "--param", "layers=2.5"], "layers cannot be 2.5"),
        (["add", "--from", 0], "has no checkpoint"),
        (["set"], "Name something to change"),
        (["set", "--param", "lr=loguniform(0,1)"], "--param"),
        (["set", "--param", "lr=grid(1,2)"], "cannot take up a grid"),
        (["set", "--param", "act=choice(a,b)"], "act is part of the grid"),
        (["set", "--samples", 1], "--samples is the total for the whole run, which already has 4"),
        (["set", "--max-concurrent", 0], "--max-concurrent must be at least 1"),
        (["set", "--use-gpus", 0], "The run has no GPUs"),
    ],
)
def test_a_bad_instruction_is_refused_and_changes_nothing(sweep, command, words, cause):
    space = {
        "lr": tune.loguniform(1e-3, 1),
        "layers": tune.randint(1, 4),
        "act": tune.grid_search(["relu", "tanh"]),
    }
    sweep(loss_of, space, num_samples=2)
    before = sorted(Path("run").rglob("*"))
    assert cause in command(words[0], "run", *words[1:], status=2)
    assert sorted(Path("run").rglob("*")) == before


def test_the_handle_refuses_as_the_command_does(sweep):
    sweep(loss_of, {"lr": tune.loguniform(1e-3, 1)}, num_samples=2)
    run = tune.RunHandle("run")
    with pytest.raises(ValueError, match="num_samples is the total"):
        run.set(num_samples=1)
    with pytest.raises(TypeError, match="use set"):
        run.add({"lr": tune.uniform(0, 1)})
    with pytest.raises(ValueError, match="The nearest is 'lr'"):
        tune.Tuner.restore("run", loss_of, domains={"Lr": tune.uniform(0, 1)}).fit()
    stretto.shutdown()
    run.set(domains={"lr": 0.5}, num_samples=3)
    assert tune.Tuner.restore("run", loss_of).fit()[2].config == {"lr": 0.5}
