"""Schedulers on real processes. Their rules are tested against references in tests/cpp."""

import itertools
import json
import os
import signal

import pytest

from stretto import tune
from stretto.tune.schedulers import (
    ASHAScheduler,
    AutoScheduler,
    FIFOScheduler,
    HyperBandForBOHB,
    HyperBandScheduler,
    MedianStoppingRule,
    PopulationBasedTraining,
    TrialScheduler,
)
from support import (
    checkpoint_names,
    codes,
    epochs_left,
    note,
    notes,
    report_with_state,
    rows_on_disk,
    state_in,
    touch,
    wait_for_file,
    wait_until,
)

BY_SCORE = {"metric": "score", "mode": "max"}


def grid(*values):
    return {"x": tune.grid_search(values)}


def epochs(results):
    return [result.metrics["training_iteration"] for result in results]


def pbt(**options):
    defaults = {"perturbation_interval": 1, "hyperparam_mutations": {"x": tune.uniform(0, 0.9)}}
    return PopulationBasedTraining("training_iteration", **{**defaults, **options})


def steady(config):
    for epoch in epochs_left(9):
        report_with_state({"score": config["x"]}, epoch)


def climb(model, config, trial_id):
    """The model is the x and the trial of each epoch that it was trained for."""
    model.append([config["x"], trial_id])
    return {"score": sum(x for x, _ in model) / len(model), "x": config["x"], "model": model}


def climber(config):
    model = state_in(tune.get_checkpoint(), [])
    while True:
        report_with_state(climb(model, config, tune.get_context().get_trial_id()), model)


class Climber(tune.Trainable):
    def setup(self, config):
        self.model = []

    def step(self):
        return climb(self.model, self.config, self.trial_id)

    def save_checkpoint(self, checkpoint_dir):
        return {"model": self.model}

    def load_checkpoint(self, checkpoint):
        self.model = checkpoint["model"]


def check_lineage(results):
    """Every row has the config that it ran with, and a model that some row left. Counts clones."""
    histories = [rows_on_disk(result) for result in results]
    models = [[], *(row["model"] for rows in histories for row in rows)]
    clones = 0
    for result, rows in zip(results, histories, strict=True):
        assert [row["training_iteration"] for row in rows] == list(range(1, len(rows) + 1))
        assert all(row["config"]["x"] == row["x"] for row in rows)
        assert all(row["model"][:-1] in models for row in rows)
        assert list(result.metrics_dataframe["config/x"]) == [row["x"] for row in rows]
        with open(os.path.join(result.path, "params.json")) as params:
            assert json.load(params) == result.config == rows[-1]["config"]
        clones += sum(a["model"] != b["model"][:-1] for a, b in itertools.pairwise(rows))
    return clones


def test_promotion_on_one_slot_takes_only_the_leaders_to_the_end(sweep, tmp_path):
    def train(config):
        for epoch in epochs_left(9):
            note(tmp_path / "log", config["x"], epoch)
            report_with_state({"score": config["x"]}, epoch)

    scheduler = ASHAScheduler(max_t=9, reduction_factor=3, promote=True)
    results = sweep(train, grid(*range(9)), scheduler=scheduler, cpus=1, **BY_SCORE)
    # By stopping, each would be the best so far, and all nine would get 9 epochs.
    assert epochs(results) == [1, 1, 3, 3, 9, 9, 9, 9, 9]
    assert len(set(notes(tmp_path / "log"))) == len(notes(tmp_path / "log")) == sum(epochs(results))


@pytest.mark.parametrize(
    ("kind", "wanted"),
    [
        (HyperBandScheduler, [9, 9, 9, 3, 3, 3, 9, 9, 9]),
        (HyperBandForBOHB, [1, 1, 1, 1, 1, 1, 3, 3, 9]),
    ],
)
def test_hyperband_halves_each_bracket(sweep, kind, wanted):
    results = sweep(steady, grid(*range(9)), scheduler=kind(max_t=9), **BY_SCORE)
    assert epochs(results) == wanted
    assert not results.diagnoses


def test_a_larger_max_t_lets_hyperbands_winner_go_on(sweep):
    results = sweep(steady, grid(*range(3)), scheduler=HyperBandForBOHB(max_t=3), **BY_SCORE)
    assert epochs(results) == [1, 1, 3]
    assert epochs(tune.Tuner.restore(results.experiment_path, steady, max_t=7).fit()) == [1, 1, 7]


def test_halving_stops_a_function_that_cannot_pause_and_says_so_once(sweep):
    def train(config):
        for _ in range(9):
            tune.report({"score": config["x"]})

    scheduler = HyperBandForBOHB(max_t=9)
    results = sweep(
        train, grid(5, 1, 7, 2), scheduler=scheduler, cpus=1, suspended_memory=0, **BY_SCORE
    )
    assert epochs(results) == [9, 1, 9, 1]
    assert codes(results) == ["cannot-pause"]


@pytest.mark.slow
@pytest.mark.parametrize(("hard_stop", "wanted"), [(True, [9, 9, 2, 9]), (False, [9, 9, 9, 9])])
def test_the_median_rule(sweep, hard_stop, wanted):
    scheduler = MedianStoppingRule(
        "training_iteration", grace_period=2, min_samples_required=2, hard_stop=hard_stop
    )
    results = sweep(steady, grid(5, 5, 1, 5), scheduler=scheduler, cpus=1, **BY_SCORE)
    assert epochs(results) == wanted
    # The trial that was behind has waited in place.
    assert results[2].metrics["iterations_since_restore"] == wanted[2]


@pytest.mark.slow
@pytest.mark.parametrize(
    "scheduler",
    [
        FIFOScheduler(),
        ASHAScheduler(max_t=9, reduction_factor=3),
        ASHAScheduler(max_t=9, reduction_factor=3, promote=True),
        HyperBandScheduler(max_t=9),
        HyperBandForBOHB(max_t=9),
        MedianStoppingRule("training_iteration", grace_period=1, min_samples_required=1),
        pbt(perturbation_interval=4, hyperparam_mutations={"y": [1, 2]}),
    ],
    ids=["fifo", "asha", "promotion", "hyperband", "bohb", "median", "pbt"],
)
def test_all_else_goes_on_while_a_straggler_has_not_reported(sweep, tmp_path, scheduler):
    def train(config):
        if config["x"] == 0:
            # The last trial is in a later bracket, and trial 8 is sure to survive its first rung.
            wait_until(lambda: {("11", "1"), ("8", "2")} <= set(notes(tmp_path / "log")))
        for epoch in epochs_left(9):
            note(tmp_path / "log", config["x"], epoch)
            report_with_state({"score": -abs(config["x"] - 8)}, epoch)

    results = sweep(train, grid(*range(12)), scheduler=scheduler, **BY_SCORE)
    assert results.num_terminated == 12


@pytest.mark.parametrize(
    ("scheduler", "option"),
    [
        ("median_stopping_rule", "grace_period"),
        (PopulationBasedTraining(hyperparam_mutations={"x": [1, 2]}), "perturbation_interval"),
    ],
    ids=["median", "pbt"],
)
def test_a_clock_that_is_too_slow_for_the_trials_is_named(sweep, scheduler, option):
    (finding,) = sweep(steady, grid(1, 2), scheduler=scheduler, **BY_SCORE).diagnoses
    assert finding.code == "scheduler-cannot-act"
    assert "time_total_s" in finding.evidence
    assert option in finding.fix


def test_fifty_rounds_of_pbt_never_leave_the_range(sweep):
    results = sweep(
        climber,
        scheduler=pbt(synch=True, resample_probability=0),
        num_samples=2,
        seed=1,
        reuse_actors=True,
        stop={"training_iteration": 51},
        checkpoint_config=tune.CheckpointConfig(num_to_keep=1),
        **BY_SCORE,
    )
    assert check_lineage(results) == 50
    values = [row["x"] for result in results for row in rows_on_disk(result)]
    assert min(values) >= 0
    assert max(values) == 0.9
    assert [len(checkpoint_names(result)) for result in results] == [1, 1]
    assert not results.diagnoses


@pytest.mark.parametrize("trainable", [climber, Climber], ids=["function", "class"])
def test_a_population_larger_than_the_machine_takes_turns(sweep, trainable):
    options = {"stop": {"training_iteration": 6}, "cpus": 1, **BY_SCORE}
    results = sweep(
        trainable, grid(0.8, 0.1, 0.2), scheduler=pbt(perturbation_interval=2), **options
    )
    assert epochs(results) == [6, 6, 6]
    assert check_lineage(results) >= 2
    assert all(result.metrics["model"][1][0] == 0.8 for result in results)


def test_a_leading_class_saves_for_its_clones_without_pausing(sweep, tmp_path):
    class Leader(Climber):
        def step(self):
            if self.config["x"] == 0.8 and self.iteration == 1:
                touch(tmp_path / "saved")
                wait_for_file(tmp_path / "cloned")
            if self.config["x"] != 0.8:
                wait_for_file(tmp_path / "saved")
                if self.model and self.model[0][0] == 0.8:
                    touch(tmp_path / "cloned")
            return super().step()

    options = {"stop": {"training_iteration": 2}, **BY_SCORE}
    leader, clone = sweep(Leader, grid(0.8, 0.1), scheduler=pbt(), **options)
    assert leader.metrics["iterations_since_restore"] == 2
    assert clone.metrics["model"][0][0] == 0.8


def test_callable_mutations_custom_explore_fn_and_requests_that_follow_the_config(sweep):
    def train(config):
        epoch = state_in(tune.get_checkpoint(), 0) + 1
        cpus = tune.get_context().get_trial_resources().bundles[0]["CPU"]
        report_with_state({"score": config["x"], "cpus": cpus}, epoch)

    scheduler = pbt(
        hyperparam_mutations={"drawn": lambda: 7, "nested": {"kind": [int, float]}},
        custom_explore_fn=lambda config: {**config, "cpus": 2, "seen": config["drawn"]},
        resample_probability=1,
        synch=True,
    )
    sized = tune.with_resources(train, lambda config: {"cpu": config.get("cpus", 1)})
    options = {"stop": {"training_iteration": 2}, **BY_SCORE}
    source, clone = sweep(sized, grid(2, 1), scheduler=scheduler, **options)
    assert source.config["drawn"] == 7
    assert clone.config.pop("nested")["kind"] in (int, float)
    assert (source.metrics["cpus"], clone.metrics["cpus"]) == (1, 2)
    assert {key: clone.config[key] for key in ("x", "seen")} == {"x": 2, "seen": 7}


def test_pbt_refuses_trials_that_would_not_load_a_checkpoint(sweep, tmp_path):
    def forgetful(config):
        for epoch in itertools.count():
            report_with_state({"score": config["x"]}, epoch)

    class Unsaved(tune.Trainable):
        def step(self):
            return {"score": 1}

    with pytest.raises(ValueError, match=r"needs Unsaved\.save_checkpoint"):
        sweep(Unsaved, scheduler=pbt(), **BY_SCORE)
    assert not (tmp_path / "run").exists()
    with pytest.raises(ValueError, match=r"every clone would start over.*tune\.get_checkpoint"):
        sweep(forgetful, scheduler=pbt(perturbation_interval=10**9), num_samples=2, **BY_SCORE)


def test_clones_survive_a_killed_driver(scripts, tmp_path):
    source = """
        import sys
        import stretto
        from stretto import tune
        from support import note, report_with_state, state_in
        from stretto.tune.schedulers import PopulationBasedTraining

        def train(config):
            model = state_in(tune.get_checkpoint(), [])
            own = tune.get_context().get_trial_id()
            if model and model[-1][1] != own:
                note(sys.argv[1], "clone")
            while True:
                model.append([config["x"], own])
                score = sum(x for x, _ in model)
                report_with_state({"score": score, "x": config["x"], "model": model}, model)

        stretto.init(num_cpus=2)
        if tune.Tuner.can_restore("run"):
            tune.Tuner.restore("run", train, param_space={}).fit()
        else:
            tune.run(
                train, num_samples=3, metric="score", mode="max", name="run", storage_path=".",
                stop={"training_iteration": 16}, keep_checkpoints_num=1,
                scheduler=PopulationBasedTraining(
                    "training_iteration", perturbation_interval=2, synch=True,
                    hyperparam_mutations={"x": tune.uniform(1, 9)},
                    custom_explore_fn=lambda config: {"x": config["x"] + 100},
                ),
            )
    """
    log = tmp_path / "clones"
    for clones in (1, 3):
        driver = scripts.start(source, log)
        wait_until(lambda clones=clones: len(notes(log)) >= clones)
        driver.send_signal(signal.SIGKILL)
        driver.wait()
    scripts.run(source, log)
    results = tune.ResultGrid(tune.ExperimentAnalysis(tmp_path / "run"))
    assert epochs(results) == [16, 16, 16]
    assert check_lineage(results) == 7
    assert max(result.config["x"] for result in results) > 100


class Tournament(FIFOScheduler):
    """Pauses all after one epoch, then runs the best and stops the rest."""

    def __init__(self, log):
        self.log, self.scores = log, {}

    def on_trial_add(self, tune_controller, trial):
        note(self.log, "add", trial.config["x"])

    def on_trial_result(self, tune_controller, trial, result):
        if result["training_iteration"] > 1:
            return TrialScheduler.STOP if result["training_iteration"] == 4 else self.CONTINUE
        self.scores[trial] = result[self.metric]
        return TrialScheduler.PAUSE

    def on_trial_complete(self, tune_controller, trial, result):
        note(self.log, "complete", result["config"]["x"])

    def on_trial_error(self, tune_controller, trial):
        note(self.log, "error", trial.config["x"])

    def on_trial_remove(self, tune_controller, trial):
        note(self.log, "remove", trial.config["x"])

    def choose_trial_to_run(self, tune_controller):
        live = tune_controller.get_live_trials()
        if pending := [trial for trial in live if trial.status == "PENDING"]:
            return pending[-1]
        best = max(self.scores, key=self.scores.get)
        for trial in [trial for trial in live if trial != best]:
            tune_controller.stop_trial(trial)
        return best


def test_a_scheduler_of_the_users_own_and_its_restore(sweep, tmp_path):
    def train(config):
        assert config["x"] > 0
        steady(config)

    log = tmp_path / "log"
    results = sweep(train, grid(2, 3, 0, 1), scheduler=Tournament(log), cpus=1, **BY_SCORE)
    assert [result.metrics.get("training_iteration") for result in results] == [1, 4, None, 1]
    calls = ", ".join(" ".join(line) for line in notes(log))
    # Two suspended trials end side by side.
    endings = ("remove 2, remove 1", "remove 1, remove 2")
    assert calls in [f"add 2, add 3, add 0, add 1, error 0, {it}, complete 3" for it in endings]

    # The second trial with x=3 only ties with the first, which a rebuilt scheduler knows of.
    log.unlink()
    restored = tune.Tuner.restore(results.experiment_path, train, num_samples=2).fit()
    assert [result.metrics.get("training_iteration") for result in restored][4:] == [1, 1, None, 1]
    assert ", ".join(" ".join(line) for line in notes(log)).startswith(calls)


def test_a_subclass_of_fifo_takes_turns_or_hears_that_it_cannot(sweep, tmp_path):
    class RoundRobin(FIFOScheduler):
        def on_trial_result(self, tune_controller, trial, result):
            return self.PAUSE

    def train(config):
        for epoch in epochs_left(2):
            note(tmp_path / "log", config["x"])
            report_with_state({}, epoch) if config["x"] < 3 else tune.report({})

    results = sweep(train, grid(1, 2, 3), scheduler=RoundRobin(), cpus=1, suspended_memory=0)
    assert "".join(x for (x,) in notes(tmp_path / "log")) == "123312"
    assert codes(results) == ["cannot-pause"]


class Mute(TrialScheduler):
    def on_trial_result(self, tune_controller, trial, result):
        pass


class Meddler(HyperBandScheduler):
    def on_trial_add(self, tune_controller, trial):
        pass


MISTAKES = {
    "Mute.on_trial_result must return": lambda: {"scheduler": Mute()},
    "would never call its on_trial_add": lambda: {"scheduler": Meddler()},
    "nothing to change": lambda: {"scheduler": PopulationBasedTraining()},
    r"hyperparam_mutations\['x'\] must be": lambda: pbt(hyperparam_mutations={"x": 0.1}),
    "quantile_fraction must be": lambda: pbt(quantile_fraction=0.6),
    "perturbation_factors must be": lambda: pbt(perturbation_factors=1.2),
    "cannot be -1": lambda: {"scheduler": pbt(), "num_samples": -1},
    "must return the config": lambda: {"scheduler": pbt(custom_explore_fn=print, synch=True)},
    "reduction_factor must be above 1": lambda: HyperBandScheduler(reduction_factor=1),
    "The nearest is 'hard_stop'": lambda: tune.create_scheduler("medianstopping(hardstop=false)"),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_mistakes(sweep, message):
    with pytest.raises((TypeError, ValueError), match=message):
        sweep(steady, grid(0.1, 0.2), **MISTAKES[message](), **BY_SCORE)


@pytest.mark.parametrize(
    ("saves", "memory", "chosen"),
    [(True, 0, "pauses while"), (False, None, "pauses while"), (False, 0, "ends if")],
)
def test_auto_pauses_or_stops_as_the_trials_allow_and_says_how(
    sweep, capsys, saves, memory, chosen
):
    def train(config):
        for epoch in epochs_left(9) if saves else range(9):
            metrics = {"score": config["x"]}
            report_with_state(metrics, epoch) if saves else tune.report(metrics)

    options = {"scheduler": "auto", "search_alg": "auto", "num_samples": 40, "seed": 0}
    options["suspended_memory"] = memory
    results = sweep(train, {"x": tune.uniform(0, 1)}, cpus=1, **options, **BY_SCORE)
    assert results.get_best_result().metrics["training_iteration"] == 9
    assert sum(epochs(results)) < 40 * 9 * 0.6 and not codes(results)
    said = capsys.readouterr().out
    assert said.count("is forecast to gain more") == said.count(f"A trial {chosen}") == 1
    assert "a forest takes over" in said


def test_auto_ends_trials_at_a_max_t_that_a_restore_can_raise(sweep):
    scheduler = AutoScheduler(max_t=4, grace_period=2)
    first = sweep(steady, grid(3, 2, 1), cpus=1, scheduler=scheduler, **BY_SCORE)
    assert epochs(first)[0] == max(epochs(first)) == 4
    longer = epochs(tune.Tuner.restore(first.experiment_path, steady, max_t=5).fit())
    assert longer[0] == max(longer) == 5


@pytest.mark.slow
def test_pb2_gives_clones_the_values_that_improve_fastest(sweep):
    from stretto.tune.schedulers.pb2 import PB2

    def climb(config):
        height = state_in(tune.get_checkpoint(), 0)
        while True:
            height += 1 - abs(config["net"]["rate"] - 0.7)
            report_with_state({"height": height}, height)

    bounds = {"net": {"rate": [0, 1]}}
    scheduler = PB2(
        "training_iteration", perturbation_interval=2, hyperparam_bounds=bounds, synch=True
    )
    options = {"metric": "height", "mode": "max", "num_samples": 4, "seed": 0}
    results = sweep(
        climb,
        {"net": {"rate": 0.0, "size": 3}},
        scheduler=scheduler,
        stop={"training_iteration": 30},
        **options,
    )
    # Four random draws would all be so near once in 600 runs.
    assert [result.config["net"] for result in results] == [
        {"rate": pytest.approx(0.7, abs=0.1), "size": 3}
    ] * 4
