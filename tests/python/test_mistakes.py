"""Mistakes are refused before anything starts, with the cause and the fix."""

import threading

import pytest

import stretto
from stretto import tune
from stretto.exceptions import ResourceError
from stretto.tune.schedulers import ASHAScheduler


def train(config):
    return {"loss": 1}


def closure_over_lock():
    guard = threading.Lock()
    return lambda config: guard.locked()


class Model:
    def fit(self):
        pass


SELF_CONTAINING = {}
SELF_CONTAINING["again"] = SELF_CONTAINING


def rays(module):
    """Only the module's name gives one of Ray's objects away."""
    return type("Theirs", (), {"__module__": f"ray.{module}"})()


MISTAKES = {
    "scheduler uses ray.tune.schedulers": {"scheduler": rays("tune.schedulers")},
    "checkpoint_config uses ray.air.config": {"checkpoint_config": rays("air.config")},
    r"\['x'\] uses ray.tune.search": {"space": {"x": rays("tune.search.sample")}},
    "uses ray.train, which is Ray's": {
        "trainable": tune.with_parameters(lambda c, t: 1, t=rays("train"))
    },
    "asks for 5 CPUs, but this machine has 4": {
        "trainable": tune.with_resources(train, {"cpu": 5})
    },
    "asks for 1 GPU.*0 GPUs": {"trainable": tune.with_resources(train, {"gpu": 1})},
    "'licence'": {"trainable": tune.with_resources(train, {"licence": 1})},
    r"model instance \(Model\)": {"trainable": Model()},
    "without calling it": {"trainable": train({})},
    "is not a tune.Trainable": {"trainable": Model},
    "refers to 'guard', a _thread.lock": {"trainable": closure_over_lock()},
    r"param_space\['a'\]\['lock'\]": {
        "space": {"a": {"lock": threading.Lock(), "b": tune.randn()}}
    },
    "'db' cannot be sent": {
        "trainable": tune.with_parameters(lambda config, db: 1, db=threading.Lock())
    },
    "missing a required argument: 'data'": {"trainable": lambda config, data: 1},
    "contains itself": {"space": SELF_CONTAINING},
    "param_space must be a dict": {"space": [tune.uniform(0, 1)]},
    "grid_search inside a choice": {"space": {"a": tune.choice([tune.grid_search([1, 2])])}},
    "The grid has more than": {"space": {k: tune.grid_search(range(100)) for k in "abcde"}},
    "num_samples must be at least 1": {"num_samples": 0},
    "num_samples must be a whole number": {"num_samples": "10"},
    "must know what to rank by": {"scheduler": ASHAScheduler()},
    r"Pass AsyncHyperBandScheduler\(\)": {"scheduler": ASHAScheduler},
    "no scheduler named 'asah'": {"scheduler": "asah"},
    "stop must be a dict": {"stop": 10},
    "is for Trainable classes": {
        "checkpoint_config": tune.CheckpointConfig(checkpoint_at_end=True)
    },
    "max_failures must be 0": {"failure_config": tune.FailureConfig(2, fail_fast=True)},
    "a tune.Callback instance": {"callbacks": [tune.Callback]},
    "10001 searched parameters": {"space": {str(n): tune.uniform(0, 1) for n in range(10_001)}},
    "s4:// URI that pyarrow cannot open": {"storage_path": "s4://bucket/runs"},
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_run_that_cannot_work_leaves_nothing_behind(sweep, tmp_path, message):
    with pytest.raises((ValueError, TypeError), match=message) as refusal:
        sweep(**{"trainable": train, **MISTAKES[message]}, cpus=4)
    assert len(str(refusal.value)) < 400
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tune.TuneConfig(num_sample=3), "Did you mean 'num_samples'"),
        (lambda: tune.TuneConfig(n_trials=3), "Did you mean 'num_samples'"),
        (lambda: tune.TuneConfig(timeout=3), "Did you mean 'time_budget_s'"),
        (lambda: tune.TuneConfig(direction="minimize"), "Did you mean 'mode'"),
        (lambda: tune.Tuner(train, num_samples=3), r"belongs in TuneConfig\(...\)"),
        (lambda: tune.Tuner(train, config={}), "Did you mean 'param_space'"),
        (lambda: tune.run(train, shedular=None), "Did you mean 'scheduler'"),
        (lambda: tune.run(train, queue_trials=True), "trials always queue"),
        (lambda: stretto.init(num_cpu=1), "Did you mean 'num_cpus'"),
        (lambda: ASHAScheduler(grace=1), "Did you mean 'grace_period'"),
        (lambda: ASHAScheduler(max_t=2, grace_period=5), "at least its grace_period"),
        (lambda: tune.TuneConfig(mode="maximize"), '"max"'),
        (lambda: tune.CheckpointConfig(num_to_keep=0), "at least 1"),
        (lambda: tune.with_resources(train, {"gpu": 1.5}), "1.5"),
        (lambda: tune.with_resources(train, {"cpu": -1}), "-1"),
    ],
)
def test_a_wrong_argument_is_refused_where_it_is_written(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


@pytest.mark.parametrize(
    ("notice", "mistaken", "mended"),
    [
        ("nothing to search", {"space": {"x": (0, 1)}}, {"space": {"x": (0, tune.randn())}}),
        ("nothing to search", {"space": {"x": [1, 2]}}, {"space": {"x": tune.choice([1, 2])}}),
        ("will be named the best", {"metric": "loss"}, {"metric": "loss", "mode": "min"}),
        ("Code after that report does not run", {"stop": {"training_iteration": 1}}, {}),
    ],
)
def test_what_is_allowed_but_seldom_meant_is_said_once(sweep, capsys, notice, mistaken, mended):
    sweep(train, num_samples=3, **mistaken)
    assert capsys.readouterr().out.count(notice) == 1
    sweep(train, num_samples=3, **mended)
    assert notice not in capsys.readouterr().out


def test_a_bare_number_is_not_taken_for_a_named_metric(sweep):
    with pytest.raises(ValueError, match=r'bare number.*\{"loss": value\}'):
        sweep(lambda config: 0.5, metric="loss", mode="min")


def test_a_second_run_says_how_to_go_on_with_the_first(sweep, capsys):
    first = sweep(train)
    sweep(train)
    hint = f'instead: Tuner.restore("{first.experiment_path}", trainable)'
    assert hint in capsys.readouterr().out


def test_a_missing_torch_is_named_with_its_install_line(scripts):
    source = "import sys; sys.modules['torch'] = None; import stretto.train.torch"
    assert "needs torch. Run: pip install torch" in scripts.run(source, status=1)


def test_a_request_that_never_fits_is_a_resource_error(sweep):
    with pytest.raises(ResourceError):
        sweep(tune.with_resources(train, tune.PlacementGroupFactory([{"CPU": 1}] * 3)))


def test_a_computed_request_that_never_fits_fails_only_its_trial(sweep):
    sized = tune.with_resources(lambda config: {"a": 1}, lambda config: {"cpu": config["cpus"]})
    large, small = sweep(sized, {"cpus": tune.grid_search([3, 2])})
    assert large.failure == "resources" and "asks for 3 CPUs" in str(large.error)
    assert small.error is None
