"""What the console, `stretto status` and `stretto compare` say of spaces, fronts and runs."""

import json
import re

import pytest

from stretto import tune
from stretto.tune.search.optuna import OptunaSearch

UNIT = tune.uniform(0, 1)


def table_in(said):
    """The header and the rows of the table of trials, each as a list of its filled cells."""
    lines = said.splitlines()
    start = max(at for at, line in enumerate(lines) if line.startswith("  trial "))
    return [re.split(r"  +", line.strip()) for line in lines[start:] if line.startswith("  ")]


@pytest.mark.parametrize(
    ("options", "columns", "branches"),
    [
        (
            [{"family": "rf", "depth": UNIT, "jobs": 1}, {"family": "svm", "C": UNIT}],
            ["m", "m/C", "m/depth"],
            ["rf", "svm"],
        ),
        (["adam", {"name": "sgd", "momentum": UNIT}], ["m", "m/momentum"], ["adam", "sgd"]),
        ([{"rf": {"depth": UNIT}}, {"svm": UNIT}], ["m", "m/rf/depth", "m/svm"], ["rf", "svm"]),
        ([("rf", UNIT), ("svm", 1.5)], ["m", "m/1"], ["rf", "svm"]),
        ([[UNIT], [UNIT, UNIT]], ["m", "m/0", "m/1"], ["1 item", "2 items"]),
        ([{"kind": "a", "n": 1}, {"kind": "b", "n": 2}], ["m", "m/n"], ["a", "b"]),
        ([{"n": 1, "same": 0}, {"n": 2, "same": 0}], ["m/n"], ["1", "2"]),
        ([[64], [64, 32]], ["m"], ["[64]", "[64, 32]"]),
    ],
)
def test_a_branch_and_its_parameters_are_columns(sweep, command, options, columns, branches):
    sweep(lambda config: {"n": len(config)}, {"m": tune.grid_search(options)})
    header, *rows = table_in(command("status", "run"))
    assert header[5:] == columns and [row[5] for row in rows] == branches


def test_the_summary_names_the_best_branch_and_only_its_parameters(sweep, capsys):
    kernel = tune.choice([{"type": "rbf", "gamma": UNIT}, {"type": "linear"}])
    models = [{"family": "rf", "depth": tune.randint(2, 3)}, {"family": "svm", "kernel": kernel}]

    def train(config):
        return {"loss": float(config["model"].get("kernel", {}).get("type") != "linear")}

    options = {"metric": "loss", "mode": "min", "num_samples": 30, "seed": 0}
    sweep(train, {"model": tune.choice(models)}, **options)
    said = capsys.readouterr().out
    assert re.search(r"Best loss: 0 in \w+, with model=svm, model/kernel=linear\n", said)
    assert "(model=rf, model/depth=2)" in said and "{'" not in said
    assert table_in(said)[0][5:] == ["model", "model/kernel"]


@pytest.mark.parametrize("metrics", [["error", "size"], ["error", "size", "third"]])
def test_several_objectives_show_their_front(sweep, command, capsys, metrics):
    def train(config):
        return {
            "other": 0,
            "error": config["x"] + config["waste"],
            "size": -config["x"],
            "third": 1,
        }

    points = [{"x": x / 20, "waste": waste} for x in range(12) for waste in (0.0, 1.0)]
    searcher = OptunaSearch(metric=metrics, mode=["min"] * len(metrics), points_to_evaluate=points)
    results = sweep(train, {"x": UNIT, "waste": UNIT}, search_alg=searcher, num_samples=24)
    front = [result.trial_id for result in results if result.config["waste"] == 0]
    for said in (capsys.readouterr().out, command("status", "run")):
        aims = ", ".join(f"{metric} (min)" for metric in metrics)
        assert f"Pareto front of {aims}: 12 trials, of which 8 are shown" in said
        header, *rows = table_in(said)
        assert header[4 : 4 + len(metrics)] == metrics
        shown = [row[0] for row in rows]
        assert set(shown) < set(front) and (shown[0], shown[-1]) == (front[0], front[-1])
    listed = json.loads(command("status", "run", "--json"))["front"]
    assert [trial["trial_id"] for trial in listed] == front


SCRIPT = """
    import sys
    import stretto, model
    from stretto import tune

    stretto.init(num_cpus=1)
    name, epochs, *values = sys.argv[1:]
    tune.Tuner(
        lambda config: {"loss": model.loss(config["x"])},
        param_space={"x": tune.grid_search([*map(int, values)]), "epochs": int(epochs), "seed": 1},
        tune_config=tune.TuneConfig(metric="loss", mode="min"),
        run_config=tune.RunConfig(name=name, storage_path="."),
    ).fit()
"""


def compared_rows(said):
    """Maps a section and a row's name to whether the row is marked, and its filled cells."""
    rows = {}
    for line in said.splitlines()[1:-1]:
        if line[2] not in "* ":
            section = line.strip()
        else:
            name, *cells = re.split(r"  +", line[4:])
            rows[section, name] = (line[2] == "*", *cells)
    return rows


def test_compare_sets_outcomes_spaces_configs_and_code_side_by_side(scripts, command, tmp_path):
    (tmp_path / "model.py").write_text("loss = lambda x: x + 0.5")
    scripts.run(SCRIPT, "first", 10, 9, 7, 8, 5)
    (tmp_path / "model.py").write_text("loss = lambda x: x + 0.25")
    scripts.run(SCRIPT, "second", 20, 3, 2)

    said = command("compare", "first", "second")
    rows = compared_rows(said)
    assert said.splitlines()[0].split() == ["first", "second"]
    assert rows["Outcome", "state"] == (False, "finished", "finished")
    assert rows["Outcome", "best value"] == (True, "5.5", "2.25")
    assert rows["Best value after", "1 trial"] == (True, "9.5", "3.25")
    assert rows["Best value after", "3 trials"] == (True, "7.5")
    assert rows["Space", "x"] == (True, "grid(9, 7, 8, 5)", "grid(3, 2)")
    assert rows["Space", "epochs"] == (True, "10", "20") and rows["Space", "seed"] == (
        False,
        "1",
        "1",
    )
    assert rows["Best config", "x"] == (True, "5", "2")
    assert rows["Code", "model.py"][0] and ("Code", "pytest") not in rows
    assert int(rows["Code", "packages that are the same"][1]) > 1

    first, second = json.loads(command("compare", "first", "second", "--json"))
    assert (first["best_config"], second["outcome"]["best value"]) == ({"x": 5}, 2.25)
    assert first["packages"] == second["packages"] and first["files"] != second["files"]


def test_compare_takes_any_runs_and_refuses_what_is_not_two(sweep, command, tmp_path):
    earlier = sweep(lambda config: None)
    sweep(lambda config: 1 / 0, {"x": UNIT}, metric="loss", mode="min")
    command("run", "--param", "x=3", "--storage", ".", "--name", "echo", "--", "echo", "a={x}")
    said = command("compare", earlier.experiment_path, "run", "echo")
    assert re.split(r"  +", said.splitlines()[0].strip()) == ["run, run 1", "run, run 2", "echo"]
    rows = compared_rows(said)
    assert rows["Outcome", "trials"] == (True, "1 completed", "1 failed", "1 completed")
    assert rows["Code", "command"] == (True, "echo 'a={x}'")

    assert "Name two runs or more" in command("compare", "run", status=2)
    assert "named twice" in command("compare", "run", tmp_path / "run", status=2)
    assert "no run" in command("compare", "run", "missing", status=2)


def test_findings_are_resolved_by_the_steering_that_they_ask_for(sweep, command):
    def train(config):
        return {"loss": -config["x"], "size": 9 - config["x"]}

    def standing(results):
        return {it.code: it.resolved for it in results.diagnoses if it.code != "slow-set-up"}

    options = {"metric": "loss", "mode": "min", "seed": 0, "cpus": 1}
    line = {"x": tune.uniform(2, 3)}
    edge = sweep(train, line, name="edge", search_alg="gp", num_samples=24, **options)
    assert standing(edge) == {"best-at-bound": False}
    command("set", "edge", "--param", "x=uniform(1,3)")
    assert standing(tune.Tuner.restore(edge.experiment_path, train).fit()) == standing(edge)
    command("set", "edge", "--param", "x=uniform(1,4)")
    assert standing(tune.Tuner.restore(edge.experiment_path, train).fit())["best-at-bound"]
    assert "Resolved: the range has since been widened" in command("why", "edge")

    unmet = sweep(train, line, constraints=["size < 5"], **options)
    assert standing(unmet) == {"constraints-unmet": False}
    command("add", "run", "--param", "x=8")
    met = tune.Tuner.restore(unmet.experiment_path, train).fit()
    assert standing(met) == {"constraints-unmet": True}


def test_the_best_objective_is_chosen_by_what_it_returns(sweep, command):
    def objective(trial):
        trial.suggest_float("x", 0, 1)
        trial.report(trial.number, 0)
        return -trial.number

    results = sweep(objective, metric="score", mode="max", num_samples=3)
    best = json.loads(command("best", "run", "--json"))
    assert best["trial_id"] == results.get_best_report().trial_id == results[0].trial_id


@pytest.mark.parametrize(
    ("ending", "word"), [("SIGKILL", "unfinished"), ("SIGTERM", "interrupted")]
)
def test_the_status_of_a_run_without_a_driver_has_nothing_running(scripts, command, ending, word):
    source = f"""
        import os, signal, time
        from stretto import tune

        def train(config, driver=os.getpid()):
            tune.report({{"loss": 1}})
            os.kill(driver, signal.{ending})
            time.sleep(3600)

        tune.run(train, storage_path=".", name="run")
    """
    scripts.start(source).wait()
    said = command("status", "run")
    assert f"(1 {word})" in said and table_in(said)[1][1] == word
    assert "stretto resume" not in said
