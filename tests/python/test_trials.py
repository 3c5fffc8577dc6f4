"""What a function or a class can do inside a trial."""

import functools
import os

import numpy as np
import pytest

from stretto import air, train, tune
from support import checkpoint_names, codes, note, notes, rows_on_disk

ADDED_KEYS = """training_iteration done trial_id date timestamp time_this_iter_s time_total_s
time_since_restore iterations_since_restore pid hostname node_ip config checkpoint_dir_name"""


def test_each_report_is_an_iteration_with_the_added_keys(sweep):
    def count(config):
        for step in range(3):
            tune.report({"step": step, "nested": {"twice": 2 * step}})

    result = sweep(count, {"x": 1})[0]
    rows = rows_on_disk(result)
    assert [row["training_iteration"] for row in rows] == [1, 2, 3]
    assert set(rows[0]) == {"step", "nested", *ADDED_KEYS.split()}
    assert rows[2]["time_total_s"] == pytest.approx(sum(row["time_this_iter_s"] for row in rows))
    assert rows[2]["done"] is False
    assert result.metrics == {**rows[2], "done": True, "experiment_tag": "0"}
    assert result.metrics["pid"] != os.getpid()


def test_every_spelling_of_report_logs_the_same_row(sweep):
    def spell(config):
        tune.report(loss=1)
        tune.report({"loss": 1})
        train.report({"loss": 1})
        air.session.report({"loss": 1})

    rows = rows_on_disk(sweep(spell)[0])
    assert [(row["loss"], set(row)) for row in rows] == [(1, {"loss", *ADDED_KEYS.split()})] * 4


def test_returned_and_yielded_values_are_reports(sweep):
    def generate(config):
        yield {"a": 1}
        yield {"a": 2}

    assert [row["a"] for row in rows_on_disk(sweep(generate)[0])] == [1, 2]
    results = sweep(lambda c: c["x"], {"x": tune.grid_search([3, 0, 2])}, mode="min")
    assert results.get_best_result().metrics["_metric"] == 0


def test_the_users_own_counters_win_and_done_ends_the_trial(sweep):
    def own(config):
        tune.report({"training_iteration": 50, "time_this_iter_s": 7})
        tune.report({"time_this_iter_s": 3, "done": True})
        tune.report({"never": 1})

    first, last = rows_on_disk(sweep(own)[0])
    assert (first["training_iteration"], last["time_total_s"], last["done"]) == (50, 10, True)


def test_a_stop_raises_system_exit_and_finally_blocks_run(sweep, tmp_path):
    def stubborn(config):
        try:
            while True:
                tune.report({"a": 1})
        except SystemExit:
            note(tmp_path / "log", "stopped")
            while True:
                try:  # noqa: SIM105
                    tune.report({"a": 2})
                except SystemExit:
                    pass

    result = sweep(stubborn, stop={"training_iteration": 2})[0]
    assert notes(tmp_path / "log") == [("stopped",)]
    assert result.error is None and [row["a"] for row in rows_on_disk(result)] == [1, 1]


def test_the_context_describes_the_trial(sweep):
    def describe(config):
        context = tune.get_context()
        return {
            "id": context.get_trial_id(),
            "name": context.get_trial_name(),
            "dir": context.get_trial_dir(),
            "experiment": context.get_experiment_name(),
            "needs": context.get_trial_resources().required_resources,
        }

    result = sweep(tune.with_resources(describe, {"cpu": 2}))[0]
    seen = result.metrics
    assert (seen["id"], seen["name"]) == (seen["trial_id"], f"describe_{seen['trial_id']}")
    assert (seen["dir"], seen["experiment"], seen["needs"]) == (result.path, "run", {"CPU": 2})


def test_outside_a_trial_report_only_warns():
    with pytest.warns(UserWarning, match="outside a trial"):
        tune.report({"loss": 1})
    assert tune.get_checkpoint() is None


def test_partials_methods_and_wrappers_in_either_order(sweep):
    class Scaled:
        factor = 3

        def run(self, config, data, offset=0):
            return {"value": self.factor * data.sum() + offset, "keys": list(config)}

    data = np.ones(100_000)
    partial = functools.partial(Scaled().run, offset=1)
    for trainable in (
        tune.with_resources(tune.with_parameters(partial, data=data), {"cpu": 2}),
        tune.with_parameters(tune.with_resources(partial, {"cpu": 2}), data=data),
    ):
        metrics = sweep(trainable, {"x": 1})[0].metrics
        assert (metrics["value"], metrics["keys"]) == (300_001, ["x"])


def test_each_trial_has_a_fresh_process_unless_they_are_reused(sweep):
    def pids(**options):
        return {r.metrics["pid"] for r in sweep(lambda _: {"a": 1}, num_samples=8, **options)}

    assert len(pids()) == 8
    assert len(pids(reuse_actors=True)) <= 2


def counter_class(log):
    class Counter(tune.Trainable):
        def setup(self, config, start=0):
            note(log, "setup")
            self.count = start

        def step(self):
            self.count += self.config["by"]
            return {"count": self.count, "before": self.iteration, "id": self.trial_id}

        def save_checkpoint(self, folder):
            return {"count": self.count}

        def load_checkpoint(self, state):
            self.count = state["count"]

        def reset_config(self, config):
            self.count = 0
            return True

        def cleanup(self):
            note(log, "cleanup")

    return Counter


def test_a_class_steps_until_stopped_and_checkpoints_at_the_end(sweep, tmp_path):
    counter = counter_class(tmp_path / "log")
    trainable = tune.with_parameters(counter, start=100)
    results = sweep(trainable, {"by": 2}, stop={"training_iteration": 3})
    result = results[0]
    assert [(r["count"], r["before"]) for r in rows_on_disk(result)] == [
        (102, 0),
        (104, 1),
        (106, 2),
    ]
    assert result.metrics["id"] == result.metrics["trial_id"]
    assert notes(tmp_path / "log") == [("setup",), ("cleanup",)] and not codes(results)
    restored = counter({"by": 1})
    restored.restore(result.checkpoint)
    assert restored.count == 106


def test_checkpoint_frequency(sweep, tmp_path):
    every_other = tune.CheckpointConfig(checkpoint_frequency=2, checkpoint_at_end=False)
    counter = counter_class(tmp_path / "log")
    result = sweep(counter, {"by": 1}, stop={"count": 5}, checkpoint_config=every_other)[0]
    assert checkpoint_names(result) == ["checkpoint_000000", "checkpoint_000001"]
    assert [metrics["count"] for _, metrics in result.best_checkpoints] == [2, 4]


def test_a_reused_class_is_reset_and_not_set_up_again(sweep, tmp_path):
    results = sweep(
        counter_class(tmp_path / "log"),
        {"by": tune.grid_search([1, 2, 3])},
        stop={"training_iteration": 2},
        reuse_actors=True,
        cpus=1,
    )
    assert [result.metrics["count"] for result in results] == [2, 4, 6]
    assert notes(tmp_path / "log") == [("setup",), ("cleanup",)]


def test_an_exception_is_shown_once_and_the_other_trials_go_on(sweep, capsys):
    def fragile(config):
        tune.report({"x": config["x"]})
        if config["x"] % 2:
            raise KeyError("no such layer")

    results = sweep(fragile, {"x": tune.grid_search(range(4))})
    assert (results.num_terminated, results.num_errors) == (2, 2)
    error = results[1].error
    assert isinstance(error, KeyError) and "in fragile" in str(error.__cause__)
    shown = capsys.readouterr().err
    assert shown.count("Traceback") == 1 and 'raise KeyError("no such layer")' in shown
    assert "_worker" not in shown
    assert {"error.txt", "error.pkl"} <= set(os.listdir(results[1].path))


def test_trials_work_in_folders_of_their_own(sweep, tmp_path):
    def write(config):
        with open("out.txt", "x") as file:
            file.write("mine")

    for reuse in (False, True):
        assert not sweep(write, num_samples=4, reuse_actors=reuse).errors
    assert len(list(tmp_path.rglob("out.txt"))) == 8
    kept = sweep(write, num_samples=2, sync_config=tune.SyncConfig(sync_artifacts=True))
    assert all("out.txt" in os.listdir(result.path) for result in kept)


def test_a_relative_path_gets_an_explanation_and_the_option_works(
    sweep, tmp_path, capsys, monkeypatch
):
    (tmp_path / "data.csv").write_text("1")

    def read(config):
        with open("data.csv") as file:
            return {"a": int(file.read())}

    assert isinstance(sweep(read)[0].error, FileNotFoundError)
    assert "chdir_to_trial_dir=False" in capsys.readouterr().err
    assert sweep(read, chdir_to_trial_dir=False)[0].metrics["a"] == 1
    monkeypatch.setenv("RAY_CHDIR_TO_TRIAL_DIR", "0")
    assert sweep(read)[0].metrics["a"] == 1


def test_an_oversized_or_endlessly_nested_report_is_refused(sweep):
    def report(config):
        loop = {}
        loop["again"] = loop
        tune.report(loop if config["nested"] else {"text": "x" * (17 << 20)})

    large, nested = sweep(report, {"nested": tune.grid_search([False, True])}).errors
    assert "Save large data in a checkpoint" in str(large) and "contains itself" in str(nested)
