"""Ask and tell, in Python and through the installed C++ package."""

import subprocess
import sys
from pathlib import Path

import pytest

from stretto import tune
from support import ROOT


def test_a_study_learns_with_several_suggestions_open():
    study = tune.Study({"x": tune.uniform(-5, 5), "kind": tune.choice([abs, len])}, seed=0)
    assert study.best is None
    for _ in range(15):
        for trial in [study.ask() for _ in range(3)]:
            if trial.config["kind"] is len:
                study.fail(trial)
            else:
                study.tell(trial, abs(trial.config["x"] - 2))
    trial, value = study.best
    assert value == abs(trial.config["x"] - 2) < 0.1
    with pytest.raises(ValueError, match="already ended"):
        study.tell(trial, 0)


def test_a_grid_ends_and_a_scheduler_stops_the_worse_trials():
    scheduler = tune.schedulers.ASHAScheduler(max_t=100)
    study = tune.Study({"x": tune.grid_search([3, 2, 1])}, mode="max", scheduler=scheduler)
    steps = []
    while trial := study.ask():
        steps.append(
            next((n for n in range(1, 10) if not study.report(trial, trial.config["x"])), 9)
        )
        study.tell(trial)
    assert (steps, study.best) == ([9, 1, 1], ((0, {"x": 3}), 3))


@pytest.mark.examples
def test_an_outside_project_builds_against_the_installed_package(command):
    for words in (
        [
            "-S",
            f"{ROOT}/examples/cpp",
            "-B",
            "build",
            "-G",
            "Ninja",
            f"-DCMAKE_PREFIX_PATH={sys.prefix}",
        ],
        ["--build", "build", "-j1"],
    ):
        subprocess.run(["cmake", *words], check=True)

    def output_of(*words):
        return subprocess.run(words, check=True, capture_output=True, text=True).stdout

    assert float(output_of("build/ask_tell").split()[-1]) < 0.01
    assert "Resuming" not in output_of("build/sweep", "20")
    assert "Resuming" in output_of("build/sweep", "30")
    results = tune.ResultGrid.from_path("ray_results/descent")
    assert len(results) == 30
    assert {str(error) for error in results.errors} == {"diverged"}
    steps = [result.metrics.get("training_iteration") for result in results if not result.error]
    assert min(steps) < max(steps) == 27
    assert Path(results.get_best_result().checkpoint.path, "state").exists()
    # Each trial keeps one, and the run's best stays on top of that.
    assert len(list(Path("ray_results/descent").glob("*/checkpoint_*"))) <= 31

    command("run", "--param", "x=grid(1,4)", "--name", "trial", "--", "build/trial")
    assert [
        result.metrics["loss"] for result in tune.ResultGrid.from_path("ray_results/trial")
    ] == [1, 4]
