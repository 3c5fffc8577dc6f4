"""Constraints, several metrics, first configs, and reruns of the best configs."""

import json
import random
import statistics
import time

import pytest
from scipy import stats

from stretto import tune
from support import codes, epochs_left, report_with_state

LOSS = {"metric": "loss", "mode": "min"}
SQUARE = {"x": tune.uniform(0, 1), "y": tune.uniform(0, 1)}


def sized(config):
    """A larger model is better, so the best one lies at the limit."""
    return {"loss": 2 - config["x"] + (config["y"] - 0.5) ** 2, "size": 100 * config["x"]}


def noisy(config):
    """Some of its luck comes with the seed alone, and some with the config too."""
    own = random.Random(f"{config} {random.random()}")
    return {"loss": config["x"] + random.gauss(0, 0.05) + own.gauss(0, 0.02)}


@pytest.mark.parametrize("search_alg", [None, "tpe"])
def test_the_searcher_learns_a_constraint_and_the_best_meets_it(sweep, search_alg):
    options = {"constraints": ["size < 30"], "search_alg": search_alg, "seed": 0}
    found = sweep(sized, SQUARE, cpus=1, num_samples=60, **LOSS, **options)
    assert 24 < found.get_best_result().metrics["size"] < 30
    assert found.get_best_report().metrics["size"] < 30
    # Random search has 30% of its trials there, and a searcher that ignores the limit has none.
    assert sum(it.metrics["size"] < 30 for it in found[30:]) > 15


@pytest.mark.parametrize("scheduler", ["asha", "auto", "hyperband(max_t=9)"])
def test_trials_that_miss_a_constraint_do_not_crowd_out_the_others(sweep, scheduler):
    def train(config):
        for epoch in epochs_left(9):
            report_with_state({"loss": 1 / epoch - config["x"], "size": config["x"]}, epoch)

    space = {"x": tune.grid_search([9, 8, 7, 6, 5, 4, 3, 2, 1, 0])}
    found = sweep(train, space, scheduler=scheduler, constraints="size <= 2", **LOSS)
    best = found.get_best_result()
    assert (best.config["x"], best.metrics["training_iteration"]) == (2, 9)


def test_a_value_that_is_reported_once_holds_for_the_whole_trial(sweep, command):
    def train(config):
        if config["x"] % 2:
            tune.report({"size": config["x"]})
        report_with_state({"loss": -config["x"]}, 1)
        if not config["x"] % 2:
            tune.report({"size": config["x"]})

    for limit in (2, 3):
        space = {"x": tune.grid_search([1, 2, 3, 4, 5])}
        found = sweep(train, space, constraints=f"size <= {limit}", **LOSS)
        assert found.get_best_result().config == found.get_best_report().config == {"x": limit}
        assert json.loads(command("best", "run", "--json"))["config"] == {"x": limit}


@pytest.mark.parametrize("samples", [1, 3])
def test_a_run_says_when_no_trial_meets_the_constraints(sweep, command, samples):
    found = sweep(sized, SQUARE, num_samples=samples, constraints="size > 100", **LOSS)
    assert codes(found) == ["constraints-unmet"]
    with pytest.raises(RuntimeError, match=r"No trial meets size > 100.*closest is .* with size="):
        found.get_best_result()
    assert "No trial meets size > 100" in command("best", "run", status=1)


def test_several_metrics_and_first_configs_go_with_auto(sweep):
    points = [{"x": 0.5, "y": 0.25}, {"x": 0.1}]
    options = {"metric": ["loss", "size"], "mode": ["min", "min"], "constraints": "size < 80"}
    found = sweep(sized, SQUARE, num_samples=40, points_to_evaluate=points, seed=0, **options)
    assert found[0].config == points[0] and found[1].config["x"] == 0.1
    sizes = [it.metrics["size"] for it in found.get_pareto_front()]
    assert len(sizes) > 5 and 80 > sizes[0] > 50 and sizes == sorted(sizes, reverse=True)


def test_the_winner_has_the_best_mean_of_its_reruns_within_the_budget(sweep, command):
    options = {"rerun_best": 3, "points_to_evaluate": [{"x": 0.9}], "seed": 0, "num_samples": 48}
    found = sweep(noisy, {"x": tune.uniform(0, 1)}, cpus=1, **LOSS, **options)
    assert len(found) == 48
    finalists = [0.9] + [
        it.config["x"] for it in sorted(found[:32], key=lambda it: it.metrics["loss"])[:3]
    ]
    values = {
        x: [it.metrics["loss"] for it in found[32:] if it.config["x"] == x] for x in finalists
    }
    assert [len(set(it)) for it in values.values()] == [4] * 4
    best = min(finalists, key=lambda x: statistics.mean(values[x]))
    winner = found.winner
    assert winner.config == found.get_best_result().config == {"x": best}
    assert found.get_best_result().metrics["loss"] in winner.values == tuple(values[best])
    own = stats.ttest_1samp(values[best], 0).confidence_interval(1 - 0.05 / 4)
    gain = stats.ttest_rel(values[0.9], values[best]).confidence_interval(1 - 0.05 / 3)
    assert (*winner.interval, *winner.gain_interval) == pytest.approx((*own, *gain))
    assert winner.beats_start is True
    assert "beats your starting config" in str(winner) in command("best", "run")


def test_the_reruns_of_a_round_share_their_seed(sweep):
    def train(config):
        return {"loss": config["x"], "draw": random.random()}

    found = sweep(train, SQUARE, cpus=1, num_samples=24, rerun_best=2, **LOSS)
    draws = [it.metrics["draw"] for it in found]
    assert draws[16::2] == draws[17::2] and len(set(draws)) == 20


def test_a_lucky_config_is_not_said_to_beat_the_starting_one(sweep):
    options = {"rerun_best": 2, "points_to_evaluate": [{"y": 0.5}], "seed": 0, "num_samples": 36}
    found = sweep(noisy, {"x": 0, "y": tune.uniform(0, 1)}, cpus=1, **LOSS, **options)
    assert found.winner.beats_start is False
    assert min(it.metrics["loss"] for it in found[:24]) < found.winner.mean


def test_reruns_are_not_stopped_early_and_keep_a_checkpoint(sweep):
    def train(config):
        for epoch in epochs_left(4):
            report_with_state({"loss": config["x"] + random.gauss(0, 0.3)}, epoch)

    keep = tune.CheckpointConfig(num_to_keep_in_run=1)
    options = {"scheduler": "asha", "checkpoint_config": keep, "num_samples": 24, "rerun_best": 2}
    found = sweep(train, SQUARE, **LOSS, **options)
    assert [it.outcome for it in found[16:]] == ["completed"] * 8
    assert found.get_best_result().checkpoint


def test_reruns_fit_into_a_time_budget(sweep):
    def train(config):
        time.sleep(0.05)
        return noisy(config)

    found = sweep(train, SQUARE, num_samples=-1, time_budget_s=5, rerun_best=2, **LOSS)
    assert len(found.winner.values) >= 2


def test_the_command_has_the_same_options(command):
    script = 'echo "loss=$(($1 * -100 + $(od -An -N1 -tu1 /dev/urandom) % 9)) size=$1"'
    said = command(
        *(
            "run",
            "--param",
            "x=randint(0,10)",
            "--metric",
            "loss",
            "--mode",
            "min",
            "--storage",
            ".",
        ),
        *("--samples", 18, "--point", "x=1", "--constraint", "size<=6", "--rerun-best", 1),
        *("--name", "run", "--", "bash", "-c", script, "sh", "{x}"),
    )
    assert "Winner: the config of" in said
    assert tune.ResultGrid.from_path("run").winner.config == {"x": 6}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"constraints": "size = 3"}, "must be a metric, one of <"),
        ({"constraints": "sise < 3", "num_samples": 5}, "The nearest is 'size'"),
        ({"rerun_best": 3, "num_samples": 10}, "Raise num_samples to 18"),
        ({"rerun_best": 1, "num_samples": -1}, "the run needs one"),
        ({"metric": ["loss", "size"]}, "Give a mode for each metric"),
        ({"points_to_evaluate": [{"z": 1}]}, "not in param_space"),
    ],
)
def test_what_cannot_work_is_refused(sweep, options, cause):
    with pytest.raises(ValueError, match=cause):
        sweep(sized, SQUARE, **{**LOSS, **options})
