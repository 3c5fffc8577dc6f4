"""Every front end offers the settings and algorithms of the one table in C++."""

import inspect
import json
import re
from pathlib import Path

import pytest

import stretto
from stretto import _core, train, tune
from stretto._api.settings import STORED
from stretto._shared.arguments import class_for
from stretto.tune.schedulers import TrialScheduler, create_scheduler
from stretto.tune.search import create_searcher
from stretto.tune.search._native import Builtin

REFERENCE = (Path(__file__).parents[2] / "docs" / "reference.md").read_text()
_, SEARCHER_PART, SCHEDULER_PART = re.split("## Searchers|## Schedulers", REFERENCE)
SEARCHERS, SCHEDULERS = (re.findall(r"### `(\w+)`", it) for it in (SEARCHER_PART, SCHEDULER_PART))
PROGRAM = ("--", "sh", "-c", "echo loss={x}")


def defaults_of(function):
    return {name: it.default for name, it in inspect.signature(function).parameters.items()}


def names_in(part):
    aliases = " ".join(re.findall("It is also called (.*)", part))
    return re.findall(r"### `(\w+)`", part) + re.findall(r"`(\w+)`", aliases)


def test_the_reference_is_current(command):
    assert command("reference") == REFERENCE, "Run: make reference"


@pytest.mark.parametrize("setting", _core.Setting.all(), ids=lambda it: it.id)
def test_a_setting_is_an_argument_of_its_python_class_with_the_same_default(setting):
    homes = {"stretto.init": stretto.init, "ScalingConfig": train.ScalingConfig}
    default = defaults_of(homes.get(setting.home) or getattr(tune, setting.home))[setting.id]
    if setting.is_stored:
        assert default in (None, setting.get(_core.Settings()))
        assert setting.id in defaults_of(tune.run)
        assert (setting.id in defaults_of(tune.Tuner.restore)) == setting.may_change


@pytest.mark.parametrize("name", [it for it in SCHEDULERS if it != "fifo"])
def test_a_schedulers_class_has_its_options_and_defaults(name):
    defaults = defaults_of(class_for(name, TrialScheduler))
    options = _core.scheduler_options(name)
    assert json.loads(json.dumps({option: defaults[option] for option in options})) == options
    only_in_python = {"hyperparam_mutations", "hyperparam_bounds", "custom_explore_fn"}
    ignored = {"log_config", "require_attrs"}
    assert set(defaults) - set(options) <= {"metric", "mode", *only_in_python, *ignored}


@pytest.mark.parametrize("name", [it for it in SEARCHERS if it != "random"])
def test_a_searchers_class_has_its_options_and_defaults(name):
    options = _core.searcher_options(name)
    made = create_searcher(name)._inner
    given = {option: value for option, value in made.options.items() if value is not None}
    assert made.name == name and given.items() <= options.items()
    if own_class := class_for(name, Builtin):
        common = {"space", "metric", "mode", "points_to_evaluate", "seed"}
        assert set(defaults_of(own_class)) == set(options) | common
    else:
        assert name in ("bohb", "hyperopt"), "These have Ray's signatures."


@pytest.mark.parametrize(
    ("argument", "flag", "name"),
    [("search_alg", "--search", it) for it in names_in(SEARCHER_PART)]
    + [("scheduler", "--scheduler", it) for it in names_in(SCHEDULER_PART)],
)
def test_each_name_means_the_same_in_python_and_the_command(command, sweep, argument, flag, name):
    options = {"metric": "loss", "mode": "min", argument: name}
    # The trial asks for a checkpoint, since population based training refuses one that does not.
    results = sweep(
        lambda config: {"loss": tune.get_checkpoint() or 0}, {"x": tune.uniform(0, 1)}, **options
    )
    kind = "searcher" if flag == "--search" else "scheduler"
    stored = getattr(_core.Settings.read(results.experiment_path), kind)
    words = ("--param", "x=uniform(0,1)", "--metric", "loss", "--mode", "min", flag, name)
    plan = json.loads(command("run", *words, "--dry-run", "--json", *PROGRAM))
    assert plan[kind] == stored.name


def test_ray_names_make_their_classes():
    assert type(create_scheduler("median")) is type(create_scheduler("median_stopping_rule"))
    assert type(create_scheduler("pb2", hyperparam_bounds={"x": [0, 1]})).__name__ == "PB2"
    assert type(create_searcher("Optuna")).__name__ == "OptunaSearch"


def test_kappa_changes_what_a_gaussian_process_suggests():
    def suggestions(search_alg):
        study = tune.Study({"x": tune.uniform(0, 1)}, search_alg=search_alg, seed=1)
        for _ in range(14):
            trial = study.ask()
            study.tell(trial, (trial.config["x"] - 0.3) ** 2)
        return study.ask().config

    assert suggestions("gp(kappa=30)") != suggestions("gp") != suggestions("gp(kappa=0.1)")
    assert suggestions("gp(kappa=30)") == suggestions(tune.search.GPSearch(kappa=30))


def test_an_error_names_a_setting_as_its_front_end_does_and_keeps_the_users_words(command, sweep):
    with pytest.raises(ValueError, match=r'Set TuneConfig\(metric="loss"\) and'):
        sweep(lambda config: 0, scheduler="asha")
    said = command("run", "--param", "x=1", "--scheduler", "asha", *PROGRAM, status=2)
    assert "Set --metric loss and --mode min" in said
    assert "--retries must be at least 0" in command("run", "--retries", -2, *PROGRAM, status=2)
    assert "'./num_samples'" in command("run", "--", "./num_samples", status=2)


def test_a_restore_changes_any_setting_that_may_change(sweep):
    def trial(config):
        return 0

    path = sweep(trial).experiment_path
    changes = {"silence_warning_s": 7, "num_to_keep": 2, "max_failures": 3, "num_samples": 2}
    assert len(tune.Tuner.restore(path, trial, **changes).fit()) == 2
    assert {name: STORED[name].get(_core.Settings.read(path)) for name in changes} == changes
    with pytest.raises(TypeError, match="no argument 'seed'"):
        tune.Tuner.restore(path, trial, seed=1)


def test_a_restore_keeps_the_uploads_settings_and_asks_for_the_variables(tmp_path):
    def trial(config):
        import os

        return {"token": os.environ["THE_TOKEN"][:2]}

    config = tune.RunConfig(
        "run",
        tmp_path,
        sync_config=tune.SyncConfig(sync_period=77, sync_timeout=88),
        worker_runtime_env={"env_vars": {"THE_TOKEN": "first-secret"}},
    )
    path = tune.Tuner(trial, run_config=config).fit().experiment_path
    with pytest.raises(ValueError, match="THE_TOKEN from worker_runtime_env"):
        tune.Tuner.restore(path, trial, num_samples=2).fit()
    again = {"env_vars": {"THE_TOKEN": "second-secret"}}
    results = tune.Tuner.restore(path, trial, num_samples=2, worker_runtime_env=again).fit()
    assert [result.metrics["token"] for result in results] == ["fi", "se"]
    stored = _core.Settings.read(path).get_frontend(lambda payload: payload)
    assert (stored["sync_period"], stored["sync_timeout"]) == (77, 88)
    assert not any(b"-secret" in it.read_bytes() for it in Path(path).rglob("*") if it.is_file())
