"""`stretto list`, and runs' names in place of their folders."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from support import wait_until

LOSS = ("--metric", "loss", "--mode", "min", "--total-cpus", 2)


@pytest.fixture
def start(command):
    def run(*options, program=("echo", "loss={x}"), status=0):
        command("run", "--param", "x=grid(3,2)", *LOSS, *options, "--", *program, status=status)

    return run


def listed(command, *words):
    return {run["name"]: run for run in json.loads(command("list", *words, "--json"))}


def test_it_shows_each_state_and_the_best_value(command, start):
    assert "There are no runs in" in command("list")
    start("--name", "good")
    start("--name", "group/bad", program=["false"], status=1)
    waits = ["sh", "-c", 'echo loss=7; touch "$0"; exec sleep 1000']
    drivers = {
        name: subprocess.Popen(
            ["stretto", "run", *map(str, LOSS), "--name", name, "--", *waits, name]
        )
        for name in ("live", "gone", "paused")
    }
    try:
        wait_until(lambda: [it.get("best") for it in listed(command).values()].count(7) == 3)
        drivers["gone"].kill()
        drivers["gone"].wait()
        command("stop", "paused")
        runs, table = listed(command), command("list").splitlines()
    finally:
        for driver in drivers.values():
            driver.kill()
            driver.wait()
    assert {name: run["state"] for name, run in runs.items()} == {
        "good": "finished",
        "group/bad": "finished",
        "live": "running",
        "gone": "killed",
        "paused": "interrupted",
    }
    assert (runs["good"]["best"], runs["good"]["trials"]) == (2, 2)
    assert (runs["group/bad"]["best"], runs["group/bad"]["failed_trials"]) == (None, 2)
    assert table[1].split()[:4] == ["good", "finished", "2/2", "loss=2"]
    assert table[-1].split()[:3] == ["live", "running", "0/1"]


def test_a_damaged_run_hides_no_other(command, start):
    for name in ("first", "second", "second"):
        start("--storage", "results", "--name", name)
    journal = Path("results/first/.stretto/run0001-0001.log")
    journal.write_bytes(journal.read_bytes()[:100] + b"damage" + journal.read_bytes()[106:])
    Path("results/notes.txt").write_text("no run")
    Path("results/empty/.stretto").mkdir(parents=True)
    runs = listed(command, "results")
    assert [(name, run["state"]) for name, run in runs.items()] == [
        ("first", "unreadable"),
        ("second/.stretto/run1", "finished"),
        ("second", "finished"),
    ]
    assert "run0001-0001.log" in runs["first"]["error"] in command("list", "results")
    for name in ("second", "second/.stretto/run1"):
        status = json.loads(command("status", f"results/{name}", "--json"))
        assert status["path"] == runs[name]["path"]


def test_it_refuses_what_is_no_folder(command):
    assert "There is no folder" in command("list", "absent", status=2)
    for name in ("list", "status", "clean"):
        assert "only from Python" in command(name, "s3://bucket/runs", status=2)


def path_of(command, name):
    return Path(json.loads(command("status", name, "--json"))["path"])


def test_commands_take_a_name(command, start, tmp_path):
    start("--name", "sweep10")
    stored = tmp_path / "ray_results/sweep10"
    # A folder of that name which is no run is not in the way.
    Path("sweep10").mkdir()
    assert path_of(command, "sweep10") == stored
    assert "x: 2" in command("best", "sweep10")
    command("resume", "sweep10", "--samples", 2)
    assert listed(command)["sweep10"]["trials"] == 4
    said = command("status", "sweep1", status=2)
    assert "no run named 'sweep1'" in said and "Did you mean 'sweep10'?" in said
    assert "does not exist" in command("status", "./sweep1", status=2)

    shutil.copytree(stored, "sweep10", dirs_exist_ok=True)
    assert path_of(command, "sweep10") == tmp_path / "sweep10"


def test_a_made_up_name_may_be_shortened(command, start):
    start()
    (first,) = listed(command)
    assert path_of(command, "echo").name == first
    assert "no run named 'ech'" in command("status", "ech", status=2)
    start()
    said = command("status", "echo", status=2)
    assert "any of 2 runs" in said and all(name in said for name in listed(command))
    for short in (first[-6:], first[:-1], f"ray_results/{first[-6:]}"):
        assert path_of(command, short).name == first
