"""Real agents over TCP on loopback. Some are given file systems of their own."""

import os
import re
import signal
import sys
import threading
from pathlib import Path

import psutil
import pytest

import stretto
from stretto import train, tune
from stretto._shared.cluster import ray_launcher
from stretto.exceptions import TuneError
from stretto.train.data_parallel_trainer import DataParallelTrainer
from support import (
    codes,
    epochs_left,
    first_time,
    note,
    notes,
    report_with_state,
    rows_on_disk,
    state_in,
    touch,
    wait_for_file,
    wait_until,
)


@pytest.mark.servers
def test_modules_objects_checkpoints_and_logs_travel_to_nodes_that_share_nothing(
    nodes, sweep, tmp_path, monkeypatch
):
    nodes(2, hidden=[tmp_path / "run", tmp_path / "code"])
    (tmp_path / "code" / "own_package").mkdir()
    (tmp_path / "code" / "own_package" / "__init__.py").write_text("OFFSET = 100")
    monkeypatch.syspath_prepend(tmp_path / "code")
    large = os.urandom(3 << 20)

    def learn(config, table):
        import own_package

        assert not os.path.exists(tmp_path / "code" / "own_package")
        assert (table, bytes(config["blob"]), stretto.get(config["put"])) == (large, large, large)
        for epoch in epochs_left(4):
            print("epoch", epoch)
            os.makedirs("state/deep/empty", exist_ok=True)
            Path("state/deep/weights").write_bytes(large)
            Path(tune.get_context().get_trial_dir(), f"plot{epoch}").write_text("plot")
            report_with_state({"score": own_package.OFFSET + config["x"]}, epoch)
            assert state_in(tune.get_checkpoint()) == epoch
            assert epoch != 2

    results = sweep(
        tune.with_parameters(learn, table=large),
        {"x": tune.grid_search([1, 2, 3, 4]), "blob": bytearray(large), "put": stretto.put(large)},
        metric="score",
        mode="max",
        failure_config=tune.FailureConfig(max_failures=1),
    )
    assert not results.errors
    best = results.get_best_result()
    assert [row["iterations_since_restore"] for row in rows_on_disk(best)] == [1, 2, 1, 2]
    assert (best.metrics["score"], state_in(best.checkpoint)) == (104, 4)
    assert Path(best.checkpoint.path, "deep/weights").read_bytes() == large
    assert Path(best.checkpoint.path, "deep/empty").is_dir()
    assert Path(best.path, "stdout").read_text() == "".join(f"epoch {n}\n" for n in (1, 2, 3, 4))
    assert Path(best.path, "plot4").read_text() == "plot"


@pytest.mark.servers
def test_a_working_dir_travels_less_its_excludes_and_within_a_limit(nodes, sweep, tmp_path):
    project = tmp_path / "project"
    nodes(1, hidden=[project], runtime_env={"working_dir": project, "excludes": ["/raw/", "*.bin"]})
    for name in ("labels.txt", "raw/rows.txt", "models/old.bin", "models/card.txt"):
        (project / name).parent.mkdir(exist_ok=True)
        (project / name).write_text(name)
    os.truncate(project / "models/old.bin", 501 << 20)

    def look(config):
        assert os.path.samefile(os.environ["TUNE_ORIG_WORKING_DIR"], ".")
        return {"files": sorted(path.read_text() for path in Path().rglob("*.*"))}

    seen = sweep(look, chdir_to_trial_dir=False)[0].metrics["files"]
    assert seen == ["labels.txt", "models/card.txt"]
    (project / "models/old.bin").rename(project / "models/old.pt")
    with pytest.raises(ValueError, match="pass 500 MiB at .*old.pt. Leave data out"):
        sweep(look)


@pytest.mark.servers
def test_a_gang_on_nodes_that_share_nothing_merges_its_checkpoints_and_resumes(nodes, tmp_path):
    nodes(2, cpus=2, hidden=[tmp_path / "run"])

    def loop():
        rank, start = train.get_context().get_world_rank(), train.get_checkpoint()
        note(tmp_path / "log", rank, *(sorted(os.listdir(start.path)) if start else ()))
        os.makedirs("own", exist_ok=True)
        touch(f"own/rank{rank}")
        train.report({}, train.Checkpoint("own"), checkpoint_dir_name="latest")
        assert len(os.listdir(train.get_checkpoint().path)) == 4
        train.report({})
        assert rank != 3 or start

    config = train.RunConfig("run", tmp_path, failure_config=train.FailureConfig(1))
    result = DataParallelTrainer(
        loop, scaling_config=train.ScalingConfig(num_workers=4), run_config=config
    ).fit()
    files = tuple(f"rank{rank}" for rank in range(4))
    assert sorted(notes(tmp_path / "log")[4:]) == [(str(rank), *files) for rank in range(4)]
    assert os.path.samefile(result.checkpoint.path, tmp_path / "run" / "latest")


@pytest.mark.servers
def test_class_trials_are_cloned_between_nodes_that_share_nothing(nodes, sweep, tmp_path):
    nodes(2, hidden=[tmp_path / "run"])

    class Climber(tune.Trainable):
        height = 0

        def step(self):
            self.height += self.config["rate"]
            return {"height": self.height}

        def save_checkpoint(self, folder):
            return {"height": self.height}

        def load_checkpoint(self, state):
            self.height = state["height"]

    scheduler = tune.schedulers.PopulationBasedTraining(
        "training_iteration",
        perturbation_interval=2,
        hyperparam_mutations={"rate": [0, 10]},
        synch=True,
    )
    space = {"rate": tune.grid_search([0, 10])}
    results = sweep(
        Climber,
        space,
        metric="height",
        mode="max",
        scheduler=scheduler,
        stop={"training_iteration": 5},
    )
    assert [result.metrics["height"] >= 20 for result in results] == [True, True]


@pytest.mark.slow
def test_a_node_on_which_every_trial_fails_is_set_aside(nodes, sweep, tmp_path):
    nodes(3)

    def needs_a_good_node(config):
        note(tmp_path / os.environ["NODE"], "started")
        assert os.environ["NODE"] != "n0", "no GPU found"
        # The others could otherwise end the run before it has failed often enough to tell.
        wait_until(lambda: len(notes(tmp_path / "n0")) >= 3)
        return 1

    results = sweep(needs_a_good_node, num_samples=60)
    assert (results.num_terminated, results.num_errors) == (60, 0)
    assert codes(results) == ["bad-node"]
    assert "no GPU found" in results.diagnoses[0].evidence


def test_trials_that_fail_anywhere_set_no_node_aside(nodes, sweep, tmp_path):
    def fail_every_other(config):
        # By node, since chance could otherwise give one node all the failures.
        note(log := tmp_path / os.environ["NODE"], config["n"])
        return 1 / ((len(notes(log)) + 1) % 2)

    nodes(3)
    results = sweep(fail_every_other, {"n": tune.grid_search(range(12))})
    ran = [len(notes(log)) for log in tmp_path.glob("n[0-2]")]
    assert sum(ran) == 12 and results.num_errors == sum((count + 1) // 2 for count in ran)
    assert "bad-node" not in codes(results)


def test_a_frozen_agent_that_wakes_cannot_write_over_its_trials_successor(nodes, sweep, tmp_path):
    nodes(2, node_timeout_s=2)

    def freezes_its_agent_once(config):
        for epoch in epochs_left(3):
            if epoch == 2 and first_time(tmp_path / "first"):
                agent = int(Path(f"/proc/{os.getppid()}/stat").read_text().split()[3])
                note(tmp_path / "frozen", agent, os.getpid())
                os.kill(agent, signal.SIGSTOP)
                wait_for_file(tmp_path / "succeeded")
                report_with_state({"epoch": "stale"}, "stale")
            elif epoch == 3:
                touch(tmp_path / "succeeded")
                agent, stale = map(int, notes(tmp_path / "frozen")[0])
                os.kill(agent, signal.SIGCONT)
                wait_until(lambda stale=stale: not os.path.exists(f"/proc/{stale}"))
            report_with_state({"epoch": epoch}, epoch)

    (result,) = results = sweep(freezes_its_agent_once)
    assert codes(results) == ["node-lost"]
    assert [row["epoch"] for row in rows_on_disk(result)] == [1, 2, 3]
    assert [state_in(checkpoint) for checkpoint, _ in result.best_checkpoints] == [1, 2, 3]


@pytest.mark.slow
def test_a_driver_that_is_held_up_loses_no_node(nodes, sweep):
    nodes(1, node_timeout_s=1)

    class Slow(tune.Callback):
        def on_trial_result(self, **info):
            threading.Event().wait(1.5)

    def chatter(config):
        tune.report({"step": 1})
        print("x" * (20 << 20))
        tune.report({"step": 2})

    (result,) = results = sweep(chatter, callbacks=[Slow()], verbose=0)
    assert (codes(results), result.metrics["iterations_since_restore"]) == ([], 2)


def test_a_launcher_that_does_not_answer_holds_no_report_up(nodes, sweep, tmp_path):
    def hang():
        if (tmp_path / "started").exists():
            touch(tmp_path / "hangs")
            wait_for_file(tmp_path / "reported")

    def report_meanwhile(config):
        touch(tmp_path / "started")
        wait_for_file(tmp_path / "hangs")
        tune.report({"step": 1})
        touch(tmp_path / "reported")

    nodes(1).on_poll = hang
    assert sweep(report_meanwhile).num_terminated == 1


def test_a_launcher_that_fails_ends_the_run_with_its_error(nodes, sweep):
    nodes(1, before_start=lambda launcher: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        sweep(lambda config: 1)


@pytest.mark.parametrize(
    ("variable", "options", "expected"),
    [
        ("head:6379", {}, "head:6379"),
        ("auto", {}, "ray"),
        ("head:6379", {"address": "auto"}, "head:6379"),
        ("head:6379", {"address": "[fd00::1]:6379"}, "[fd00::1]:6379"),
        ("head:6379", {"address": "local"}, ""),
        ("head:6379", {"num_cpus": 2}, ""),
        ("http://head:8265", {}, ""),
        ("", {"address": "auto"}, ""),
    ],
)
def test_the_variable_stands_in_for_an_address(monkeypatch, variable, options, expected):
    connected = []
    monkeypatch.setattr(ray_launcher, "connect", lambda address: bool(connected.append(address)))
    monkeypatch.setenv("RAY_ADDRESS", variable)
    stretto.init(**options)
    assert "".join(connected) == expected


def test_a_busy_slurm_is_asked_again_and_agents_say_their_memory(sweep, tmp_path, monkeypatch):
    tools = {
        "scontrol": f"""
            mkdir {tmp_path}/asked && echo "Socket timed out on send/recv operation" && exit 1
            echo "JobId=7 TimeLimit=UNLIMITED"; echo " Nodes=far CPU_IDs=0-2 Mem=0 GRES="
        """,
        "srun": 'while [ "${1#--}" != "$1" ]; do shift; done; SLURMD_NODENAME=far exec "$@"',
    }
    for name, script in tools.items():
        (tmp_path / name).write_text("#!/bin/sh\n" + script)
        (tmp_path / name).chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    monkeypatch.setenv("STRETTO_LISTEN", "127.0.0.1")

    def where(config):
        return {"node": os.environ["SLURMD_NODENAME"]}

    stretto.init()
    results = sweep(tune.with_resources(where, {"cpu": 3, "memory": 1 << 30}))
    assert results[0].metrics["node"] == "far"


@pytest.mark.slow
def test_a_wait_for_a_larger_node_has_a_reason_and_an_end(nodes, sweep, capsys):
    # The node that is too small has to be up before the wait ends.
    nodes(1, node_wait_s=12).grows = True
    with pytest.raises(TuneError, match="4 CPUs, which does not fit .* within node_wait_s=12"):
        sweep(tune.with_resources(lambda config: 1, {"cpu": 4}))
    # The finding comes before that node is up, or after.
    assert re.search(r"\[waiting-for-nodes] .* 4 CPUs.* waits up to 12 s", capsys.readouterr().err)


def test_nodes_whose_python_does_not_start_are_named(nodes, sweep, monkeypatch):
    nodes(2)
    monkeypatch.setattr(sys, "executable", "/no/such/python")
    with pytest.raises(TuneError, match=r"(?s)No node is up.*n[01]: .*/no/such/python"):
        sweep(lambda config: 1)


@pytest.mark.servers
def test_working_files_travel_with_a_trial_on_nodes_that_share_nothing(nodes, sweep, tmp_path):
    def trial(config):
        note("train.log", os.environ["NODE"])
        assert len(notes("train.log")) == 2

    (storage := tmp_path / "storage").mkdir()
    nodes(1, hidden=[storage])
    result = sweep(trial, storage_path=storage, failure_config=tune.FailureConfig(1))[0]
    assert result.error is None and notes(f"{result.path}/train.log") == [("n0",), ("n0",)]


@pytest.mark.servers
def test_working_files_outlive_their_node_as_of_the_last_checkpoint(nodes, sweep, tmp_path):
    nodes(2, hidden=[tmp_path / "run"])

    def trial(config):
        for epoch in epochs_left(3):
            note("train.log", epoch)
            touch(f"newest{epoch}")
            Path(f"newest{epoch - 1}").unlink(missing_ok=True)
            if epoch == 3 and first_time(tmp_path / "died"):
                # The fork server's parent is the agent.
                psutil.Process().parent().parent().kill()
                wait_for_file(tmp_path / "never")
            report_with_state({}, epoch)

    folder = Path(sweep(trial)[0].path)
    assert (tmp_path / "died").exists() and notes(folder / "train.log") == [("1",), ("2",), ("3",)]
    assert [it.name for it in folder.glob("newest*")] == ["newest3"]


@pytest.mark.servers
@pytest.mark.torch
def test_a_sharded_checkpoint_has_the_shards_of_nodes_that_share_nothing(nodes, tmp_path):
    from stretto.train.torch import TorchTrainer

    nodes(2, hidden=[tmp_path / "run"])

    def loop():
        import lightning.pytorch as pl
        import torch
        from torch.distributed import checkpoint as sharded

        from stretto.train import lightning as ours

        # FSDP refuses CPUs. As it does, this asks rank 0 where to save.
        class Sharded(ours.RayDDPStrategy):
            def save_checkpoint(self, checkpoint, filepath, storage_options=None):
                shard = {f"part{self.global_rank}": torch.ones(2)}
                path = self.broadcast(filepath)
                # Unlike real nodes, these see each other's temporary folders.
                assert path == filepath
                sharded.save(shard, checkpoint_id=path)

        class Model(pl.LightningModule):
            def __init__(self):
                super().__init__()
                self.layer = torch.nn.Linear(2, 1)

            def training_step(self, batch, index):
                return self.layer(batch).mean()

            def configure_optimizers(self):
                return torch.optim.SGD(self.parameters(), 0.1)

        pl.Trainer(
            max_epochs=1,
            strategy=Sharded(),
            plugins=[ours.RayLightningEnvironment()],
            callbacks=[ours.RayTrainReportCallback()],
            logger=False,
            enable_checkpointing=False,
        ).fit(Model(), torch.utils.data.DataLoader(torch.ones(4, 2)))

    scaling, run = train.ScalingConfig(num_workers=2), train.RunConfig("run", tmp_path)
    saved = TorchTrainer(loop, scaling_config=scaling, run_config=run).fit().checkpoint.path
    shards = sorted(os.listdir(f"{saved}/checkpoint.ckpt"))
    assert shards == [".metadata", "__0_0.distcp", "__1_0.distcp"]
