"""The lesser parts of Ray that scripts and libraries reach for."""

import json
import logging
import os
import pickle
import random
import subprocess
import sys
from pathlib import Path

import numpy
import pytest

import stretto
from stretto import train, tune
from stretto.train.data_parallel_trainer import DataParallelTrainer
from stretto.tune.schedulers import ASHAScheduler, FIFOScheduler, MedianStoppingRule
from stretto.tune.search import sample
from stretto.tune.search.optuna import OptunaSearch
from stretto.tune.search.variant_generator import generate_variants, parse_spec_vars
from support import report_with_state, state_in


def as_ray(text, *options):
    Path("script.py").write_text(f"if True:{text}")
    command = [sys.executable, "-m", "stretto", *options, "script.py", "--num-cpus"]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("init", ["", "ray.init()", "ray.init(num_cpus=2)"])
def test_the_command_line_declares_more_than_the_machine_has(init):
    script = f"""
        import sys, ray
        {init}
        def learn(config):
            own = ray.get_runtime_context().get_assigned_resources()
            return {{"seen": [own["CPU"], ray.get_gpu_ids(), ray.nodes()[0]["Resources"]["CPU"]]}}
        analysis = ray.tune.run(learn, resources_per_trial={{"cpu": 300, "gpu": 1}}, verbose=0)
        print(sys.argv[1:], analysis.trials[0].last_result["seen"] == [300, [0], 512])
    """
    done = as_ray(script, "--num-cpus", "512", "--num-gpus=1")
    assert "['--num-cpus'] True" in done.stdout, done.stderr
    assert ("replaces the script's num_cpus=2" in done.stderr) == ("2" in init)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--num-cpus", "0"], "a whole number from 1, not '0'"),
        (["--num-gpus"], "a whole number from 0, not 'script.py'"),
        (["--cpus=2"], "There is no option --cpus"),
    ],
)
def test_a_wrong_option_is_named(options, said):
    done = as_ray(" pass", *options)
    assert done.returncode == 1
    assert said in done.stderr


def test_libraries_find_a_recent_ray_in_the_script_and_its_trials():
    done = as_ray("""
        import ray
        from importlib import metadata
        def versions(config):
            return {"both": f"{ray.__version__} {metadata.version('ray')}"}
        print(versions({})["both"], ray.tune.run(versions, verbose=0).trials[0].last_result["both"])
    """)
    assert done.stdout.split()[-4:] == ["2.999.0"] * 4, done.stderr
    assert stretto.__version__ != "2.999.0"


def test_annotations_leave_what_they_decorate_as_it_is():
    from stretto.util.annotations import DeveloperAPI, PublicAPI

    assert DeveloperAPI(print) is PublicAPI(stability="beta")(print) is print


def test_a_domain_says_how_it_is_drawn():
    stepped = pickle.loads(pickle.dumps(tune.qloguniform(0.1, 1, 0.1).sampler))
    assert (type(stepped), stepped.q, str(stepped.sampler)) == (sample.Quantized, 0.1, "LogUniform")
    assert isinstance(stepped.get_sampler(), sample.Float._LogUniform)
    assert isinstance(tune.randint(0, 5).sampler, sample.Integer.default_sampler_cls)
    assert not isinstance(tune.uniform(0, 5).sampler, sample.Integer.default_sampler_cls)
    assert isinstance(tune.choice([1]).get_sampler(), sample.Uniform)
    assert vars(tune.randn(3, 2).sampler) == {"mean": 3, "sd": 2}
    assert [tune.uniform(0, 1).is_valid(it) for it in (0.5, 2)] == [True, False]


def test_a_domain_that_is_built_from_its_class_draws_like_the_functions():
    for built, called in (
        (sample.Float(1e-3, 1).loguniform(), tune.loguniform(1e-3, 1)),
        (sample.Float(0, 1), tune.uniform(0, 1)),
        (sample.Float(None, None).normal(1, 2).quantized(0.5), tune.qrandn(1, 2, 0.5)),
        (sample.Integer(2, 64).loguniform().quantized(2), tune.qlograndint(2, 64, 2)),
    ):
        assert repr(built) == repr(called)
        assert built.sample(size=9, random_state=1) == called.sample(size=9, random_state=1)
    narrowed = tune.randint(0, 100)
    narrowed.upper = 2
    assert set(narrowed.sample(size=50, random_state=0)) == {0, 1}
    with pytest.raises(ValueError, match="tune.loguniform"):
        sample.Float(0, 1).loguniform()


def test_numpys_seed_repeats_a_domains_draws():
    draws = []
    for seed in (1, 1, 2):
        numpy.random.seed(seed)
        draws.append(tune.uniform(0, 1).sample())
    assert draws[0] == draws[1] != draws[2]


def test_a_space_is_walked_and_drawn_as_a_run_would():
    space = {
        "b": tune.grid_search([1, 2]),
        "a": tune.grid_search([10, {"inner": tune.grid_search([3, 4])}]),
        "pair": (tune.choice([{"x": tune.uniform(5, 6)}]), "fixed"),
        "twice": tune.sample_from(lambda config: 2 * config["b"]),
    }
    constants, domains, grids = parse_spec_vars(space)
    assert constants == [(("pair", 1), "fixed")]
    assert [path for path, _ in domains + grids] == [("pair", 0), ("twice",), ("a",), ("b",)]

    def variants(**options):
        return list(generate_variants({"config": space}, random_state=0, **options))

    configs = [it["config"] for _, it in variants()]
    assert [(it["a"], it["twice"]) for it in configs] == [
        (a, twice) for twice in (2, 4) for a in (10, {"inner": 3}, {"inner": 4})
    ]
    assert all(5 <= it["pair"][0]["x"] <= 6 and type(it["pair"]) is tuple for it in configs)
    assert variants() == variants()
    assert len({it["pair"][0]["x"] for it in configs}) == 6
    assert len({it["config"]["pair"][0]["x"] for _, it in variants(constant_grid_search=True)}) == 1
    assert variants()[0][0]["config", "twice"] == 2


def test_dicts_are_flattened_and_put_together_again():
    nested = {"a": {"b": [1, {"c": 2}]}, "d": 3}
    assert tune.utils.unflatten_dict(tune.utils.flatten_dict(nested)) == nested
    assert tune.utils.flatten_dict(nested, flatten_list=True)["a/b/1/c"] == 2
    assert tune.utils.unflattened_lookup("a/b/1/c", nested) == 2
    assert tune.utils.unflattened_lookup("a/z", nested, default=None) is None
    assert tune.utils.deep_update(nested, {"a": {"b": 0}}) == {"a": {"b": 0}, "d": 3}
    with pytest.raises(ValueError, match="'x/y'"):
        tune.utils.flatten_dict({"a": {"x/y": 1}}, prevent_delimiter=True)


def test_the_factories_warn_of_an_argument_that_they_drop():
    with pytest.warns(UserWarning, match="does not take max_tt"):
        scheduler = tune.create_scheduler("asha", metric="loss", mode="min", max_tt=3)
    assert scheduler.metric == "loss"
    searcher = tune.create_searcher("variant_generator", metric="loss", max_concurrent=3)
    assert isinstance(searcher, tune.search.SearchAlgorithm)
    assert searcher.max_concurrent == 3


@pytest.mark.parametrize("batch", [False, True])
def test_a_limiter_keeps_its_limit_for_a_caller_who_runs_the_trials(batch):
    searcher = OptunaSearch({"x": tune.uniform(0, 1)}, "loss", "min")
    limiter = tune.search.ConcurrencyLimiter(searcher, 2, batch)
    assert [bool(limiter.suggest(name)) for name in "abc"] == [True, True, False]
    limiter.on_trial_complete("a", {"loss": 1})
    assert bool(limiter.suggest("c")) != batch
    limiter.on_trial_complete("b", {"loss": 2})
    assert limiter.suggest("d")


def test_a_define_by_run_function_names_its_constants_by_path():
    def space(trial):
        trial.suggest_int("model/depth", 3, 3)
        return {"model/kind": "tree"}

    assert OptunaSearch(space, "loss", "min").suggest("a") == {
        "model": {"depth": 3, "kind": "tree"}
    }


def test_a_saved_searcher_keeps_its_space_for_one_that_is_given_none(sweep):
    def learn(config):
        return {"loss": config["x"]}

    def restored():
        searcher = OptunaSearch()
        searcher.restore("state")
        return searcher

    first = OptunaSearch()
    sweep(learn, {"x": tune.uniform(5, 6)}, search_alg=first, metric="loss", mode="min")
    first.save("state")
    by_hand = restored()
    assert 5 <= by_hand.suggest("a")["x"] <= 6
    assert (by_hand.metric, by_hand.mode) == ("loss", "min")
    assert 5 <= sweep(learn, search_alg=restored())[0].config["x"] <= 6
    assert 7 <= sweep(learn, {"x": tune.uniform(7, 8)}, search_alg=restored())[0].config["x"] <= 8


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (ASHAScheduler, {"max_t": 8, "reduction_factor": 2}),
        (MedianStoppingRule, {"time_attr": "training_iteration", "grace_period": 2}),
    ],
)
def test_a_subclass_that_wraps_a_rule_gets_the_engines_decisions(sweep, kind, options):
    decisions = []

    class Logged(kind):
        def on_trial_result(self, tune_controller, trial, result):
            decisions.append(super().on_trial_result(tune_controller, trial, result))
            return decisions[-1]

    def learn(config):
        draws = random.Random(config["seed"])
        level = draws.random()
        for _ in range(10):
            tune.report({"eval": {"loss": level + draws.random() / 3}})

    def steps(scheduler):
        space = {"seed": tune.grid_search(range(16))}
        results = sweep(learn, space, cpus=1, scheduler=scheduler, suspended_memory=0)
        return [result.metrics["training_iteration"] for result in results]

    options |= {"metric": "eval/loss", "mode": "min"}
    expected = steps(kind(**options))
    assert steps(Logged(**options)) == expected
    assert len(set(expected)) > 1
    assert len(decisions) == sum(expected)


def test_a_scheduler_of_your_own_sees_nested_metrics_by_their_paths(sweep):
    seen = []

    class Own(FIFOScheduler):
        def on_trial_result(self, tune_controller, trial, result):
            return self.STOP if result["eval/score"] == result["eval"]["score"] == 2 else self.NOOP

        def on_trial_complete(self, tune_controller, trial, result):
            seen.append(result["eval/score"])

    sweep(lambda config: [tune.report({"eval": {"score": n}}) for n in range(5)], scheduler=Own())
    assert seen == [2]


def test_a_trial_has_its_searched_values_and_a_summary_of_each_metric():
    def learn(config):
        for loss in (3, 1, 2):
            tune.report({"eval": {"loss": loss}, "note": "text"})

    space = {
        "fixed": {"lr": 0.5},
        "head": {"lr": tune.grid_search([2e-5])},
        "sizes": [7, tune.choice([8])],
        "the kind": tune.choice([{"name": "a=b, c"}]),
    }
    drafts = []
    analysis = tune.run(learn, config=space, trial_name_creator=lambda it: drafts.append(it) or "x")
    (trial,) = analysis.trials
    searched = {"head/lr": 2e-5, "sizes/1": 8, "the kind": {"name": "a=b, c"}}
    assert trial.evaluated_params == drafts[0].evaluated_params == searched
    means = dict.fromkeys(["avg", "last-5-avg", "last-10-avg"], 2)
    assert trial.metric_analysis["eval/loss"] == {"min": 1, "max": 3, "last": 2, **means}
    assert "note" not in trial.metric_analysis


def test_only_a_script_that_logs_with_track_has_a_default_mode():
    space = {"x": tune.grid_search([1, 2])}
    analysis = tune.run(lambda config: tune.track.log(acc=config["x"]), config=space)
    assert analysis.get_best_config("acc") == {"x": 2}
    assert analysis.get_best_config("acc", "min") == {"x": 1}
    with pytest.raises(ValueError, match="a metric and a mode"):
        tune.run(lambda config: {"acc": config["x"]}, config=space).get_best_config("acc")


def test_rays_variables_take_effect_or_warn(tmp_path, monkeypatch):
    def learn(config):
        return 1

    monkeypatch.setenv("TUNE_DISABLE_DATED_SUBDIR", "1")
    monkeypatch.setenv("TUNE_RESULT_DELIM", ".")
    with pytest.warns(UserWarning, match="TUNE_RESULT_DELIM has no effect"):
        tune.run(learn, storage_path=tmp_path / "runs")
    assert os.listdir("runs") == ["learn"]


def test_a_class_is_told_that_log_result_is_never_called():
    class Logging(tune.Trainable):
        step = log_result = print

    with pytest.warns(UserWarning, match="does not call Logging.log_result"):
        tune.Tuner(Logging)


def test_the_logging_config_and_the_set_up_hook_reach_a_trial(sweep, monkeypatch):
    from stretto.runtime_env import RuntimeEnv

    def learn(config):
        logging.getLogger("project").debug("from the %s", "trial")
        logging.getLogger("other").debug("unseen")

    monkeypatch.setattr(logging.root, "handlers", [])
    monkeypatch.setattr(logging.root, "level", logging.root.level)
    stretto.init(
        logging_config=stretto.LoggingConfig("JSON", "INFO", ["name"]),
        runtime_env=RuntimeEnv(
            worker_process_setup_hook=lambda: logging.getLogger("project").setLevel("DEBUG")
        ),
    )
    (result,) = sweep(learn, log_to_file=True)
    record = json.loads(Path(result.path, "stderr").read_text())
    assert (record["message"], record["name"]) == ("from the trial", "project")


def test_a_set_up_hook_that_names_no_function_is_refused():
    with pytest.raises(TypeError, match="must be a function or its full name"):
        stretto.init(runtime_env={"worker_process_setup_hook": "os.nothing"})


def test_a_trainer_of_your_own_runs_its_loop_and_sees_its_checkpoints():
    from stretto.train.base_trainer import BaseTrainer

    class Own(BaseTrainer):
        def setup(self):
            self.steps = 3

        def training_loop(self):
            for step in range(self.steps):
                report_with_state({"step": step}, step)
            kept = train.get_all_reported_checkpoints()
            train.report({"kept": [[it.metrics["step"], state_in(it.checkpoint)] for it in kept]})

    config = train.RunConfig(checkpoint_config=train.CheckpointConfig(num_to_keep=2))
    assert Own(run_config=config).fit().metrics["kept"] == [[1, 1], [2, 2]]
    assert isinstance(DataParallelTrainer(lambda: None), BaseTrainer)
    with pytest.raises(ValueError, match="runs in one worker"):
        Own(scaling_config=train.ScalingConfig(num_workers=2))


def test_a_backend_that_would_never_run_is_refused():
    from stretto.train.backend import Backend, BackendConfig

    class Own(BackendConfig):
        backend_cls = Backend

    with pytest.raises(TypeError, match="never use Own.backend_cls"):
        DataParallelTrainer(lambda: None, backend_config=Own())


@pytest.mark.torch
def test_a_frameworks_checkpoint_gives_its_model_back():
    import torch
    import xgboost

    from stretto.train.torch import TorchCheckpoint
    from stretto.train.xgboost import XGBoostCheckpoint

    model = torch.nn.Linear(2, 1)
    wrapped = {f"module.{name}": it for name, it in model.state_dict().items()}
    weights = TorchCheckpoint.from_state_dict(wrapped)
    assert weights.get_model(torch.nn.Linear(2, 1)).weight.equal(model.weight)
    assert TorchCheckpoint.from_model(model).get_model().weight.equal(model.weight)
    with pytest.raises(ValueError, match="only weights"):
        weights.get_model()
    booster = xgboost.train({"nthread": 1}, xgboost.DMatrix([[0], [1]], [0, 1]), 2)
    assert XGBoostCheckpoint.from_model(booster).get_model().num_boosted_rounds() == 2


@pytest.mark.torch
def test_a_library_puts_its_own_metrics_in_lightnings_report(sweep):
    def learn(config):
        import lightning
        from lightning.pytorch.demos.boring_classes import BoringModel

        from stretto.tune.integration.pytorch_lightning import TuneReportCallback

        class Own(TuneReportCallback):
            def _get_report_dict(self, trainer, pl_module):
                return {"model": type(pl_module).__name__}

        callbacks = [Own(on="train_end")]
        lightning.Trainer(max_steps=1, logger=False, callbacks=callbacks).fit(BoringModel())

    assert sweep(learn)[0].metrics["model"] == "BoringModel"
