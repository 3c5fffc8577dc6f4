"""Trackers and boosting libraries, each against the real one."""

import textwrap

import pytest

from stretto import tune
from stretto.air.integrations import _tracker
from support import ISOLATED, need_root, rows_on_disk, wait_until

PRELUDE = """
import glob, json, os
from stretto import tune
from support import *
HERE = os.getcwd()

def learn(config):
    for epoch in epochs_left(3):
        report_with_state({"loss": config["rate"] / epoch, "deep": {"top@5": 1}, "/odd//": 2, "text": "a"}, epoch)
        assert config["rate"] != 2 or os.path.exists(HERE + "/mended")

def fit(trainable, *callbacks):
    config = tune.RunConfig("run", HERE, callbacks=callbacks)
    return tune.Tuner(trainable, param_space={"rate": tune.grid_search([1, 2]), "net": {"width": 8}}, run_config=config).fit()

def stored():
    return b"".join(open(path, "rb").read() for path in glob.glob(HERE + "/run/.stretto/**", recursive=True) if os.path.isfile(path))
"""


@pytest.fixture
def offline(scripts):
    need_root()
    return lambda source: scripts.run(PRELUDE + textwrap.dedent(source), prefix=ISOLATED)


@pytest.mark.servers
def test_mlflow_gets_a_run_for_each_trial_and_a_restore_carries_it_on(offline):
    offline("""
        import mlflow
        from stretto.air.integrations.mlflow import MLflowLoggerCallback, setup_mlflow
        uri = f"sqlite:///{HERE}/mlflow.db"
        client = mlflow.MlflowClient(uri)
        def runs(name):
            return client.search_runs([client.get_experiment_by_name(name).experiment_id], order_by=["params.rate"])

        fit(learn, MLflowLoggerCallback(uri, experiment_name="outside", tags={"team": "a"}, tracking_token="hidden", save_artifact=True))
        assert [run.info.status for run in runs("outside")] == ["FINISHED", "FAILED"]
        assert b"outside" in stored() and b"hidden" not in stored()
        touch("mended")
        tune.Tuner.restore("run", learn, resume_errored=True).fit()
        first, second = runs("outside")
        assert (second.info.status, second.data.params, second.data.tags["team"]) == ("FINISHED", {"rate": "2", "net/width": "8"}, "a")
        assert [(it.step, it.value) for it in client.get_metric_history(second.info.run_id, "loss")] == [(1, 2), (2, 1), (3, 2 / 3)]
        assert (first.data.metrics["deep/top_5"], first.data.metrics["_/odd/_/_"]) == (1, 2)
        assert "checkpoint_000002" in [artifact.path for artifact in client.list_artifacts(first.info.run_id)]

        def logs_itself(config):
            setup_mlflow(config, uri, experiment_name="inside", create_experiment_if_not_exists=True).log_metric("own", config["rate"])
        assert not fit(logs_itself).errors
        assert [(run.data.metrics["own"], run.info.status) for run in runs("inside")] == [(1, "FINISHED"), (2, "FINISHED")]
    """)


@pytest.mark.servers
def test_a_trackers_credentials_are_neither_stored_nor_printed(offline):
    out = offline("""
        import pytest, wandb
        from stretto.air.integrations.mlflow import MLflowLoggerCallback, setup_mlflow
        from stretto.air.integrations.wandb import WandbLoggerCallback
        os.environ["MLFLOW_HTTP_REQUEST_MAX_RETRIES"] = "0"
        secret = "hu" + "sh"
        uri = f"http://me:{secret}@127.0.0.1:9"

        settings = wandb.Settings(api_key=secret * 10, https_proxy=uri, silent=True)
        fit(learn, MLflowLoggerCallback(uri), WandbLoggerCallback("project", settings=settings, mode="disabled"))
        assert b"127.0.0.1:9" in stored() and secret.encode() not in stored()
        touch("mended")
        with pytest.raises(ValueError, match="Set MLFLOW_TRACKING_URI to the whole URI"):
            tune.Tuner.restore("run", learn, resume_errored=True).fit()
        os.environ["MLFLOW_TRACKING_URI"] = uri
        assert not tune.Tuner.restore("run", learn, resume_errored=True).fit().errors

        assert len(fit(lambda config: setup_mlflow(config, uri, experiment_name="a")).errors) == 2
        assert secret.encode() not in stored()
    """)
    assert "could not log" in out
    assert "hush" not in out


@pytest.mark.servers
def test_wandb_gets_a_run_for_each_trial(offline):
    out = offline("""
        import struct
        from wandb.proto.wandb_internal_pb2 import Record
        from stretto.air.integrations.wandb import WandbLoggerCallback, setup_wandb

        def records(result, kind):
            (path,) = glob.glob(glob.escape(result.path) + "/wandb/offline-run-*/*.wandb")
            # After a header, each record has a checksum, a length and a type. These files are under a block.
            rest = open(path, "rb").read()[7:]
            while rest:
                length = struct.unpack_from("<H", rest, 4)[0]
                record, rest = Record.FromString(rest[7 : 7 + length]), rest[7 + length :]
                if record.HasField(kind):
                    yield getattr(record, kind)

        def values(items):
            return {item.key or "/".join(item.nested_key): json.loads(item.value_json) for item in items}

        good, bad = fit(learn, WandbLoggerCallback("project", api_key="f" * 40, excludes=["deep"], upload_checkpoints=True))
        run = next(records(good, "run"))
        assert (run.run_id, run.project, run.run_group) == (good.trial_id, "project", "run")
        assert values(run.config.update)["net"] == {"width": 8}
        history = [values(row.item) for row in records(good, "history")]
        assert [row["loss"] for row in history] == [1, 1 / 2, 1 / 3] and "deep/top@5" not in history[0]
        assert len([*records(good, "artifact")]) == 3
        assert [next(records(result, "exit")).exit_code for result in (good, bad)] == [0, 1]
        assert b"project" in stored() and b"f" * 40 not in stored()

        results = fit(lambda config: setup_wandb(config, project="inside").log({"own": config["rate"]}))
        assert [values(next(records(result, "history")).item)["own"] for result in results] == [1, 2]
    """)
    assert "could not log" not in out


def test_a_server_that_is_down_is_not_waited_for_once_for_each_result(monkeypatch):
    monkeypatch.setattr(_tracker, "_SLOW_FAILURE_S", 0)
    tracker, calls = _tracker.Tracker(), []

    def call():
        wait_until(lambda: tracker._has_ended)
        calls.append(1)
        raise TimeoutError

    tracker.setup()
    for _ in range(50):
        tracker._later(call)
    with pytest.warns(UserWarning, match="could not log|50 calls of Tracker failed"):
        tracker.on_experiment_end([])
    assert len(calls) == 2


def test_tensorboard_shows_the_hyperparameters(sweep):
    from tensorboard.backend.event_processing import data_provider, plugin_event_multiplexer
    from tensorboard.context import RequestContext
    from tensorboard.plugins import base_plugin
    from tensorboard.plugins.hparams import api_pb2, backend_context, list_session_groups

    space = {"rate": tune.grid_search([0.5, 2]), "net": {"kind": "wide", "bias": True}}
    results = sweep(
        lambda config: {"loss": 2 * config["rate"]},
        space,
        callbacks=[tune.logger.TBXLoggerCallback()],
    )
    events = plugin_event_multiplexer.EventMultiplexer().AddRunsFromDirectory(
        results.experiment_path
    )
    provider = data_provider.MultiplexerDataProvider(events.Reload(), results.experiment_path)
    context = backend_context.Context(base_plugin.TBContext(data_provider=provider))
    request = api_pb2.ListSessionGroupsRequest(
        slice_size=9, allowed_statuses=api_pb2.Status.values()
    )
    groups = (
        list_session_groups.Handler(RequestContext(), context, "", request).run().session_groups
    )
    shown = {
        group.hparams["rate"].number_value: {it.name.tag: it.value for it in group.metric_values}[
            "ray/tune/loss"
        ]
        for group in groups
    }
    assert shown == {0.5: 1, 2: 4}
    assert (
        groups[0].hparams["net/kind"].string_value,
        groups[0].hparams["net/bias"].bool_value,
    ) == ("wide", True)


def rows_and_labels():
    import numpy as np

    rows = np.random.default_rng(0).normal(size=(200, 3))
    return rows, rows[:, 0] > 0


@pytest.mark.torch
def test_xgboost_saves_with_its_last_round_however_training_ends(sweep):
    import xgboost

    from stretto.tune.integration.xgboost import TuneReportCheckpointCallback

    def boost(config):
        data, callback = xgboost.DMatrix(*rows_and_labels()), TuneReportCheckpointCallback()
        xgboost.train(
            {"eta": 0, "nthread": 1},
            data,
            5,
            evals=[(data, "eval")],
            early_stopping_rounds=config["patience"],
            callbacks=[callback],
        )

    results = sweep(
        boost, {"patience": tune.grid_search([None, 2])}, stop={"training_iteration": 5}
    )
    for result, rounds in zip(results, (5, 3), strict=True):
        model = TuneReportCheckpointCallback.get_model(result.checkpoint)
        assert result.metrics["training_iteration"] == model.num_boosted_rounds() == rounds


@pytest.mark.torch
def test_xgboost_reports_each_round_and_saves_its_model(sweep):
    import xgboost

    from stretto.tune.integration.xgboost import TuneReportCallback, TuneReportCheckpointCallback

    def boost(config):
        data, options = (
            xgboost.DMatrix(*rows_and_labels()),
            {"objective": "binary:logistic", "nthread": 1},
        )
        if config["cv"]:
            xgboost.cv(options, data, 5, callbacks=[TuneReportCallback({"loss": "test-logloss"})])
        else:
            xgboost.train(
                options,
                data,
                5,
                evals=[(data, "eval")],
                callbacks=[TuneReportCheckpointCallback(frequency=2)],
            )

    trained, crossed = sweep(boost, {"cv": tune.grid_search([False, True])})
    rows = rows_on_disk(trained)
    assert [row["training_iteration"] for row in rows if row["checkpoint_dir_name"]] == [2, 4, 5]
    losses = [row["eval-logloss"] for row in rows]
    assert losses == sorted(set(losses), reverse=True) and len(rows_on_disk(crossed)) == len(rows)
    assert TuneReportCheckpointCallback.get_model(trained.checkpoint).num_boosted_rounds() == 5
    assert (0 < crossed.metrics["loss"] < 0.5, crossed.checkpoint) == (True, None)


@pytest.mark.torch
def test_lightgbm_reports_each_round_and_saves_its_model(sweep):
    import lightgbm

    from stretto.tune.integration.lightgbm import TuneReportCheckpointCallback

    def boost(config):
        data, options = lightgbm.Dataset(*rows_and_labels()), {"objective": "binary", "verbose": -1}
        callbacks = [TuneReportCheckpointCallback(config["metric"])]
        if config["metric"] is None:
            lightgbm.cv(options, data, 5, callbacks=callbacks)
        else:
            lightgbm.train(options, data, 5, [data], ["eval"], callbacks=callbacks)

    trained, crossed, misspelt = sweep(
        boost, {"metric": tune.grid_search(["eval-binary_logloss", None, "loss"])}
    )
    assert [bool(row["checkpoint_dir_name"]) for row in rows_on_disk(trained)] == [False] * 4 + [
        True
    ]
    assert TuneReportCheckpointCallback.get_model(trained.checkpoint).num_trees() == 5
    assert {"valid-binary_logloss-mean", "valid-binary_logloss-stdv"} < crossed.metrics.keys()
    assert "these are: eval-binary_logloss" in str(misspelt.error)
