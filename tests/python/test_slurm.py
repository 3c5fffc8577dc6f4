"""Against real Slurm daemons, with a network namespace for each node."""

import json
import os
import re
import sys
import textwrap

import pytest

from manual import saved_as
from stretto import optuna, tune
from support import PATIENCE_S, ROOT, need_root, notes, rows_on_disk

pytestmark = pytest.mark.servers

PRELUDE = """
import json, os, socket, sys, time
import stretto
from stretto import train, tune
from support import *
HERE = os.getcwd()
LOG = HERE + "/log"

def fit(trainable, space=None, name="run", **options):
    config = tune.RunConfig(name=name, storage_path=HERE + "/results")
    return tune.Tuner(trainable, param_space=space, tune_config=tune.TuneConfig(**options), run_config=config).fit()
"""
# Each trial counts to 3, and before its last step waits for the file "go".
COUNTING = """
def count(config):
    for epoch in epochs_left(3):
        if epoch == 3:
            note(LOG, "waiting", socket.gethostname(), os.getpid(), config["n"])
            wait_for_file(HERE + "/go")
        report_with_state({"epoch": epoch}, epoch)
"""
SHELL = """
set -eu
lines() { until [ "$(cat log 2>/dev/null | wc -l)" -ge "$1" ]; do sleep 0.05; done; }
said() { until grep -q "$1" out 2>/dev/null; do sleep 0.05; done; }
ended() { while [ -n "$(squeue -h)" ]; do sleep 0.1; done; }
# A node refuses a job that comes back within the second in which it ended there.
restart() {
  until [ "$(squeue -h -o %T)" = PENDING ]; do sleep 0.1; done
  second=$(date +%s); while [ "$(date +%s)" = "$second" ]; do sleep 0.1; done
  touch go; scontrol update job=1 StartTime=now
}
batch() { sbatch -Q -o out --open-mode=append "$@" --wrap "exec $PYTHON tune.py"; }
"""


@pytest.fixture
def slurm(tmp_path, scripts):
    """slurm(script, commands) runs shell commands on a login node. Returns the file "out"."""
    need_root()

    def run(script, commands="batch -N2; ended", *, nodes=2, cpus=8, threads=1, site=""):
        (tmp_path / "tune.py").write_text(PRELUDE + textwrap.dedent(script))
        sandbox = [
            f"{ROOT}/tools/slurm-sandbox",
            f"--nodes {nodes} --cpus {cpus} --threads {threads} --",
        ]
        prefix = [sandbox[0], *sandbox[1].split(), "bash", "-c", SHELL + commands]
        process = scripts.start(
            "", prefix=prefix, env={"PYTHON": sys.executable, "SLURM_SANDBOX_CONF": site}
        )
        try:
            process.wait(PATIENCE_S)
        finally:
            out = tmp_path / "out"
            print(process.log.read_text(), out.read_text() if out.exists() else "")
        assert process.returncode == 0
        return out.read_text()

    return run


def results(tmp_path):
    return tune.ResultGrid.from_path(tmp_path / "results" / "run")


def test_bohb_keeps_8_nodes_busy_with_each_trials_gpus_on_one(slurm, tmp_path):
    (tmp_path / "job").write_text(saved_as("docs/clusters.md", "job.sh"))
    (tmp_path / "search.py").symlink_to("tune.py")
    out = slurm(
        """
        from stretto.tune.search.bohb import TuneBOHB

        def train_one(config):
            for epoch in epochs_left(9):
                note(LOG, socket.gethostname(), os.environ["CUDA_VISIBLE_DEVICES"], os.environ["OMP_NUM_THREADS"])
                # No trial gets on until all nodes have one.
                wait_until(lambda: len({host for host, *_ in notes(LOG)}) == 8)
                report_with_state({"loss": config["x"] + 1 / epoch}, epoch)

        class Watch(tune.Callback):
            def on_step_end(self, iteration, trials, **info):
                states = [trial.status for trial in trials]
                note(HERE + "/queue", states.count("RUNNING"), states.count("PENDING"), len(states))

        print(stretto.cluster_resources())
        tune.run(
            train_one, config={"x": tune.uniform(0, 1)}, metric="loss", mode="min", num_samples=40,
            resources_per_trial={"cpu": 40, "gpu": 4}, search_alg=TuneBOHB(), callbacks=[Watch()],
            scheduler=tune.schedulers.HyperBandForBOHB(max_t=9), name="run", storage_path=HERE + "/results",
        )
        """,
        "sbatch -o out job; ended",
        nodes=8,
        cpus=72,
    )
    assert "'CPU': 576.0, 'GPU': 32.0" in out
    assert "Using 8 nodes of Slurm job 1" in out
    assert {(gpus, threads) for _, gpus, threads in notes(tmp_path / "log")} == {("0,1,2,3", "40")}
    queue = [[int(count) for count in counts] for counts in notes(tmp_path / "queue")]
    assert all(running == 8 for running, pending, _ in queue if pending)
    # The nodes are filled again as trials end or pause, and none ever holds two.
    assert max(running for running, _, created in queue if created > 8) == 8
    assert results(tmp_path).num_terminated == 40
    assert max(result.metrics["training_iteration"] for result in results(tmp_path)) == 9


SHARES = """
def look(config):
    task_variables = [name for name in os.environ if name.startswith(("SLURM_NTASKS", "SLURM_PROCID", "SLURM_STEP"))]
    note(LOG, socket.gethostname(), os.environ["CUDA_VISIBLE_DEVICES"] or "-", len(task_variables))
    wait_until(lambda: len(notes(LOG)) == SLOTS)

total = stretto.cluster_resources()
SLOTS = int(total.get("GPU") or total["CPU"])
fit(tune.with_resources(look, {"gpu": 1} if "GPU" in total else {"cpu": 1}), num_samples=SLOTS)
print("TOTAL", json.dumps([total["CPU"], total.get("GPU", 0), total["memory"] / 2**30]))
"""


@pytest.mark.parametrize(
    ("commands", "total", "per_node"),
    [
        ("batch -N2 --ntasks-per-node=4 --gpus-per-task=1 --mem=3G", [8, 8, 6], [4, 4]),
        ("batch -N2 --cpus-per-task=3", [6, 0, 6], [3, 3]),
        ("batch -N2 --exclusive", [16, 8, 16], [4, 4]),
        ("batch --gpus=6", [2, 6, 2], [4, 2]),
        ("batch -n5 -c2 --gpus-per-task=1", [10, 5, 10], [4, 1]),
        ("batch -c3 --gres=gpu:2", [3, 2, 3], [2]),
        ("batch -N2 --gres=shard:2", [2, 2, 2], [1, 1]),
        ("salloc -Q -N2 -c2 --gres=gpu:1 $PYTHON tune.py >out", [4, 2, 4], [1, 1]),
        ("salloc -Q -c2 $PYTHON tune.py >out", [2, 0, 2], [2]),
        (
            "sbatch -Q -o out -N2 -n4 --ntasks-per-node=2 --wrap 'srun $PYTHON tune.py'",
            [4, 0, 4],
            [2, 2],
        ),
        ("srun -n3 --gpus-per-task=1 $PYTHON tune.py >out", [3, 3, 3], [3]),
    ],
)
def test_a_run_gets_each_nodes_real_share(slurm, tmp_path, commands, total, per_node):
    out = slurm(SHARES, f"{commands}; ended")
    assert [json.loads(line) for line in re.findall("TOTAL (.*)", out)] == [total]
    seen = notes(tmp_path / "log")
    hosts = [host for host, _, _ in seen]
    assert [hosts.count(f"node{number + 1}") for number in range(len(per_node))] == per_node
    assert len(set(seen)) == (total[1] or len(per_node))
    assert {count for _, _, count in seen} == {"0"}


def test_without_slurms_tools_the_tasks_are_the_agents_of_each_run(slurm, tmp_path):
    out = slurm(
        """
        def look(config):
            note(LOG, config["run"], socket.gethostname(), os.environ["CUDA_VISIBLE_DEVICES"])
            wait_until(lambda: len(notes(LOG)) == 4 * config["run"])

        for run in (1, 2):
            fit(tune.with_resources(look, {"gpu": 1}), {"run": run}, f"run{run}", num_samples=4)
        print("DONE")
        """,
        """
        export STRETTO_CACHE=$PWD/cache
        sbatch -Q -o out -N2 --gres=gpu:2 --wrap 'srun env PATH=/nowhere $PYTHON tune.py'; ended
        """,
    )
    places = [(run, f"node{node}", gpu) for run in "12" for node in "12" for gpu in "01"]
    assert sorted(notes(tmp_path / "log")) == places and out.count("DONE") == 1
    assert os.listdir(tmp_path / "cache" / "steps") == []


def test_a_study_spreads_over_all_nodes_and_goes_on_in_the_script(slurm, tmp_path):
    out = slurm(
        """
        from stretto import optuna

        def objective(trial):
            x = trial.suggest_float("x", 0, 1)
            note(LOG, trial.number)
            # No trial gets on until all CPUs of both nodes have one.
            wait_until(lambda: len(notes(LOG)) >= 4)
            trial.set_user_attr("place", [socket.gethostname(), trial.study.study_name])
            return x

        study = optuna.create_study(study_name="wide", storage=HERE + "/studies")
        study.optimize(objective, n_trials=6, n_jobs=-1)
        study.optimize(objective, n_trials=1)
        """,
        "batch -N2 -c2; ended",
    )
    assert "Using 2 nodes of Slurm job 1" in out
    trials = optuna.load_study(study_name="wide", storage=tmp_path / "studies").trials
    assert len(trials) == 7 and all(it.value == it.params["x"] for it in trials)
    places = sorted(it.user_attrs["place"] for it in trials[:4])
    assert places == [["node1", "wide"]] * 2 + [["node2", "wide"]] * 2


def test_threads_that_the_job_has_given_up_are_not_counted(slurm):
    out = slurm(SHARES, "batch -N2 -c2 --hint=nomultithread; ended", threads=2)
    assert json.loads(re.search("TOTAL (.*)", out)[1])[0] == 4


def test_submit_leaves_a_sites_own_cpus_per_gpu_in_force(slurm):
    script = "print('CPUS', stretto.cluster_resources()['CPU'])"
    out = slurm(script, "stretto submit -o out --gres gpu:2 tune.py; ended", site="DefCpuPerGPU=3")
    assert "CPUS 6.0" in out


def test_a_local_address_opts_out_and_what_can_never_fit_is_refused(slurm):
    out = slurm(
        """
        try:
            fit(tune.with_resources(lambda config: 1, {"gpu": 5}))
        except stretto.exceptions.ResourceError as error:
            print(error)
        for number, options in enumerate([{"address": "local"}, {"num_cpus": 2}]):
            stretto.shutdown()
            stretto.init(**options)
            print("HOSTS", {r.metrics["hostname"] for r in fit(lambda config: 1, num_samples=9, name=str(number))})
        """,
        "batch -N2 --gres=gpu:4; ended",
    )
    assert re.search(r"5 GPUs, but the largest node has 4 GPUs.* job 1 .* --gpus-per-node", out)
    assert out.count("HOSTS {'node1'}") == 2
    assert out.count("declaring CPUs or GPUs keeps the run to this machine") == 1


def test_ddp_and_lightning_span_two_nodes(slurm):
    out = slurm(
        """
        import lightning.pytorch as pl, torch
        from stretto.train import lightning as ours
        from stretto.train.torch import TorchTrainer

        class Model(pl.LightningModule):
            def __init__(self):
                super().__init__()
                self.layer = torch.nn.Linear(2, 1)
            def training_step(self, batch, index):
                return self.layer(batch).square().mean()
            def configure_optimizers(self):
                return torch.optim.SGD(self.parameters(), 0.1)

        def loop():
            model = Model()
            trainer = pl.Trainer(
                max_epochs=2, strategy=ours.RayDDPStrategy(), plugins=[ours.RayLightningEnvironment()],
                callbacks=[ours.RayTrainReportCallback()], logger=False, enable_checkpointing=False, enable_progress_bar=False,
            )
            ours.prepare_trainer(trainer).fit(model, torch.utils.data.DataLoader(torch.randn(16, 2), 4))
            seen = [None] * 2
            torch.distributed.all_gather_object(seen, (socket.gethostname(), model.layer.weight.tolist()))
            print("SEEN", [host for host, _ in seen], seen[0][1] == seen[1][1])

        result = TorchTrainer(loop, scaling_config=train.ScalingConfig(num_workers=2), run_config=train.RunConfig(storage_path=HERE)).fit()
        print(os.listdir(result.checkpoint.path))
        """,
        "batch -N2 --ntasks-per-node=1; ended",
    )
    assert len(re.findall(r"SEEN \['node[12]', 'node[12]'\] True", out)) == 2
    assert "'node1', 'node1'" not in out
    assert "['checkpoint.ckpt']" in out


def test_a_trainer_inside_a_trial_spans_nodes_and_outlives_one(slurm, tmp_path):
    slurm(
        """
        import torch
        from stretto.train.torch import TorchTrainer
        from stretto.tune.integration.ray_train import TuneReportCallback

        def loop():
            for epoch in epochs_left(2):
                ranks = torch.ones(1)
                torch.distributed.all_reduce(ranks)
                if epoch == 2:
                    note(LOG, socket.gethostname(), os.environ["CUDA_VISIBLE_DEVICES"])
                    wait_for_file(HERE + "/go")
                report_with_state({"epoch": epoch, "ranks": ranks.item()}, epoch)

        def trial(config):
            note(HERE + "/trials", socket.gethostname())
            scaling = train.ScalingConfig(num_workers=2, resources_per_worker={"GPU": 2})
            backend = train.torch.TorchConfig(backend="gloo")
            run = train.RunConfig(callbacks=[TuneReportCallback()])
            TorchTrainer(loop, scaling_config=scaling, torch_config=backend, run_config=run).fit()

        stretto.init("auto", num_gpus=2, node_timeout_s=3)
        fit(trial)
        """,
        """
        batch -N3 --gres=gpu:2 --no-kill; lines 2
        slurm-node kill "$(cut -d' ' -f1 log | grep -vxF -f trials -e node1 | head -n 1)"
        lines 4; touch go; ended
        """,
        nodes=3,
    )
    (result,) = results(tmp_path)
    assert (result.metrics["epoch"], result.metrics["ranks"]) == (2, 2)
    assert result.metrics["checkpoint_path"].endswith("checkpoint_000001")
    places = notes(tmp_path / "log")
    assert len({host for host, _ in places}) == 3 and {gpus for _, gpus in places} == {"0,1"}


TWO_TRIALS = (
    COUNTING
    + """
stretto.init(node_timeout_s=3)
fit(count, {"n": tune.grid_search([0, 1])})
"""
)


def assert_one_whole_history_each(tmp_path):
    assert results(tmp_path).num_terminated == 2
    for result in results(tmp_path):
        assert [row["epoch"] for row in rows_on_disk(result)] == [1, 2, 3]
        assert sorted(os.listdir(result.path))[:3] == [f"checkpoint_00000{n}" for n in range(3)]


def test_a_killed_nodes_trial_resumes_elsewhere(slurm, tmp_path):
    out = slurm(
        TWO_TRIALS,
        "batch -N2 --no-kill; lines 2; slurm-node kill node2; said node-lost; touch go; said Finished",
    )
    assert "[node-lost] The agent on node2 has not answered for" in out
    assert [host for _, host, _, _ in notes(tmp_path / "log")][2:] == ["node1"]
    assert_one_whole_history_each(tmp_path)


def test_a_node_that_is_cut_off_ends_its_trials_and_is_used_again_once_healed(slurm, tmp_path):
    out = slurm(
        TWO_TRIALS,
        """
        batch -N2 --no-kill; lines 2; slurm-node cut node2; said node-lost
        if slurm-node exec node2 kill -0 "$(awk '/node2/ {print $3}' log)"; then exit 1; fi
        slurm-node heal node2; lines 3; touch go; ended
        """,
    )
    assert "node2 is back." in out
    assert [host for _, host, _, _ in notes(tmp_path / "log")][2:] == ["node2"]
    assert_one_whole_history_each(tmp_path)


def test_a_requeued_job_carries_its_runs_on(slurm, tmp_path):
    out = slurm(
        COUNTING + 'fit(lambda config: note(HERE + "/first", 1), name=None)\n'
        'fit(count, {"n": tune.grid_search([0, 1])})',
        """
        batch -N2; lines 2; scontrol requeue 1
        restart; ended; scontrol show job 1
        """,
    )
    assert "Resuming count" in out
    assert len(notes(tmp_path / "first")) == 1
    assert_one_whole_history_each(tmp_path)


def test_a_requeued_command_carries_its_run_on(slurm, tmp_path):
    (tmp_path / "job").write_text("echo >>log; until [ -e go ]; do sleep 0.05; done; echo loss=1")
    slurm(
        "",
        """
        stretto submit -c1 -o out -- stretto run --storage results -- sh job
        lines 1; scontrol requeue 1; restart; ended
        """,
        nodes=1,
    )
    (folder,) = (tmp_path / "results").glob("[!.]*")
    assert sorted(path.name for path in folder.glob(".stretto/*.log")) == [
        "run0001-0001.log",
        "run0001-0002.log",
    ]
    assert tune.ResultGrid.from_path(folder)[0].metrics["loss"] == 1


@pytest.mark.parametrize("warning", ["scancel --signal=USR1 1", "scancel --batch --signal=USR1 1"])
def test_a_warning_signal_stops_the_run_cleanly(slurm, tmp_path, warning):
    out = slurm(TWO_TRIALS + "print('WENT ON')", f"batch -N2; lines 2; {warning}; ended")
    assert "Interrupted" in out and "WENT ON" not in out
    assert [result.status for result in results(tmp_path)] == ["PENDING"] * 2


def test_submit_stops_before_the_time_limit_and_requeues(slurm, tmp_path):
    out = slurm(
        TWO_TRIALS,
        """
        stretto submit --nodes 2 --time 1 --requeue-at-limit --output out tune.py
        said "about to reach its time limit"
        restart; ended; scontrol show job 1
        """,
    )
    assert "DUE TO TIME LIMIT" not in out
    assert_one_whole_history_each(tmp_path)


def test_the_command_tunes_a_program_on_all_nodes(slurm, tmp_path):
    (tmp_path / "job").write_text(
        "hostname >>log; until [ $(wc -l <log) = 4 ]; do sleep 0.05; done; echo loss=1"
    )
    slurm(
        "",
        "stretto submit -N2 -c2 -o out -- stretto run --samples 4 --storage results --name run -- sh job; ended",
    )
    assert sorted(notes(tmp_path / "log")) == [("node1",), ("node1",), ("node2",), ("node2",)]
    assert [result.metrics["loss"] for result in results(tmp_path)] == [1] * 4
