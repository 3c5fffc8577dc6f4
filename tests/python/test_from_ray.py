"""Scripts that were written for Ray, of today or of years ago."""

import importlib
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import stretto
from stretto import air, train, tune
from stretto.train.data_parallel_trainer import DataParallelTrainer
from support import ISOLATED, need_root, rows_on_disk


def output_of(*words):
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.servers
def test_one_script_gives_the_same_on_ray_and_on_stretto(tmp_path):
    need_root()
    script = Path(__file__).with_name("same_on_ray.py")
    theirs, ours = (
        json.loads(
            output_of(*ISOLATED, sys.executable, *way, script, tmp_path / name)
            .split("OUTCOME")[1]
            .splitlines()[0]
        )
        for name, way in (("ray", []), ("stretto", ["-m", "stretto"]))
    )
    assert (tmp_path / "ray/asha/tuner.pkl").exists()
    assert (tmp_path / "stretto/asha/.stretto").exists()
    assert len(set(theirs["stop_decisions"]["steps"])) > 2
    ours["results_and_files"]["dataframe"].remove("experiment_tag")
    ours["results_and_files"]["dataframe"].remove("outcome")
    assert ours == theirs


def test_an_unedited_script_has_stretto_in_its_modules_workers_and_their_children():
    Path("library.py").write_text("""if True:
        import subprocess, sys
        from ray.air import session

        def learn(config):
            import ray.tune.search.sample
            child = subprocess.check_output([sys.executable, "-c", "import ray; print(ray.__name__)"], text=True)
            session.report({"names": [ray.tune.search.sample.__name__, child.strip()]})
    """)
    Path("script.py").write_text("""if True:
        import sys, library, ray
        from ray.tune.tune_config import TuneConfig
        if __name__ == "__main__":
            print(sys.argv, ray.tune.Tuner(library.learn, tune_config=TuneConfig()).fit()[0].metrics["names"])
    """)
    for way in (["script.py"], ["-m", "script"]):
        said = output_of(sys.executable, "-m", "stretto", *way, "--flag")
        assert "script.py', '--flag'] ['stretto.tune.search.sample', 'stretto']" in said


@pytest.mark.parametrize(
    ("statement", "said"),
    [
        ("stretto.remote", "no counterpart of ray.remote"),
        ("from stretto import serve", "no counterpart of ray.serve"),
        ("import stretto.rllib.algorithms", "no counterpart of ray.rllib"),
        ("from stretto.tune.search.ax import AxSearch", "does not have this searcher"),
        ("from stretto.util import placement_group", "no counterpart of ray.util.placement_group"),
        ("import stretto.util.queue", "no counterpart of ray.util.queue"),
        ("from stretto.tune.utils import UtilMonitor", "Ray's internals"),
        ("stretto.train.report({}, validation=True)", "no validation tasks"),
        ("stretto.tune.run('PPO')", "Stretto has no RLlib"),
        ("stretto.init('ray://head:10001')", "Ray Client"),
        ("stretto.tune.run(print, export_formats=['model'])", "no export_formats"),
        ("stretto.train.report({}, checkpoint_upload_fn=print)", "Leave the upload arguments out"),
    ],
)
def test_what_is_outside_the_product_gets_one_sentence(statement, said):
    with pytest.raises((ImportError, AttributeError, TypeError, ValueError), match=re.escape(said)):
        exec(statement, {"stretto": stretto})


@pytest.mark.torch
def test_every_other_name_of_a_module_imports():
    from stretto._shared.ray_names import ALIASES, NAMES, RENAMED

    below = {
        "stretto.air.callbacks.wandb": "stretto.air.integrations.wandb",
        "stretto.tune.execution.placement_groups": "stretto.tune",
        "stretto.tune.execution.tune_controller": "stretto.tune._driver.own_scheduler",
        "stretto.tune.suggest.hyperopt": "stretto.tune.search.hyperopt",
        "stretto.tune.suggest.suggestion": "stretto.tune.search",
        "stretto.tune.trainable.trainable": "stretto.tune",
    }
    for alias, module in {**below, **ALIASES}.items():
        assert importlib.import_module(alias) is importlib.import_module(module), alias
    for name in (*NAMES, *RENAMED):
        exec("from {0} import {2}".format(*name.rpartition(".")), {})
    for name in ("stretto._driver", "stretto.tune.suggest.nothing"):
        with pytest.raises(ModuleNotFoundError):
            importlib.import_module(name)


@pytest.mark.servers
def test_each_public_name_of_ray_works_or_is_listed_and_has_a_clear_error():
    need_root()
    page = (Path(__file__).parents[2] / "docs/from-ray.md").read_text()
    section = page.partition("## Not provided")[2].partition("\n## ")[0]
    listed = set(re.findall(r"`([\w.(=)]+)`", section))
    for classes, members in re.findall(r"^\| (`[A-Z].*) \| (.*) \|$", section, re.MULTILINE):
        for owner in re.findall(r"`(\w+)`", classes):
            for member in re.findall(r"`(\S+)`", members):
                listed.add(f"{owner}({member})" if member[-1] == "=" else f"{owner}.{member}")
    said = output_of(*ISOLATED, sys.executable, Path(__file__).with_name("ray_api.py")).splitlines()
    assert len(said) > 50
    for name, _, error in (line.partition(" ") for line in said):
        if error:
            assert error.startswith("Stretto"), name
            # A name may be listed under the package that it lies in.
            assert any(f"{name}.".startswith(f"{it}.") for it in listed), name
        else:
            assert name in listed


def test_a_function_of_the_retired_form_checkpoints_and_resumes(tmp_path):
    def learn(config, checkpoint_dir=None):
        start = int(Path(checkpoint_dir, "step").read_text()) + 1 if checkpoint_dir else 0
        for step in range(start, 3):
            with tune.checkpoint_dir(step=step) as folder:
                Path(folder, "step").write_text(str(step))
            tune.report(
                step=step, start=start, inside=tune.is_session_enabled(), own=tune.get_trial_id()
            )
            assert step or checkpoint_dir

    tune.register_trainable("by_name", learn)
    options = {
        "metric": "step",
        "mode": "max",
        "local_dir": tmp_path,
        "resources_per_trial": {"cpu": 1, "extra_cpu": 1},
    }
    stretto.init(num_cpus=2)
    analysis = tune.run("by_name", max_failures=1, **options)
    best = analysis.best_trial
    assert [row["start"] for row in rows_on_disk(best)] == [0, 1, 1]
    assert (best.last_result["inside"], best.last_result["own"], tune.is_session_enabled()) == (
        True,
        best.trial_id,
        False,
    )
    assert (
        analysis.best_logdir
        == analysis.get_best_logdir()
        == str(tune.ResultGrid(analysis)[0].log_dir)
    )
    assert os.path.basename(analysis.best_logdir).startswith("by_name_")
    assert best.placement_group_factory.required_resources == {"CPU": 2}
    assert Path(os.path.join(best.checkpoint.value, "step")).read_text() == "2"

    again = tune.run(learn, restore=os.path.join(best.logdir, "checkpoint_000001"), **options)
    assert [(row["start"], row["step"]) for row in rows_on_disk(again.best_trial)] == [(2, 2)]


def test_a_checkpoint_that_no_report_follows_is_kept(sweep):
    def learn(config, reporter):
        reporter(loss=1)
        with tune.checkpoint_dir(0) as folder:
            Path(folder, "model").write_text("last")

    (result,) = sweep(learn)
    assert (result.metrics["loss"], Path(result.checkpoint.dir_or_data, "model").read_text()) == (
        1,
        "last",
    )


def test_checkpoints_from_dicts(sweep, tmp_path):
    def learn(config):
        count = air.session.get_checkpoint().to_dict()["count"] + 1
        air.session.report({}, checkpoint=air.Checkpoint.from_dict({"count": count}))

    (trial,) = tune.run_experiments(
        {
            "old": {
                "run": learn,
                "storage_path": tmp_path,
                "restore": air.Checkpoint.from_dict({"count": 4}),
            }
        }
    )
    assert trial.checkpoint.to_dict() == {"count": 5}


class Counter(tune.Trainable):
    count = 0

    @classmethod
    def default_resource_request(cls, config):
        return tune.PlacementGroupFactory([{"CPU": config.get("cpus", 1)}])

    def step(self):
        self.count += 1
        return {"count": self.count, "cpus": os.environ.get("OMP_NUM_THREADS")}

    def save_checkpoint(self, folder):
        return {"count": self.count}

    def load_checkpoint(self, state):
        self.count = state["count"]


def test_a_class_asks_for_resources_works_by_hand_and_saves_when_a_callback_says(tmp_path):
    class SaveOnce(tune.Callback):
        def on_trial_result(self, result, **info):
            result[tune.result.SHOULD_CHECKPOINT] = result["count"] == 3

    by_hand = Counter()
    assert by_hand.train()["training_iteration"] == 1
    assert tune.utils.validate_save_restore(Counter)
    stretto.init(num_cpus=2)
    start = by_hand.save(tmp_path / "start")
    (trial,) = tune.run(
        Counter, config={"cpus": 2}, restore=start, stop={"count": 5}, callbacks=[SaveOnce()]
    ).trials
    assert [(row["count"], row["cpus"]) for row in rows_on_disk(trial)] == [
        (n, "2") for n in (2, 3, 4, 5)
    ]
    assert trial.checkpoint.to_dict() == {"count": 3}


def fit_two(loop, **options):
    stretto.init(num_cpus=2)
    config = train.RunConfig(**options)
    return DataParallelTrainer(
        loop, scaling_config=train.ScalingConfig(num_workers=2), run_config=config
    ).fit()


def test_collectives_callbacks_and_worker_variables():
    def loop():
        rank = train.get_context().get_world_rank()
        assert train.collective.broadcast_from_rank_zero(f"from {rank}") == "from 0"
        train.collective.barrier()
        train.report(
            {"colour": os.environ["COLOUR"]},
            checkpoint_upload_mode=train.CheckpointUploadMode.ASYNC,
        )
        assert rank == 0, "second"

    class Watch(train.UserCallback):
        def after_report(self, run_context, metrics, checkpoint):
            seen.append((metrics, checkpoint))

        def after_exception(self, run_context, worker_exceptions):
            seen.append(list(worker_exceptions))

    seen = []
    with pytest.raises(train.WorkerGroupError, match="second"):
        fit_two(loop, callbacks=[Watch()], worker_runtime_env={"env_vars": {"COLOUR": "red"}})
    assert seen == [([{"colour": "red"}], None), [1]]


def test_a_rank_that_skips_a_barrier_is_named():
    with pytest.raises(
        train.TrainingFailedError, match="Rank 1 waits in train.collective. Rank 0 returned"
    ):
        fit_two(lambda: train.get_context().get_world_rank() and train.collective.barrier())


def halves():
    """Only both ranks together see both labels."""
    import pandas

    return stretto.data.from_pandas(pandas.DataFrame({"x": range(200), "y": [0] * 100 + [1] * 100}))


@pytest.mark.torch
def test_xgboost_trains_one_model_over_its_workers():
    import xgboost

    from stretto.train.xgboost import RayTrainReportCallback, XGBoostTrainer

    def loop(config):
        rank = train.get_context().get_world_rank()
        assert (xgboost.collective.get_rank(), xgboost.collective.get_world_size()) == (rank, 2)
        frame = train.get_dataset_shard("train").materialize().to_pandas()
        rows = xgboost.DMatrix(frame[["x"]], frame["y"])
        xgboost.train(
            config, rows, 8, evals=[(rows, "train")], callbacks=[RayTrainReportCallback()]
        )

    stretto.init(num_cpus=2)
    scaling, datasets = train.ScalingConfig(num_workers=2), {"train": halves()}
    result = XGBoostTrainer(
        loop,
        train_loop_config={"objective": "binary:logistic"},
        scaling_config=scaling,
        datasets=datasets,
    ).fit()
    low, high = RayTrainReportCallback.get_model(result.checkpoint).predict(
        xgboost.DMatrix([[10], [190]], feature_names=["x"])
    )
    assert low < 0.1 < 0.9 < high

    older = XGBoostTrainer(
        label_column="y",
        params={"objective": "binary:logistic"},
        num_boost_round=3,
        scaling_config=scaling,
        datasets={**datasets, "valid": halves()},
    )
    results = tune.Tuner(older, param_space={"params": {"eta": tune.grid_search([0.01, 1])}}).fit()
    assert results[0].metrics["valid-logloss"] > 0.6 > 0.1 > results[1].metrics["valid-logloss"]
    assert XGBoostTrainer.get_model(results[0].checkpoint).num_boosted_rounds() == 3
