"""Python objects in runs: those that the release e8db9a9 stored, and the names in new ones."""

import importlib
import pickle
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import stored_objects as objects
import stretto
from stretto import stored, tune
from stretto._shared.objects import stored_pickles


@pytest.fixture(params=["release", "new"])
def runs(request, tmp_path, written):
    stretto.init(num_cpus=1)
    objects.calls.clear()
    source = Path(__file__).parent / "stored/format1" if request.param == "release" else written
    return shutil.copytree(source, tmp_path / "moved")


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("written")
    objects.write(str(folder))
    return folder


def assert_is_whole(config):
    assert config["checkpoint"] == tune.Checkpoint("/data/start")
    assert config["resources"] == tune.PlacementGroupFactory([{"CPU": 1}])
    assert config["run_config"].failure_config.max_failures == 2
    assert config["trial_id"]() is None
    assert [row["id"] for row in config["shard"].materialize().iter_rows()] == [0, 4, 6]
    assert type(config["earlier"]) is tune.Result
    assert config["large"] == bytearray(3000)
    assert len(config["exported"]) > 40
    for name, value in config["exported"].items():
        module, _, attribute = name.rpartition(".")
        assert value is getattr(importlib.import_module(module), attribute), name


def test_configs_metrics_errors_and_checkpoints_open(runs):
    good, bad = tune.ResultGrid.from_path(runs / "objects")
    assert_is_whole(good.config)
    assert good.metrics["scaling"] == good.checkpoint.to_dict()["scaling"] == objects.SCALING
    assert (type(bad.error), bad.error.args) == (ValueError, (objects.SCALING,))
    config = tune.ResultGrid.from_path(runs / "files")[0].config
    for dataset in (config["csv"], config["parquet"]):
        assert (dataset.count(), dataset.schema().names) == (3, ["id"])
    assert not {"stretto._checkpoint", "stretto._objects", "stretto._data"} & set(sys.modules)


def test_a_restore_uses_the_stored_space_callbacks_and_functions(runs):
    results = tune.Tuner.restore(runs / "objects", objects.objects_trial, num_samples=2).fit()
    assert [(it.config["x"], it.config["y"]) for it in results] == [(1, 2), (2, 4)] * 2
    assert (results[2].metrics["rows"], results[2].metrics["start"]) == ([0, 4, 6], "start")
    assert objects.calls == {"resources", "name", "stop", "callback of 2"}


def test_a_restore_uses_the_stored_searcher_and_schedulers(runs):
    results = tune.Tuner.restore(runs / "policies", objects.scored_trial, num_samples=2).fit()
    assert len({result.metrics["score"] for result in results}) == 2
    assert objects.calls == {"searcher", "scheduler", "allocator of 1"}
    results = tune.Tuner.restore(runs / "explored", objects.scored_trial, num_samples=2).fit()
    assert [result.status for result in results] == ["TERMINATED"] * 2


def test_a_stored_reference_is_replaced_by_a_restore(runs):
    path, space = runs / "tuned_trainer", objects.trainers_space(2)
    (reference,) = tune.ResultGrid.from_path(path)[0].config["train_loop_config"].values()
    assert type(reference) is stretto.ObjectRef
    results = tune.Tuner.restore(path, objects.trainer(), param_space=space, num_samples=2).fit()
    assert [result.metrics["got"] for result in results] == [1, 2]


def test_plain_pickle_loads_params_in_a_new_python(runs, monkeypatch):
    monkeypatch.chdir(runs)
    path = min(runs.glob("objects/*/params.pkl"))
    # A large object is named by its absolute path. The replacement is as long.
    path.write_bytes(path.read_bytes().replace(objects.FOLDER.encode(), b"./" * 7))
    program = f"""if True:
        import pickle, sys
        sys.path.append({str(Path(__file__).parent)!r})
        config = pickle.load(open({str(path)!r}, "rb"))
        __import__({__name__!r}).assert_is_whole(config)"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.torch
def test_a_tensor_that_the_release_stored_opens():
    results = tune.ResultGrid.from_path(Path(__file__).parent / "stored/format1/tensor")
    assert results[0].config["t"].tolist() == [1] * 300


def test_a_new_run_names_no_private_module(written):
    contents = b"".join(path.read_bytes() for path in written.rglob("*") if path.is_file())
    assert b"stretto.stored" in contents
    assert not re.findall(rb"stretto(?:\.[a-z]\w*)*\._\w+", contents)


def test_all_that_has_a_public_name_is_stored_under_it():
    values = [*objects.exported().values(), *(getattr(stored, it) for it in stored._MODULES)]
    for value in values:
        data = stored_pickles.dumps(value)
        assert pickle.loads(data) is value and b"._" not in data, value
