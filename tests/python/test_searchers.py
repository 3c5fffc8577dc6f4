"""Searchers as users meet them. The mathematics and the shared contract are tested in C++."""

import collections
import importlib
import multiprocessing
import statistics
import sys

import cloudpickle
import optuna
import pytest

from stretto import tune
from stretto.tune.schedulers import ASHAScheduler
from stretto.tune.search import ConcurrencyLimiter, GPSearch, Repeater, Searcher, TPESearch
from stretto.tune.search.bayesopt import BayesOptSearch
from stretto.tune.search.bohb import TuneBOHB
from stretto.tune.search.hyperopt import HyperOptSearch
from stretto.tune.search.optuna import OptunaSearch
from stretto.tune.search.repeater import TRIAL_INDEX
from stretto.tune.search.skopt import SkOptSearch
from support import epochs_left, note, notes, report_with_state, touch, wait_for_file

# Otherwise each trial would import this file, and Optuna with it.
cloudpickle.register_pickle_by_value(sys.modules[__name__])

LOSS = {"metric": "loss", "mode": "min"}
LINE = {"x": tune.uniform(0, 1)}
NAMES = "auto sobol tpe gp cma_es cqr forest bohb optuna hyperopt bayesopt skopt".split()  # noqa: SIM905


def bowl(config):
    return {"loss": (config["x"] - 0.3) ** 2}


def constant(config):
    return {"loss": len(config)}


def values(results, key="x"):
    return [result.config[key] for result in results]


def restore(results, trainable, **changes):
    return tune.Tuner.restore(results.experiment_path, trainable, **changes).fit()


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_a_small_space_is_covered_without_repeats(sweep, name):
    def train(config):
        return {"loss": abs(config["a"] - 2) + len(config["b"])}

    space = {"a": tune.randint(0, 4), "b": tune.choice(["v", "ww", "xxx", "yyyy", "zzzzz"])}
    results = sweep(train, space, cpus=4, search_alg=name, num_samples=20, **LOSS)
    assert len({(result.config["a"], result.config["b"]) for result in results}) == 20


def test_a_restore_adds_trials_that_build_on_the_earlier_ones(sweep):
    first = sweep(bowl, LINE, cpus=1, search_alg=GPSearch(seed=1), num_samples=10, **LOSS)
    both = restore(first, bowl, num_samples=15)
    assert len(both) == 15
    assert values(both)[:10] == values(first)
    # A searcher that had forgotten them would be drawing its first ten at random.
    assert statistics.median(abs(x - 0.3) for x in values(both)[10:]) < 0.02


def test_a_seeded_search_is_the_same_with_a_restore_in_the_middle(sweep):
    options = {"cpus": 1, "search_alg": "tpe", "seed": 3, **LOSS}
    whole = sweep(bowl, LINE, num_samples=16, name="whole", **options)
    halves = restore(sweep(bowl, LINE, num_samples=12, **options), bowl, num_samples=16)
    assert values(halves) == values(whole)


def test_branches_objects_and_computed_parameters_reach_the_trial(sweep):
    def train(config):
        model = config["model"]
        assert config["twice"] == 2 * config["sizes"][0] and config["sizes"][1] == 7
        assert set(model) == ({"make", "depth"} if model["make"] is dict else {"make"})
        return {"loss": model.get("depth", 5)}

    space = {
        "model": tune.choice([{"make": dict, "depth": tune.randint(1, 4)}, {"make": lambda: 0}]),
        "sizes": (tune.qrandint(8, 16, 8), 7),
        "twice": tune.sample_from(lambda config: 2 * config["sizes"][0]),
    }
    first = sweep(train, space, search_alg=TPESearch(initial_trials=2), num_samples=4, **LOSS)
    results = restore(first, train, num_samples=8)
    assert results.num_errors == 0
    assert len({(r.config["model"].get("depth"), r.config["twice"]) for r in results}) == 8


@pytest.mark.parametrize("make", [OptunaSearch, HyperOptSearch, BayesOptSearch, TuneBOHB])
def test_rays_names_take_their_own_objective_and_points(sweep, make):
    searcher = make(points_to_evaluate=[{"x": 0.25}, {"y": 3}], **LOSS)
    results = sweep(bowl, {**LINE, "y": tune.randint(0, 9)}, search_alg=searcher, num_samples=3)
    assert (results[0].config["x"], results[1].config["y"], len(results)) == (0.25, 3, 3)


def test_a_searchers_own_space_is_added_to_the_constants(sweep):
    searcher = SkOptSearch(space={"x": (0.0, 1.0), "n": (1, 2), "act": ["a", "b"]})
    results = sweep(bowl, {"steps": 5}, search_alg=searcher, num_samples=6, **LOSS)
    assert set(values(results, "n")) == {1, 2} and set(values(results, "act")) == {"a", "b"}
    assert set(values(results, "steps")) == {5}


def test_the_retired_module_names_lead_to_the_same_classes():
    assert importlib.import_module("stretto.tune.suggest.optuna").OptunaSearch is OptunaSearch
    assert importlib.import_module("stretto.tune.suggest.suggestion").Searcher is Searcher
    assert tune.suggest.ConcurrencyLimiter is ConcurrencyLimiter


@pytest.mark.parametrize("source", ["file", "folder", "rewards"])
def test_a_new_run_starts_from_what_an_earlier_one_found(sweep, tmp_path, source):
    earlier = GPSearch(seed=0)
    first = sweep(bowl, LINE, search_alg=earlier, num_samples=10, name="first", **LOSS)
    searcher = GPSearch(seed=1)
    if source == "file":
        earlier.save(tmp_path / "state")
        searcher.restore(tmp_path / "state")
    elif source == "folder":
        searcher.restore_from_dir(first.experiment_path)
    else:
        searcher = SkOptSearch(
            points_to_evaluate=[result.config for result in first],
            evaluated_rewards=[result.metrics["loss"] for result in first],
        )
    results = sweep(bowl, LINE, cpus=1, search_alg=searcher, num_samples=3, seed=0, **LOSS)
    assert min(abs(x - 0.3) for x in values(results)) < 0.005


def test_several_objectives_give_a_pareto_front(sweep):
    def train(config):
        return {"error": config["x"] + config["waste"], "speed": config["x"]}

    searcher = OptunaSearch(metric=["error", "speed"], mode=["min", "max"], seed=0)
    results = sweep(
        train, {**LINE, "waste": tune.uniform(0, 1)}, search_alg=searcher, num_samples=20
    )
    pairs = [(r.metrics["error"], r.metrics["speed"]) for r in results]
    unbeaten = [p for p in pairs if not any(q[0] < p[0] and q[1] > p[1] for q in pairs)]
    front = results.get_pareto_front()
    assert [(r.metrics["error"], r.metrics["speed"]) for r in front] == sorted(unbeaten)
    assert values(results.get_pareto_front(["speed"], ["max"])) == [max(values(results))]
    with pytest.raises(ValueError, match="reported: error, speed"):
        results.get_pareto_front(["eror", "speed"], ["min", "max"])


@pytest.mark.parametrize(
    ("space", "options", "said"),
    [
        (LINE, LOSS, "a Gaussian process"),
        ({"a": tune.choice([LINE, {}])}, LOSS, "TPE, since the space is conditional"),
        ({"a": tune.grid_search([1])}, LOSS, "grid search"),
        ({"a": tune.randint(0, 3)}, LOSS, "to try every config"),
        (LINE, {}, "a Sobol sequence, since without a metric"),
    ],
)
def test_auto_says_which_searcher_it_chose(sweep, capsys, space, options, said):
    sweep(constant, space, search_alg="auto", num_samples=9, **options)
    assert f'search_alg="auto" chose {said}' in capsys.readouterr().out


@pytest.mark.parametrize(
    ("space", "options", "message"),
    [
        (LINE, {"search_alg": "tpe"}, "must know what to optimise"),
        ({"a": tune.grid_search([1])}, {"search_alg": "gp", **LOSS}, "Use tune.choice"),
        (LINE, {"search_alg": "optuma"}, "no searcher named 'optuma'. The nearest is 'optuna'"),
        (LINE, {"search_alg": TPESearch(gamma=2), **LOSS}, "gamma must lie between 0 and 1"),
        (LINE, {"search_alg": TPESearch(metric=["a", "b"], mode="min")}, "a mode for each"),
        (LINE, {"search_alg": TPESearch(metric="loss", mode="max"), **LOSS}, "Remove one"),
        (LINE, {"search_alg": TPESearch(points_to_evaluate=[{"z": 1}]), **LOSS}, "sets 'z'"),
        (LINE, {"search_alg": TPESearch(metric="los", mode="min")}, "The nearest is 'loss'"),
    ],
)
def test_mistakes_are_named(sweep, space, options, message):
    with pytest.raises(ValueError, match=message):
        sweep(bowl, space, **options)


def test_an_argument_without_a_counterpart_is_not_dropped_in_silence():
    with pytest.warns(UserWarning, match="does not use xi"):
        BayesOptSearch(utility_kwargs={"kind": "ucb", "kappa": 2.5, "xi": 0.1})


class Counting(Searcher):
    """Suggests x = 0, 1, 2 and so on up to `count`, and writes down what it is told."""

    def __init__(self, log, count=100):
        super().__init__()
        self.log, self.count, self.suggested = log, count, {}

    def suggest(self, trial_id):
        if len(self.suggested) == self.count:
            return Searcher.FINISHED
        self.suggested[trial_id] = len(self.suggested)
        note(self.log, "suggest", self.suggested[trial_id])
        return {"x": self.suggested[trial_id]}

    def on_trial_result(self, trial_id, result):
        note(self.log, "result", self.suggested[trial_id], result[self.metric])

    def on_trial_complete(self, trial_id, result=None, error=False):
        note(self.log, "error" if error else "complete", self.suggested[trial_id])


def test_a_python_searcher_hears_of_its_trials_and_can_finish(sweep, tmp_path):
    def train(config):
        assert config["x"] != 1
        tune.report({"loss": config["x"] + config["base"]})

    searcher = Counting(tmp_path / "log", count=3)
    results = sweep(train, {"base": 10}, cpus=1, search_alg=searcher, num_samples=9, **LOSS)
    assert values(results) == [0, 1, 2]
    assert [" ".join(words) for words in notes(searcher.log)] == [
        *("suggest 0", "result 0 10", "complete 0", "suggest 1", "error 1"),
        *("suggest 2", "result 2 12", "complete 2"),
    ]


@pytest.mark.parametrize("state_lost", [False, True])
def test_a_restore_carries_a_python_searcher_on(sweep, tmp_path, state_lost):
    log = tmp_path / "log"
    first = sweep(bowl, search_alg=Counting(log), num_samples=3, **LOSS)
    (saved,) = tmp_path.glob("run/**/searcher-*")
    if state_lost:
        saved.unlink()
    log.unlink()
    assert values(restore(first, bowl, num_samples=5)) == [0, 1, 2, 3, 4]
    told = sorted(int(words[1]) for words in notes(log) if words[0] == "complete")
    assert told == ([0, 1, 2, 3, 4] if state_lost else [3, 4])


def test_a_searcher_whose_state_cannot_be_pickled_still_runs(sweep, tmp_path):
    searcher = Counting(tmp_path / "log")
    searcher.lock = multiprocessing.Lock()
    assert values(sweep(bowl, search_alg=searcher, num_samples=3, **LOSS)) == [0, 1, 2]


def test_reports_go_on_while_the_searcher_thinks(sweep, tmp_path):
    class Slow(Counting):
        def suggest(self, trial_id):
            if self.suggested:
                touch(tmp_path / "thinking")
                wait_for_file(tmp_path / "reported")
            return super().suggest(trial_id)

    def train(config):
        wait_for_file(tmp_path / "thinking")
        for _ in range(3):
            tune.report({"loss": 1})
        touch(tmp_path / "reported")

    results = sweep(train, search_alg=Slow(tmp_path / "log"), num_samples=2, **LOSS)
    assert [result.metrics["training_iteration"] for result in results] == [3, 3]


def test_a_searcher_that_only_waits_is_named(sweep, capsys):
    class Waiting(Searcher):
        def suggest(self, trial_id):
            return Searcher.FINISHED if "searcher-waits" in "".join(capsys.readouterr()) else None

    results = sweep(bowl, search_alg=Waiting(), silence_warning_s=0.1)
    assert [diagnosis.code for diagnosis in results.diagnoses] == ["searcher-waits"]


def test_a_searchers_exception_ends_the_run(sweep):
    class Wrong(Searcher):
        def suggest(self, trial_id):
            return [1]

    with pytest.raises(TypeError, match=r"Wrong.suggest returned \[1\]"):
        sweep(bowl, search_alg=Wrong())


def test_a_subclass_of_a_built_in_searcher_is_called(sweep):
    class Tagging(GPSearch):
        def suggest(self, trial_id):
            return {**super().suggest(trial_id), "tag": trial_id}

    results = sweep(bowl, LINE, cpus=1, search_alg=Tagging(seed=0), num_samples=14, **LOSS)
    assert values(results, "tag") == [result.metrics["trial_id"] for result in results]
    assert results.get_best_result().metrics["loss"] < 1e-5


def test_a_limiter_in_batches_waits_for_the_whole_batch(sweep, tmp_path):
    log = tmp_path / "log"
    limiter = ConcurrencyLimiter(Counting(log), max_concurrent=2, batch=True)
    sweep(bowl, cpus=4, search_alg=limiter, num_samples=6, **LOSS)
    events = [words[0] for words in notes(log) if words[0] != "result"]
    before = [events[:at].count("complete") for at, what in enumerate(events) if what == "suggest"]
    assert before[::2] == [0, 2, 4]


def test_a_limiter_holds_with_a_scheduler_that_pauses(sweep, tmp_path):
    def train(config):
        note(tmp_path / "log", "start")
        for epoch in epochs_left(4):
            note(tmp_path / "log", tune.get_context().get_trial_id(), epoch)
            report_with_state(bowl(config), epoch)

    scheduler = ASHAScheduler(max_t=4, reduction_factor=2, promote=True)
    searcher = ConcurrencyLimiter(TuneBOHB(), max_concurrent=1)
    options = {"search_alg": searcher, "scheduler": scheduler, "num_samples": 6, "seed": 0}
    results = sweep(train, LINE, suspended_memory=0, **options, **LOSS)
    attempts = (tmp_path / "log").read_text().split("start\n")[1:]
    assert all(len({line.split()[0] for line in lines.splitlines()}) == 1 for lines in attempts)
    assert len(results) == 6 and len(attempts) > 6, "no trial was paused and promoted"


def test_a_repeater_gives_the_searcher_the_mean(sweep, tmp_path):
    def train(config):
        return {"loss": 10 * config["x"] + config[TRIAL_INDEX]}

    log = tmp_path / "log"
    results = sweep(train, search_alg=Repeater(Counting(log), repeat=3), num_samples=6, **LOSS)
    assert values(results) == [0, 0, 0, 1, 1, 1]
    assert sorted(words[2] for words in notes(log) if words[0] == "result") == ["1.0", "11.0"]


def test_a_repeater_takes_a_built_in_searcher(sweep):
    results = sweep(bowl, LINE, search_alg=Repeater(HyperOptSearch(), 2), num_samples=6, **LOSS)
    assert list(collections.Counter(values(results)).values()) == [2, 2, 2]


def test_an_optuna_sampler_makes_the_suggestions_and_survives_a_restore(sweep):
    def sampler():
        return optuna.samplers.TPESampler(seed=5, n_startup_trials=3)

    study = optuna.create_study(sampler=sampler())
    study.optimize(lambda trial: bowl({"x": trial.suggest_float("x", 0, 1)})["loss"], n_trials=7)
    searcher = OptunaSearch(sampler=sampler())
    first = sweep(bowl, LINE, cpus=1, search_alg=searcher, num_samples=5, **LOSS)
    assert values(restore(first, bowl, num_samples=7)) == [t.params["x"] for t in study.trials]


def test_a_define_by_run_space_goes_to_optuna(sweep):
    def define(trial):
        if trial.suggest_categorical("kind", ["a", "b"]) == "a":
            trial.suggest_int("only_a", 1, 3)
        return {"fixed": 1}

    points = [{"kind": "a", "only_a": 2}, {"kind": "b"}]
    searcher = OptunaSearch(define, points_to_evaluate=points, **LOSS)
    results = sweep(constant, search_alg=searcher, num_samples=2)
    assert [result.config for result in results] == [{**point, "fixed": 1} for point in points]
