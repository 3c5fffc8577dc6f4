"""`stretto clean`."""

import json
import os
import pty
import shutil
import subprocess
from pathlib import Path

import pytest

from stretto import tune
from stretto.tune.schedulers import ASHAScheduler, PopulationBasedTraining
from stretto.tune.search import TPESearch
from support import (
    PATIENCE_S,
    ROOT,
    checkpoint_names,
    epochs_left,
    report_with_state,
    state_in,
    wait_until,
)

LOSS = {"metric": "loss", "mode": "min"}
THREE = {"x": tune.grid_search([0, 10, 20])}
# Trial 0 saves four checkpoints and then waits for the file "go". Trial 1 is better, and ends.
WAITS = """
step=$(cat "$STRETTO_RESUME_DIR/step" 2>/dev/null || echo 0)
while [ $step -lt 6 ]; do
  step=$((step + 1))
  [ "$1$step" != 15 ] || until [ -e go ]; do sleep 0.01; done
  mkdir "$STRETTO_CHECKPOINT_DIR/$step" && echo $step >"$STRETTO_CHECKPOINT_DIR/$step/step"
  echo "loss=$1$step checkpoint=$step"
done
"""


def dips(config):
    """Its best checkpoint is number 1, and its last number 3."""
    for epoch in epochs_left(4):
        if config["x"] == 30 and epoch == 4:
            raise ValueError("no more")
        report_with_state({"loss": config["x"] + abs(epoch - 2), "size": -config["x"]}, epoch)


def left(path="run"):
    """The numbers of each trial's checkpoints, which the journal and the disk must agree on."""
    found = []
    for result in tune.ResultGrid.from_path(path):
        listed = sorted(os.path.basename(it.path) for it, _ in result.best_checkpoints or [])
        assert listed == checkpoint_names(result)
        found.append([int(name[-6:]) for name in listed])
    return found


def status_of(command, path="run"):
    return json.loads(command("status", path, "--json"))


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("", [[1, 3], [1, 3], [1, 3]]),
        ("--keep best", [[1, 3], [1], [1]]),
        ("--keep last", [[1, 3], [3], [3]]),
        ("--keep-trials 2", [[0, 1, 2, 3], [0, 1, 2, 3], []]),
        ("--keep-trials 2 --keep best", [[1, 3], [1], []]),
        ("--keep-trials 1 --keep last --metric size --mode min", [[1, 3], [], [0, 3]]),
    ],
)
def test_each_rule_leaves_the_run_and_its_best(sweep, command, rule, expected):
    sweep(dips, THREE, **LOSS)
    before = status_of(command)
    command("clean", "run", *rule.split(), "--yes")
    assert left() == expected and status_of(command) == before
    results = tune.ResultGrid.from_path("run")
    assert state_in(results.get_best_report().checkpoint) == 2
    assert state_in(results.get_best_result().checkpoint) == 4
    assert "nothing to delete" in command("clean", "run", *rule.split())

    assert len(tune.Tuner.restore("run", dips, num_samples=2).fit()) == 6
    assert left() == expected + [[0, 1, 2, 3]] * 3


def answer_on_terminal(answer):
    ours, theirs = pty.openpty()
    process = subprocess.Popen(
        ["stretto", "clean", "run"], stdin=theirs, stdout=theirs, stderr=theirs
    )
    os.close(theirs)
    said = b""
    while b"[y/N]" not in said:
        said += os.read(ours, 4096)
    os.write(ours, answer())
    process.wait(PATIENCE_S)
    os.close(ours)
    return process.returncode, said.decode()


def test_it_shows_what_would_go_and_asks(sweep, command):
    sweep(dips, THREE, **LOSS)
    everything = left()
    plan = json.loads(command("clean", "run", "--dry-run", "--json"))
    assert (plan["deleted"], plan["bytes"], len(plan["checkpoints"])) == (False, 6, 6)
    assert "Pass --yes to delete 6 checkpoints (6 bytes)" in command("clean", "run", status=2)
    status, said = answer_on_terminal(lambda: b"\n")
    assert status == 0 and "0, 2" in said and "Delete 6 checkpoints (6 bytes)?" in said
    assert left() == everything

    def extend_first():
        tune.Tuner.restore("run", dips, num_samples=2).fit()
        return b"y\n"

    assert answer_on_terminal(extend_first)[0] == 4 and left() == everything * 2
    assert answer_on_terminal(lambda: b"y\n")[0] == 0 and left() == [[1, 3]] * 6


def test_bad_rules_are_refused(sweep, command):
    sweep(dips, THREE)
    for rule, error in {
        "": "--metric loss --mode min, or pass --keep last",
        "--metric los --mode min": "No trial has a value of 'los'",
        "--metric loss": "Say what is best",
        "--keep none": "best, last or best,last",
        "--keep-trials 0": "at least 1",
    }.items():
        assert error in command("clean", "run", *rule.split(), "--yes", status=2)
    assert left() == [[0, 1, 2, 3]] * 3
    command("clean", "run", "--keep", "last", "--yes")
    assert left() == [[3]] * 3


def test_what_a_restore_reopens_stays(sweep, command):
    scheduler = ASHAScheduler(max_t=3, grace_period=3)
    sweep(dips, THREE, **LOSS, scheduler=scheduler)
    said = command("clean", "run", "--keep-trials", 1, "--keep", "best", "--yes")
    assert "a restore could go on from (2)" in said and left() == [[1, 2], [2], [2]]
    results = tune.Tuner.restore("run", dips, max_t=4).fit()
    assert [it.metrics["iterations_since_restore"] for it in results] == [1, 1, 1]


def test_a_failed_trial_keeps_what_a_retry_starts_from(sweep, command):
    sweep(dips, {"x": tune.grid_search([0, 30])}, **LOSS)
    command("clean", "run", "--keep-trials", 1, "--yes")
    assert left() == [[0, 1, 2, 3], [2]]


def test_what_waiting_instructions_need_stays(sweep, command):
    scheduler = ASHAScheduler(max_t=9, grace_period=2, reduction_factor=2)
    sweep(dips, {"x": tune.grid_search([0, 10, 20, 25])}, **LOSS, scheduler=scheduler, cpus=1)
    assert left() == [[0, 1, 2, 3], [0, 1], [0, 1], [0, 1]]
    command("continue", "run", 1)
    command("add", "run", "--from", 2)
    command("clean", "run", "--keep-trials", 1, "--yes")
    assert left() == [[0, 1, 2, 3], [1], [1], []]
    results = tune.Tuner.restore("run", dips).fit()
    assert results[1].metrics["iterations_since_restore"] == 2
    assert results[4].metrics_dataframe["loss"][0] == 21


def test_a_live_run_is_refused_and_a_killed_one_goes_on(command):
    Path("train.sh").write_text(WAITS)
    options = "--storage . --name run --param x=grid(1,-1) --metric loss --mode min --total-cpus 2"
    driver = subprocess.Popen(["stretto", "run", *options.split(), "--", "sh", "train.sh", "{x}"])
    try:
        wait_until(lambda: len(list(Path("run").glob("*/checkpoint_*"))) == 10)
        wait_until(lambda: status_of(command)["counts"]["TERMINATED"] == 1)
        wait_until(lambda: tune.ResultGrid.from_path("run")[0].metrics.get("loss") == 14)
        assert f"in use by process {driver.pid}" in command("clean", "run", "--yes", status=4)
    finally:
        driver.kill()
        driver.wait()
    with open("run/.stretto/run0001-0001.log", "ab") as journal:
        journal.write(b"torn")
    before = status_of(command)
    command("clean", "run", "--keep-trials", 1, "--keep", "best", "--yes")
    assert left() == [[0, 3], [5]]
    assert status_of(command) == before and before["state"] == "killed"
    Path("go").touch()
    command("resume", "run")
    assert tune.ResultGrid.from_path("run")[0].metrics["iterations_since_restore"] == 2


def test_a_clean_that_was_cut_off_is_finished(sweep, command):
    result = sweep(dips, THREE, **LOSS)[0]
    shutil.copytree(f"{result.path}/checkpoint_000000", "copy")
    command("clean", "run", "--yes")
    shutil.copytree("copy", f"{result.path}/checkpoint_000000")
    assert "Deleted 1 checkpoint " in command("clean", "run", "--yes")
    assert left() == [[1, 3]] * 3


def fails_as_a_clone(config):
    state = state_in(tune.get_checkpoint(), {"epoch": 0, "owner": tune.get_trial_id()})
    if state["owner"] != tune.get_trial_id() and not os.environ.get("MENDED"):
        raise ValueError("a clone")
    for epoch in range(state["epoch"] + 1, 7):
        report_with_state({"loss": config["x"] - epoch}, {**state, "epoch": epoch})


def test_a_clones_source_stays(sweep, command, monkeypatch):
    scheduler = PopulationBasedTraining(
        "training_iteration",
        perturbation_interval=2,
        hyperparam_mutations={"x": [0, 10]},
        synch=True,
    )
    first, clone = sweep(
        fails_as_a_clone, {"x": tune.grid_search([0, 10])}, **LOSS, scheduler=scheduler
    )
    assert clone.error and not first.error
    assert "clones go on from (1)" in command("clean", "run", "--keep", "best", "--yes")
    assert left() == [[1, 5], [1]]
    monkeypatch.setenv("MENDED", "1")
    results = tune.Tuner.restore("run", fails_as_a_clone, resume_errored=True).fit()
    assert state_in(results[1].checkpoint)["owner"] == first.metrics["trial_id"]


def test_the_front_of_several_objectives_stays(sweep, command):
    search = TPESearch(
        metric=["loss", "size"],
        mode=["min", "min"],
        points_to_evaluate=[{"x": x} for x in (0, 5, 9)],
    )
    sweep(dips, {"x": tune.randint(0, 10)}, search_alg=search, num_samples=3)
    command("clean", "run", "--keep-trials", 1, "--metric", "loss", "--mode", "min", "--yes")
    assert left() == [[0, 1, 2, 3], [3], [0, 3]]


def test_the_front_within_the_constraints_stays(sweep, command):
    def train(config):
        x = config["x"]
        report_with_state({"loss": x, "size": abs(x - 20), "memory": -x}, 1)

    aims = {"metric": ["loss", "size"], "mode": ["min", "min"], "constraints": ["memory < -25"]}
    sweep(train, {"x": tune.grid_search([0, 20, 30, 40])}, **aims)
    command("clean", "run", "--keep-trials", 1, "--metric", "loss", "--mode", "min", "--yes")
    assert left()[2:] == [[0], []]


def test_a_run_of_the_first_format(command):
    shutil.copytree(f"{ROOT}/tests/python/stored/format1/training", "run")
    before = status_of(command)
    command("clean", "run", "--keep", "last", "--yes")
    assert sorted(it.name for it in Path("run").glob("checkpoint_*")) == ["checkpoint_000001"]
    assert status_of(command) == before


@pytest.mark.servers
@pytest.mark.parametrize("limits", [["noappend", "norename"], ["nodirrename"]], ids="-".join)
def test_a_run_on_a_mount(sweep, command, mount, limits):
    storage = mount(limits=limits)
    sweep(dips, THREE, **LOSS, storage_path=storage)
    (copy,) = Path(".cache/stretto/mounts").rglob("run")
    assert "only the working copy" in command("clean", copy, "--yes", status=2)
    assert "finished" in command("list", storage)
    command("clean", storage / "run", "--yes")
    assert left(storage / "run") == [[1, 3]] * 3
    tune.Tuner.restore(storage / "run", dips, num_samples=2).fit()
    assert left(storage / "run") == [[1, 3]] * 3 + [[0, 1, 2, 3]] * 3
