"""Against a real S3 server, in a network that has only loopback, and another of pyarrow's stores."""

import os
import pickle
import textwrap

import pyarrow.fs
import pytest

from stretto import train, tune
from stretto.train.data_parallel_trainer import DataParallelTrainer
from support import ISOLATED, ROOT, epochs_left, need, need_root, report_with_state, state_in

pytestmark = pytest.mark.servers

SERVER = f"{ROOT}/build/s3/bin/minio"
PRELUDE = f"""
import atexit, os, signal, socket, subprocess, sys
import pyarrow as pa, pyarrow.fs
import stretto
from stretto import tune
from support import *
HERE = os.getcwd()
os.environ.update(AWS_ACCESS_KEY_ID="tester", AWS_SECRET_ACCESS_KEY="not-a-secret", AWS_MAX_ATTEMPTS="1")
os.environ.update(MINIO_ROOT_USER="tester", MINIO_ROOT_PASSWORD="not-a-secret", MINIO_UPDATE="off")
QUERY = "?endpoint_override=127.0.0.1:9000&scheme=http&region=us-east-1"
s3 = pa.fs.S3FileSystem(endpoint_override="127.0.0.1:9000", scheme="http", region="us-east-1", allow_bucket_creation=True)

def start_server():
    server = subprocess.Popen([{SERVER!r}, "server", "--quiet", "--address", "127.0.0.1:9000", HERE + "/disk"])
    atexit.register(server.kill)
    wait_until(lambda: socket.socket().connect_ex(("127.0.0.1", 9000)) == 0)
    s3.create_dir("bucket")
    return server

def stored(below):
    listed = s3.get_file_info(pa.fs.FileSelector(below, True, True))
    return sorted(os.path.relpath(info.path, below) for info in listed if info.is_file)

def move_to(machine):
    os.environ["STRETTO_CACHE"] = f"{{HERE}}/{{machine}}"

stretto.init(num_cpus=2)
"""


@pytest.fixture
def with_s3(scripts):
    need_root()
    need(os.path.exists(SERVER), "an S3 server, which `make test` installs if it finds micromamba")
    return lambda source: scripts.run(PRELUDE + textwrap.dedent(source), prefix=ISOLATED)


def test_a_killed_run_is_restored_on_another_machine(with_s3):
    out = with_s3("""
        def count(config):
            for epoch in epochs_left(4):
                note(HERE + "/log", config["n"], epoch)
                print("epoch", epoch)
                report_with_state({"epoch": epoch, "size": len(config["large"])}, epoch)
                if epoch == 2:
                    wait_for_file(HERE + "/go")

        if sys.argv[1:]:
            config = tune.RunConfig(
                "run", "s3://bucket/all" + QUERY, sync_config=tune.SyncConfig(sync_period=0.1),
                checkpoint_config=tune.CheckpointConfig(num_to_keep=1),
            )
            space = {"n": tune.grid_search([0, 1]), "large": bytearray(1 << 20)}
            tune.Tuner(count, param_space=space, run_config=config).fit()
        start_server()
        move_to("first")
        driver = subprocess.Popen([sys.executable, sys.argv[0], "drive"])
        move_to("second")
        uri = "s3://bucket/all/run" + QUERY
        wait_until(lambda: tune.Tuner.can_restore(uri))
        wait_until(lambda: [r.metrics.get("epoch") for r in tune.ResultGrid.from_path(uri)] == [2, 2])
        driver.kill()
        touch(HERE + "/go")
        results = tune.Tuner.restore(uri, count).fit()
        assert [(r.metrics["size"], state_in(r.checkpoint)) for r in results] == [(1 << 20, 4)] * 2
        assert [epoch for _, epoch in notes(HERE + "/log")].count("2") == 2

        move_to("third")
        result = tune.Result.from_path(results[0].path, results.filesystem)
        assert list(result.metrics_dataframe["epoch"]) == [1, 2, 3, 4]
        assert result.checkpoint.path == result.path + "/checkpoint_000003"
        assert "checkpoint_000003/state.json" in stored(result.path)
        assert not {"checkpoint_000001/state.json", "checkpoint_000002/state.json"} & {*stored(result.path)}
        assert s3.open_input_file(result.path + "/result.json").read().count(b"\\n") == 4
    """)
    assert "Results go to s3://bucket/all/run?endpoint_override" in out


def test_an_outage_loses_nothing(with_s3):
    out = with_s3("""
        import threading
        server = start_server()

        def count(config):
            for epoch in epochs_left(3):
                report_with_state({"epoch": epoch}, epoch)
                wait_until(lambda: os.path.exists(HERE + "/noticed"))

        class Outage(tune.Callback):
            def on_trial_start(self, **info):
                server.kill()
                server.wait()
                threading.Thread(target=self.mend).start()
            def mend(self):
                wait_until(lambda: tuner.get_results().diagnoses)
                touch(HERE + "/noticed")
                wait_until(lambda: tuner.get_results().num_terminated)
                start_server()

        config = tune.RunConfig("run", "bucket", s3, sync_config=tune.SyncConfig(sync_period=0.1), callbacks=[Outage()])
        tuner = tune.Tuner(count, run_config=config)
        tuner.fit()
        move_to("other")
        (result,) = tune.ResultGrid.from_path("bucket/run", s3)
        assert [state_in(checkpoint) for checkpoint, _ in result.best_checkpoints] == [1, 2, 3]

        try:
            tune.run(count, storage_path="s3://tester:not-a-secret@missing/runs" + QUERY)
        except stretto.exceptions.StorageError as error:
            print(error)
    """)
    assert "[store-unreachable] An upload to bucket/run failed" in out
    assert "s3://missing/runs/count" in out
    assert "not-a-secret" not in out


def test_ranks_read_datasets_from_uris(with_s3):
    with_s3("""
        import pyarrow.parquet as pq
        from stretto import data, train
        from stretto.train.data_parallel_trainer import DataParallelTrainer
        start_server()
        for part in (0, 1):
            table = pa.table({"id": range(50 * part, 50 * part + 50)})
            pq.write_table(table, f"bucket/rows/year=202{part}/part.parquet", filesystem=s3, row_group_size=20)
        for name, contents in {"rows/_SUCCESS": b"", "a.csv": "id;x\\r\\n1;0,5\\r\\n".encode("utf-8-sig")}.items():
            with s3.open_output_stream("bucket/" + name) as stream:
                stream.write(contents)
        assert data.read_csv("s3://bucket/*.csv" + QUERY, decimal=",").take() == [{"id": 1, "x": 0.5}]
        assert data.read_parquet("bucket/rows", filesystem=s3).take(1) == [{"id": 0, "year": "2020"}]

        def loop():
            note(HERE + "/log", *(row["id"] for row in train.get_dataset_shard().iter_rows()))

        DataParallelTrainer(
            loop, scaling_config=train.ScalingConfig(num_workers=2), datasets={"train": data.read_parquet("s3://bucket/rows" + QUERY)},
            run_config=train.RunConfig(storage_path="s3://bucket" + QUERY),
        ).fit()
        os.environ.update(AWS_ENDPOINT_URL="http://127.0.0.1:9000", AWS_REGION="us-east-1")
        from manual import blocks
        with open("example.py", "w") as file:
            file.write(blocks("docs/storage.md")[0].code)
        subprocess.run([sys.executable, "example.py"], check=True)
        assert tune.ResultGrid.from_path("s3://bucket/runs/first").num_terminated == 8
        assert sorted(int(row) for rank in notes(HERE + "/log") for row in rank) == list(range(100))
    """)


def test_a_trainer_resumes_by_name_from_any_file_system(tmp_path, monkeypatch):
    (tmp_path / "store").mkdir()
    filesystem = pyarrow.fs.SubTreeFileSystem(str(tmp_path / "store"), pyarrow.fs.LocalFileSystem())

    def loop(config):
        for epoch in epochs_left(config["epochs"]):
            report_with_state({"epoch": epoch}, epoch)

    def fit(machine, epochs):
        monkeypatch.setenv("STRETTO_CACHE", str(tmp_path / machine))
        config = train.RunConfig("run", "all", filesystem)
        return DataParallelTrainer(
            loop, train_loop_config={"epochs": epochs}, run_config=config
        ).fit()

    # The first machine's working copy is out of date by the time that it is used again.
    *_, result = fit("first", 1), fit("second", 2), fit("first", 3)
    assert list(result.metrics_dataframe["iterations_since_restore"]) == [1, 1, 1]
    assert not list((tmp_path / "first").rglob("checkpoint_*"))
    checkpoint = pickle.loads(pickle.dumps(result)).checkpoint
    checkpoint.set_metadata({"best": True})
    assert (checkpoint.path, state_in(checkpoint)) == ("all/run/checkpoint_000002", 3)
    assert tune.Checkpoint(checkpoint.path, filesystem).get_metadata() == {"best": True}


def test_working_files_reach_the_store_and_a_second_driver_does_not(with_s3):
    out = with_s3("""
        def work(config):
            open("model.pt", "w").write("weights")
            touch(HERE + "/going")
            wait_for_file(HERE + "/go")

        def fit():
            return tune.Tuner(work, run_config=tune.RunConfig("run", "s3://bucket/all" + QUERY)).fit()

        if sys.argv[1:]:
            sys.exit(fit().num_errors)
        start_server()
        move_to("first")
        driver = subprocess.Popen([sys.executable, sys.argv[0], "drive"])
        wait_for_file(HERE + "/going")
        move_to("second")
        try:
            fit()
        except stretto.exceptions.ExperimentInUseError as error:
            print("REFUSED", f"process {driver.pid} " in str(error))
        touch(HERE + "/go")
        assert driver.wait() == 0
        print("KEPT", [name.count("/") for name in stored("bucket/all/run") if name.endswith("model.pt")])
    """)
    assert "REFUSED True" in out and "KEPT [1]" in out
