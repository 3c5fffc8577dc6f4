"""`stretto replay` and `tune.replay`."""

import os
import pty
import random
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import stretto
from stretto import train, tune
from stretto.exceptions import ResourceError
from stretto.train.data_parallel_trainer import DataParallelTrainer
from stretto.tune.schedulers import ASHAScheduler, PopulationBasedTraining
from support import PATIENCE_S, epochs_left, first_time, report_with_state, state_in

HERE = ("--storage", ".", "--name", "run", "--total-cpus", 2, "--metric", "loss", "--mode", "min")
LOSS = {"metric": "loss", "mode": "min"}
TWO = {"x": tune.grid_search([1, 2])}
PROGRAM = """
import os, pathlib, random, sys
random.seed(os.environ["STRETTO_SEED"])
x = float(sys.argv[1])
pathlib.Path(os.environ["STRETTO_TRIAL_DIR"], "model").write_text(str(os.getpid()))
for epoch in range(3):
    pathlib.Path(os.environ["STRETTO_CHECKPOINT_DIR"], f"e{epoch}").write_text("state")
    if epoch == 1 and os.environ.get("DEBUG"):
        breakpoint()
    print(f"loss={x + random.random()} threads={os.environ['OMP_NUM_THREADS']} checkpoint=e{epoch}")
"""
SCRIPT = """
import os, random, stretto
from stretto import tune

def train(config, offset):
    x = config["x"] + stretto.get(config["more"])
    for epoch in range(3):
        if epoch == 1 and os.environ.get("DEBUG"):
            breakpoint()
        tune.report({"loss": x + offset + random.random(), "hash": hash("a")})
    if x == 12:
        raise KeyError("broken")

stretto.init(num_cpus=2)
tune.Tuner(
    tune.with_parameters(train, offset=5),
    param_space={"x": tune.grid_search([1, 2]), "more": stretto.put(10)},
    run_config=tune.RunConfig(name="run", storage_path="."),
).fit()
print("after the fit")
"""


def contents(folder="run"):
    return {
        path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes())
        for path in Path(folder).rglob("*")
    }


def losses(result):
    return list(result.metrics_dataframe["loss"])


def losses_in(replayed):
    return [report["loss"] for report in replayed.reports]


@stretto.cache
def table():
    return random.random()


def draws(config, data):
    data += 1
    Path("model.txt").write_text(tune.get_context().get_trial_id())
    for epoch in range(3):
        loss = config["x"] + table() + data.sum() + random.random() + np.random.rand()
        report_with_state({"loss": loss, "nan": float("nan")}, epoch)


def test_an_objective_that_asks_for_its_parameters_gets_those_that_it_had(sweep):
    def objective(trial):
        x = trial.suggest_float("x", 0, 1) + trial.suggest_int("n", 0, 90, step=10)
        trial.report(2 * x, 0)
        return x

    results = sweep(objective, num_samples=3, cpus=1, **LOSS)
    for number in (0, 2):
        replayed = tune.replay(results.experiment_path, objective, number)
        assert replayed.matches and losses_in(replayed) == losses(results[number])


def test_a_function_gives_the_same_numbers_and_changes_nothing(sweep, capsys, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(Path("temporary").absolute()))
    Path("temporary").mkdir()
    trainable = tune.with_parameters(draws, data=np.zeros(3))
    results = sweep(trainable, TWO, **LOSS)
    stretto.shutdown()

    def surroundings():
        states = random.getstate(), np.random.get_state()[1].tolist()
        return (
            contents(),
            dict(os.environ),
            os.getcwd(),
            list(sys.path),
            list(sys.meta_path),
            states,
        )

    stored = losses(results[1])
    before = surroundings()
    for trial in (1, results[1].metrics["trial_id"]):
        replayed = tune.replay("run", trainable, trial)
        assert replayed.matches and losses_in(replayed) == stored
    assert "The same values as in the run, in 3 reports" in capsys.readouterr().err
    assert surroundings() == before and not os.listdir("temporary")
    assert tune.get_context().get_trial_id() is None and not stretto.is_initialized()

    best = results.get_best_report()
    assert best.metrics["loss"] in losses_in(tune.replay("run", trainable, "best", output="kept"))
    assert Path("kept/model.txt").read_text() == best.metrics["trial_id"]
    assert state_in(tune.Checkpoint("kept/checkpoint_000000")) == 0

    changed = tune.replay("run", tune.with_parameters(draws, data=np.ones(3)), 0)
    assert changed.differences == {"loss": 1} and not changed.matches
    assert "loss first differs in report 1" in capsys.readouterr().err


class Walk(tune.Trainable):
    def setup(self, config):
        self.place = config["x"] * 100 + random.random()

    def step(self):
        self.place += np.random.rand()
        if self.config.get("fails_at") == self.iteration and first_time(self.config["mark"]):
            raise ValueError("once")
        return {"loss": self.place}

    def save_checkpoint(self, folder):
        return {"place": self.place}

    def load_checkpoint(self, state):
        self.place = state["place"]


def test_a_class_stops_where_the_scheduler_stopped_it(sweep):
    results = sweep(Walk, TWO, **LOSS, cpus=1, scheduler=ASHAScheduler(max_t=4, reduction_factor=2))
    assert [len(losses(it)) for it in results] == [4, 1]
    for number, result in enumerate(results):
        assert losses_in(tune.replay("run", Walk, number)) == losses(result)
    assert len(tune.replay("run", Walk, 1, until=6).reports) == 6


def test_a_failure_is_raised_and_a_mended_trial_goes_on_to_its_limit(sweep, tmp_path, capsys):
    sweep(
        Walk,
        {"x": 1, "fails_at": 2, "mark": str(tmp_path / "mark")},
        stop={"training_iteration": 5},
    )
    os.remove("mark")
    with pytest.raises(ValueError, match="once"):
        tune.replay("run", Walk)
    assert "failed as the trial did" in capsys.readouterr().err and Path.cwd() == tmp_path
    mended = tune.replay("run", Walk)
    assert mended.matches and len(mended.reports) == 5


def resumes(config):
    for epoch in epochs_left(4):
        if epoch == 3 and first_time(config["mark"]):
            raise ValueError("once")
        report_with_state({"loss": random.random()}, epoch)


def test_a_resumed_trial(sweep, tmp_path, capsys):
    retry = tune.FailureConfig(max_failures=1)
    (result,) = sweep(resumes, {"mark": str(tmp_path / "mark")}, failure_config=retry)
    assert tune.replay("run", resumes).differences == {"loss": 3}
    assert "went on from a checkpoint after report 2" in capsys.readouterr().err
    last = tune.replay("run", resumes, last_start=True)
    assert last.matches and losses_in(last) == losses(result)[2:]
    shutil.rmtree(f"{result.path}/checkpoint_000001")
    with pytest.raises(ValueError, match="checkpoint_000001, which is no longer kept"):
        tune.replay("run", resumes, last_start=True)


def test_a_clone(sweep, capsys):
    scheduler = PopulationBasedTraining(
        "training_iteration",
        perturbation_interval=2,
        hyperparam_mutations={"x": [1, 2]},
        synch=True,
    )
    clone = sweep(Walk, TWO, **LOSS, scheduler=scheduler, stop={"training_iteration": 4})[1]
    assert losses_in(tune.replay("run", Walk, 1)) == losses(clone)[:2]
    assert "After report 2 the trial went on with another trial's" in capsys.readouterr().err
    assert losses_in(tune.replay("run", Walk, 1, last_start=True)) == losses(clone)[2:]


def test_a_trial_that_was_added_from_another(sweep, command):
    sweep(Walk, {"x": 1}, stop={"training_iteration": 2})
    command("add", "run", "--from", 0)
    added = tune.Tuner.restore("run", Walk).fit()[1]
    assert losses_in(tune.replay("run", Walk, 1)) == losses(added)


def ranks_loop():
    train.report({"loss": random.random(), "size": train.get_context().get_world_size()})


def trainer(workers, **run):
    return DataParallelTrainer(
        ranks_loop,
        scaling_config=train.ScalingConfig(num_workers=workers),
        run_config=train.RunConfig(**run),
    )


def test_several_ranks_become_one(tmp_path, capsys):
    stretto.init(num_cpus=2)
    two = trainer(2, name="run", storage_path=tmp_path)
    two.fit()
    assert tune.replay("run", two).differences == {"size": 1}
    assert "had 2 workers" in capsys.readouterr().err


def test_a_replay_starts_no_run(sweep, tmp_path):
    sweep(lambda config: 1)
    before = contents()
    with pytest.raises(ResourceError, match="cannot fit a trainer"):
        tune.replay("run", lambda config: trainer(1).fit())
    again = tune.Tuner(lambda config: 1, run_config=tune.RunConfig("run", tmp_path))
    with pytest.raises(RuntimeError, match="cannot start a run"):
        tune.replay("run", lambda config: again.fit())
    assert contents() == before


def test_bad_requests(sweep, command):
    def fetch(config):
        return stretto.get(config["data"])

    sweep(fetch, TWO | {"data": 0})
    Path("used").mkdir()
    Path("used/file").touch()
    for error, request in {
        "Say which of the 2 trials": {},
        "no trial '7'": {"trial": 7},
        "no trial 'best'": {"trial": "best"},
        "its first is number 1": {"trial": 0, "until": 0},
        "lies in the run": {"trial": 0, "output": "run/again"},
        "new or empty folder": {"trial": 0, "output": "used"},
    }.items():
        with pytest.raises(ValueError, match=error):
            tune.replay("run", fetch, **request)
    assert "-- python SCRIPT.py" in command("replay", "run", 0, status=2)
    assert "nothing was replayed" in command("replay", "run", 0, "--", "true", status=2)
    command("run", *HERE, "--", "echo", "loss=1")
    with pytest.raises(ValueError, match="Use: stretto replay"):
        tune.replay("run", fetch, 0)


def test_a_run_in_a_store(sweep, tmp_path, monkeypatch):
    from pyarrow import fs

    store = fs.SubTreeFileSystem(str(tmp_path), fs.LocalFileSystem())
    retry = tune.FailureConfig(max_failures=1)
    space = {"mark": str(tmp_path / "mark")}
    sweep(resumes, space, failure_config=retry, storage_path="bucket", storage_filesystem=store)
    monkeypatch.setenv("STRETTO_CACHE", str(tmp_path / "another machine"))
    before = contents("bucket")
    assert tune.replay("bucket/run", resumes, last_start=True, storage_filesystem=store).matches
    assert contents("bucket") == before


class Terminal:
    """Runs `stretto replay` on a terminal of its own, as a person would."""

    def __init__(self, *words):
        self._ours, theirs = pty.openpty()
        self.process = subprocess.Popen(
            ["setsid", "--ctty", "stretto", "replay", *words],
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
            env={**os.environ, "DEBUG": "1"},
        )
        os.close(theirs)

    def type_after(self, expected, typed=""):
        said = ""
        while expected not in said:
            said += os.read(self._ours, 4096).decode()
        os.write(self._ours, typed.encode())
        return said

    def status(self):
        self.process.wait(PATIENCE_S)
        os.close(self._ours)
        return self.process.returncode


def test_a_script_is_replayed_without_an_edit(command):
    Path("tune.py").write_text(SCRIPT)
    subprocess.run([sys.executable, "tune.py"], check=True)
    before = contents()
    said = command("replay", "run", 0, "--", "python", "tune.py")
    assert "The same values as in the run, in 3 reports" in said and "after the fit" not in said
    said = command("replay", "run", 1, "--", "python", "tune.py", status=1)
    assert "failed as the trial did" in said and 'raise KeyError("broken")' in said

    terminal = Terminal("run", "0", "--", "python", "tune.py")
    terminal.type_after("(Pdb) ", "p x * 101\n")
    terminal.type_after("1111", "continue\n")
    terminal.type_after("The same values as in the run")
    assert terminal.status() == 0

    Path("tune.py").write_text(SCRIPT.replace("offset=5", "offset=6"))
    said = command("replay", "run", 0, "--", "python", "tune.py")
    assert "tune.py has changed" in said and "loss first differs in report 1" in said
    Path("tune.py").write_text(SCRIPT.replace("train", "other"))
    assert "first run tunes 'other'" in command(
        "replay", "run", 0, "--", "python", "tune.py", status=1
    )
    with pytest.raises(ValueError, match="Pass param_space= again"):
        tune.replay("run", lambda config: 1, 0)
    space = {"x": tune.grid_search([1, 2]), "more": stretto.put(10)}
    replayed = tune.replay("run", lambda config: stretto.get(config["more"]), 0, param_space=space)
    assert replayed.reports == [{"_metric": 10}]
    assert contents() == before


def test_a_program(command):
    Path("train.py").write_text(PROGRAM)
    command("run", *HERE, "--param", "x=grid(1,2)", "--cpus", 2, "--", "python", "train.py", "{x}")
    before = contents()
    said = command("replay", "run", 1, "--output", "kept")
    assert all(
        f"loss={loss} threads=2" in said for loss in losses(tune.ResultGrid.from_path("run")[1])
    )
    assert "The same values as in the run, in 3 reports" in said
    assert Path("kept/model").exists() and Path("kept/checkpoint_000002/e2").exists()
    said = command("replay", "run", 1, "--", "python", "train.py", "{x}0")
    assert "loss first differs in report 1" in said
    assert "exited with status 1" in command("replay", "run", 1, "--", "false", status=1)

    terminal = Terminal("run", "1")
    terminal.type_after("(Pdb) ", "p f'loss={x * 101}'\n")
    terminal.type_after("loss=202.0", "continue\n")
    assert "checkpoint=e2" in terminal.type_after("shared with a debugger")
    assert terminal.status() == 0
    assert contents() == before


def test_a_program_is_stopped_as_it_was_or_by_ctrl_c(command):
    endless = 'echo "loss=1 n=${#TOKEN}"; echo loss=2; exec sleep 1000'
    options = ("--env", "TOKEN=hunter2", "--scheduler", "asha(max_t=2)")
    command("run", *HERE, *options, "--", "sh", "-c", endless)
    assert "--env TOKEN=..." in command("replay", "run", status=2)
    assert "same values as in the run, in 2" in command("replay", "run", "--env", "TOKEN=hunter2")
    terminal = Terminal("run", "--env", "TOKEN=", "--until", "3")
    terminal.type_after("loss=2", "\x03")
    assert terminal.status() == 128 + signal.SIGINT
