"""Which trial and which checkpoint a user is handed."""

import csv
import io
import json
import os

import pytest

from stretto import tune
from stretto.tune.search import Repeater, SobolSearch
from support import checkpoint_names, codes, epochs_left, report_with_state, state_in

MIN_LOSS = {"metric": "loss", "mode": "min"}


def follow(curves):
    """A trial that reports its curve's losses, each with a checkpoint, and raises at a None."""

    def trial(config):
        curve = curves[config["name"]]
        for epoch in epochs_left(len(curve)):
            assert curve[epoch - 1] is not None
            report_with_state({"loss": curve[epoch - 1]}, epoch)

    return trial, {"name": tune.grid_search(list(curves))}


class PrunesB(tune.schedulers.FIFOScheduler):
    def on_trial_result(self, controller, trial, result):
        return self.STOP if trial.config["name"] == "b" else self.CONTINUE


CURVES = {"a": [5, 3, 4], "b": [1, 1, 1], "c": [0, None], "d": [6, 5, 3.5]}


def test_the_best_is_neither_pruned_nor_failed_and_leads_with_its_best_report(
    sweep, command, capsys
):
    results = sweep(*follow(CURVES), scheduler=PrunesB(), **MIN_LOSS)
    assert results.get_best_result().config == {"name": "d"}
    assert "config={'name': 'd'}" in str(results.get_best_result())
    report = results.get_best_report()
    assert (report.config, report.metrics["loss"], state_in(report.checkpoint)) == (
        {"name": "a"},
        3,
        2,
    )
    said = capsys.readouterr().out
    assert f"Best loss: 3 in {report.trial_id} at iteration 2 (its last, 3, is worse: 4)" in said
    assert f"Its checkpoint: {report.checkpoint.path}" in said
    best = json.loads(command("best", "run", "--json"))
    assert (best["metrics"], best["checkpoint"]) == ({"loss": 3}, report.checkpoint.path)
    assert "last loss is worse" in command("best", "run")
    assert json.loads(command("best", "run", "--json", "--scope", "last"))["metrics"]["loss"] == 3.5
    front = results.get_pareto_front(["loss", "training_iteration"], ["min", "min"])
    assert [result.config["name"] for result in front] == ["d"]


@pytest.mark.parametrize(("names", "best"), [("bc", "b"), ("c", "c")])
def test_a_pruned_or_failed_trial_is_the_best_if_no_other_has_the_metric(sweep, names, best):
    curves = {name: CURVES[name] for name in names} | {"silent": []}
    results = sweep(*follow(curves), scheduler=PrunesB(), **MIN_LOSS)
    assert results.get_best_result().config == results.get_best_report().config == {"name": best}


def test_outcomes_are_told_apart_everywhere(sweep, command, capsys):
    class EndsAtD(tune.Stopper):
        ended = False

        def __call__(self, trial_id, result):
            self.ended = result["config"]["name"] == "d"
            return False

        def stop_all(self):
            return self.ended

    results = sweep(*follow(CURVES), scheduler=PrunesB(), stop=EndsAtD(), cpus=1, **MIN_LOSS)
    outcomes = ["completed", "pruned", "failed", "interrupted"]
    assert [result.outcome for result in results] == outcomes
    assert [result.status for result in results] == ["TERMINATED"] * 2 + ["ERROR", "TERMINATED"]
    assert list(results.get_dataframe()["outcome"]) == outcomes
    assert [
        it["outcome"] for it in csv.DictReader(io.StringIO(command("export", "run")))
    ] == outcomes
    counts = {"unfinished": 0, **dict.fromkeys(outcomes, 1)}
    assert results.outcomes == json.loads(command("status", "run", "--json"))["outcomes"] == counts
    assert "1 completed, 1 pruned, 1 interrupted, 1 failed" in capsys.readouterr().out


def test_repeats_rank_by_their_mean(sweep):
    def noisy(config):
        turn = int(tune.get_context().get_trial_id()[-5:])
        return {"loss": [[0, 10], [3, 4]][config["x"]][turn // 2]}

    results = sweep(noisy, {"x": tune.grid_search([0, 1])}, num_samples=2, **MIN_LOSS)
    assert (
        results.get_best_result().metrics["loss"] == results.get_best_report().metrics["loss"] == 3
    )


def test_a_repeaters_repeats_rank_by_their_mean(sweep):
    def luck_grows_with_x(config):
        return {"loss": config["x"] * (-1 if config["__trial_index__"] == 0 else 3)}

    searcher = Repeater(SobolSearch(), 2)
    space = {"x": tune.uniform(0, 1)}
    results = sweep(luck_grows_with_x, space, search_alg=searcher, num_samples=8, **MIN_LOSS)
    assert results.get_best_result().config["x"] == min(it.config["x"] for it in results)


@pytest.mark.parametrize(
    "limit",
    [
        {"num_to_keep": 1},
        {"num_to_keep_in_run": 1},
        {"num_to_keep": 1, "checkpoint_score_attribute": "loss"},
        {"num_to_keep": 1, "checkpoint_score_attribute": "training_iteration"},
        {"num_to_keep_in_run": 1, "checkpoint_score_attribute": "training_iteration"},
    ],
    ids=str,
)
@pytest.mark.parametrize("order", ["abcd", "dcba", "cbad"])
def test_no_limit_deletes_the_runs_best_checkpoint(sweep, limit, order):
    curves = {name: CURVES[name] for name in order}
    config = tune.CheckpointConfig(**limit)
    results = sweep(
        *follow(curves), scheduler=PrunesB(), checkpoint_config=config, cpus=1, **MIN_LOSS
    )
    best = results.get_best_report()
    assert state_in(best.checkpoint) == 2
    on_disk = [len(checkpoint_names(result)) for result in results]
    assert sum(on_disk) <= (2 if "num_to_keep_in_run" in limit else len(results) + 1)
    assert best.checkpoint in [checkpoint for checkpoint, _ in best.best_checkpoints]


def test_a_score_attribute_that_is_never_reported_deletes_nothing(sweep):
    config = tune.CheckpointConfig(num_to_keep=1, checkpoint_score_attribute="los")
    results = sweep(*follow({"a": [3, 1, 2]}), checkpoint_config=config, **MIN_LOSS)
    assert len(checkpoint_names(results[0])) == len(results[0].best_checkpoints) == 3
    assert codes(results) == ["checkpoints-unranked"]


def test_superseded_checkpoints_are_listed_with_their_own_reports(sweep, tmp_path):
    def starts_over(config):
        retried = os.path.exists(tmp_path / "failed")
        for epoch in (1, 2):
            report_with_state({"loss": epoch + 10 * retried}, epoch + 10 * retried)
        (tmp_path / "failed").touch()
        assert retried

    result = sweep(starts_over, failure_config=tune.FailureConfig(1), **MIN_LOSS)[0]
    listed = [(state_in(saved), metrics["loss"]) for saved, metrics in result.best_checkpoints]
    assert listed == [(1, 1), (2, 2), (11, 11), (12, 12)] and len(checkpoint_names(result)) == 4
    assert tune.ResultGrid.from_path("run").get_best_report().metrics["loss"] == 11


def ignores_it(saved):
    return 0


def reads_it_and_starts_over(saved):
    return state_in(saved, 0) * 0


@pytest.mark.slow
@pytest.mark.parametrize("start_from", [ignores_it, reads_it_and_starts_over])
def test_a_trial_that_starts_over_at_a_resume_gets_its_true_history(sweep, start_from):
    def trial(config):
        for lap in range(start_from(tune.get_checkpoint()) + 1, 10):
            report_with_state({"score": config["x"] * lap, "lap": lap}, lap)

    space = {"x": tune.grid_search([9, 3, 1, 8, 7, 2, 6, 5, 4] * 2)}
    options = {"metric": "score", "mode": "max", "scheduler": "auto", "suspended_memory": 0}
    results = sweep(trial, space, cpus=1, **options)
    assert "checkpoint-not-loaded" in codes(results)
    for result in results:
        frame = result.metrics_dataframe
        assert list(frame["lap"]) == list(frame["training_iteration"])


def test_a_study_prefers_a_completed_trial_to_a_pruned_one():
    scheduler = tune.schedulers.ASHAScheduler(max_t=4, grace_period=1, reduction_factor=2)
    study = tune.Study({"x": tune.uniform(0, 1)}, scheduler=scheduler)
    first = study.ask()
    assert study.report(first, 1.0)
    study.tell(first, 5.0)
    second = study.ask()
    assert not study.report(second, 2.0)
    study.tell(second)
    assert study.best == (first, 5.0)
