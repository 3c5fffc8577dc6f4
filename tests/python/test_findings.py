"""Each finding, and runs that must have none."""

import hashlib
import itertools
import json
import os
import re
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

import stretto
from stretto import tune
from stretto.tune.schedulers import ASHAScheduler
from support import codes, epochs_left, first_time, report_with_state, state_in, wait_until

ROOT = Path(__file__).parents[2]
BY_SCORE = {"metric": "score", "mode": "max"}
SPACE = {"x": tune.uniform(0, 1)}


def reporter(times, name="score"):
    def train(config):
        for step in range(1, times + 1):
            tune.report({name: config["x"] * step})

    return train


def only_finding(results, code):
    assert codes(results) == [code]
    assert tune.ResultGrid.from_path(results.experiment_path).diagnoses == results.diagnoses
    return results.diagnoses[0]


def until_found(folder):
    """For a trial that goes on misbehaving until the run has a finding."""
    return lambda: tune.ResultGrid.from_path(folder / "run").diagnoses


def test_every_code_has_an_entry_in_the_docs():
    sources = "".join(path.read_text() for path in (ROOT / "src").rglob("*.cpp"))
    known = set(re.findall(r'\.code =\s*"([a-z-]+)"', sources))
    documented = set(
        re.findall(r"^## `?([a-z-]+)`?$", (ROOT / "docs/findings.md").read_text(), re.M)
    )
    assert "silent-trial" in known and known == documented


def test_a_metric_that_never_comes_is_an_early_error(sweep, tmp_path, monkeypatch):
    options = {"metric": "val_los", "mode": "min", "num_samples": 100}
    with pytest.raises(ValueError, match="Reported so far: val_loss. The nearest is 'val_loss'"):
        sweep(reporter(3, "val_loss"), SPACE, **options)
    assert len(tune.ResultGrid.from_path(tmp_path / "run")) <= 3
    monkeypatch.setenv("TUNE_DISABLE_STRICT_METRIC_CHECKING", "1")
    results = sweep(reporter(3, "val_loss"), SPACE, **{**options, "num_samples": 4})
    assert results.num_terminated == 4 and only_finding(results, "metric-missing")


def test_a_stop_key_that_never_comes_is_shown_once(sweep, capsys):
    results = sweep(reporter(12), SPACE, num_samples=3, stop={"scor": 1})
    assert "'scor'" in only_finding(results, "stop-key-missing").evidence
    assert capsys.readouterr().err.count("[stop-key-missing]") == 1


@pytest.mark.parametrize(
    ("reports", "scheduler", "evidence"),
    [
        (3, {"grace_period": 5}, "before the first rung at 5"),
        (1, {}, "only once"),
        (3, {"time_attr": "epoch"}, "No trial reports 'epoch'"),
    ],
)
def test_a_scheduler_that_can_never_act(sweep, reports, scheduler, evidence):
    scheduler = ASHAScheduler(**scheduler)
    results = sweep(reporter(reports), SPACE, num_samples=6, scheduler=scheduler, **BY_SCORE)
    assert evidence in only_finding(results, "scheduler-cannot-act").evidence


def test_a_pausing_scheduler_and_a_function_that_never_loads_its_checkpoint(sweep):
    def train(config):
        for step in range(4):
            report_with_state({"score": config["x"]}, step)

    space = {"x": tune.grid_search([0.9, 0.1, 0.2])}
    options = {"scheduler": ASHAScheduler(promote=True), "suspended_memory": 0}
    results = sweep(train, space, cpus=1, **options, **BY_SCORE)
    assert "never asked for its checkpoint" in only_finding(results, "cannot-pause").evidence
    assert [result.metrics["training_iteration"] for result in results] == [4, 1, 1]


def test_a_retry_that_ignores_its_checkpoint(sweep, tmp_path):
    def train(config):
        report_with_state({"score": 1}, 0)
        assert not first_time(tmp_path / "once")

    only_finding(sweep(train, failure_config=tune.FailureConfig(1)), "checkpoint-not-loaded")


def test_a_function_that_ignores_its_config(sweep):
    unread = sweep(lambda config: {"score": time.time()}, SPACE, num_samples=2)
    assert "never reads its config" in only_finding(unread, "config-ignored").evidence
    defaulted = sweep(lambda c: {"score": c.get("X", 0.37)}, SPACE, num_samples=5, **BY_SCORE)
    assert "all gave exactly score=0.37" in only_finding(defaulted, "config-ignored").evidence
    # The code is read before any trial exists, and the equal scores then name the trials.
    both = sweep(lambda config: {"score": 0.37}, SPACE, num_samples=5, name="both", **BY_SCORE)
    finding = only_finding(both, "config-ignored")
    assert "never reads its config" in finding.evidence and len(finding.trial_ids) == 5
    # Its trials have all succeeded, which does not make it untrue.
    assert not only_finding(defaulted, "config-ignored").resolved


def test_a_loop_that_starts_over_after_loading_its_checkpoint(sweep):
    def train(config):
        resumed = state_in(tune.get_checkpoint())
        for epoch in range(3):
            report_with_state({"epoch": epoch}, epoch)
        if not resumed:
            raise ValueError("once")

    results = sweep(train, failure_config=tune.FailureConfig(1))
    assert "reported epoch 0 again" in only_finding(results, "epochs-repeat").evidence


def test_trials_that_all_die_alike_stop_the_run(sweep, capsys):
    results = sweep(lambda config: config["typo"], SPACE, num_samples=1000)
    assert "KeyError: 'typo'" in only_finding(results, "same-failure").evidence
    assert len(results) < 100 and capsys.readouterr().err.count("Traceback") == 1


def test_a_finding_is_resolved_once_all_its_trials_have_succeeded(sweep, command, tmp_path):
    def train(config):
        assert (tmp_path / "mended").exists() and (
            tune.get_context().get_trial_id()[-5:] != "00000" or (tmp_path / "all").exists()
        )
        return {"score": config["x"]}

    def retry(mended):
        (tmp_path / mended).touch()
        return tune.Tuner.restore(str(tmp_path / "run"), train, restart_errored=True).fit()

    assert not only_finding(sweep(train, SPACE, num_samples=9, cpus=1), "same-failure").resolved
    assert not only_finding(retry("mended"), "same-failure").resolved
    assert "Fix:" in command("why", "run") and "1 finding:" in command("status", "run")

    finding = only_finding(retry("all"), "same-failure")
    assert finding.resolved and "Resolved" in str(finding)
    assert "[same-failure] Resolved" in command("why", "run") and "Fix:" not in command(
        "why", "run"
    )
    assert "1 resolved finding:" in command("status", "run")
    assert json.loads(command("why", "run", "--json"))["findings"][0]["resolved"]


def test_failures_in_one_region(sweep):
    def train(config):
        if config["width"] == 4096:
            raise MemoryError
        return {"score": config["x"]}

    space = {**SPACE, "width": tune.grid_search([4096, 64, 256])}
    finding = only_finding(sweep(train, space, num_samples=5, seed=0), "failure-region")
    assert finding.evidence.startswith("All 5 out-of-memory trials had width 4096.")


@pytest.mark.slow
def test_more_threads_than_cpus(sweep, tmp_path):
    found = until_found(tmp_path)

    def crowd(config):
        def spin(data=bytes(32 << 20)):
            while True:
                hashlib.sha256(data)

        for _ in range(3):
            threading.Thread(target=spin, daemon=True).start()
        wait_until(found)

    assert "asked for 1 CPU" in only_finding(sweep(crowd), "too-many-threads").evidence


@pytest.mark.slow
def test_a_gpu_that_is_never_touched(sweep):
    stretto.init(num_gpus=1)
    idle = tune.with_resources(lambda config: time.sleep(2.1), {"gpu": 1})
    only_finding(sweep(idle), "gpu-unused")


def test_a_blocked_trial_shows_the_stack_of_each_process_and_is_not_killed(sweep, tmp_path):
    found = until_found(tmp_path)
    (tmp_path / "child.py").write_text(
        "def child_waits():\n print(flush=True); input()\nchild_waits()"
    )

    def train(config):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        child = subprocess.Popen([sys.executable, tmp_path / "child.py"], **pipes)
        child.stdout.readline()
        for _ in range(4):
            tune.report({"score": 1})
        while not found():
            time.sleep(0.3)

    results = sweep(train, silence_warning_s=1)
    finding = results.diagnoses[-1]
    assert "blocked, using no CPU" in finding.evidence and results.num_terminated == 1
    assert "in train" in finding.details and "in child_waits" in finding.details


def test_a_busy_trial_that_is_far_slower_than_it_was(sweep, tmp_path):
    found = until_found(tmp_path)

    def train(config):
        for _ in range(4):
            tune.report({"score": 1})
        while not found():
            sum(range(10**6))

    assert "using CPU" in only_finding(sweep(train, silence_warning_s=1), "silent-trial").evidence


@pytest.mark.slow
def test_a_module_that_breaks_forking_gives_a_cold_start(sweep, tmp_path, monkeypatch):
    (tmp_path / "pool.c").write_text(
        "void go(void) {\n#pragma omp parallel num_threads(2)\n{ volatile int x = 0; } }"
    )
    subprocess.run(["cc", "-shared", "-fPIC", "-fopenmp", "pool.c", "-o", "pool.so"], check=True)
    (tmp_path / "eager.py").write_text(
        f"import ctypes\npool = ctypes.CDLL({str(tmp_path / 'pool.so')!r})\npool.go()"
    )
    monkeypatch.syspath_prepend(tmp_path)
    stretto.init(preload=["eager"])

    def train(config):
        __import__("eager").pool.go()

    results = sweep(train)
    assert "OpenMP" in only_finding(results, "cold-start").evidence and not results.errors


def every_third_step(config):
    for step in range(1, 13):
        tune.report({"score": config["x"] * step} if step % 3 == 0 else {"train_loss": 1 / step})


def checkpointing(config):
    for epoch in epochs_left(8):
        report_with_state({"score": config["x"] * epoch}, epoch)


def often_perfect(config):
    return {"score": 1.0 if config["x"] < 2 else 0.5}


def one_long_computation(config):
    deadline = time.monotonic() + 2.5
    while time.monotonic() < deadline:
        pass
    return {"score": config["x"]}


def failing_here_and_there(config):
    assert int(config["x"] * 1e6) % 4
    return {"score": config["x"]}


def idle_threads(config):
    for _ in range(8):
        threading.Thread(target=time.sleep, args=[60], daemon=True).start()
    for _ in itertools.repeat(None, 14):
        time.sleep(0.2)
        tune.report({"score": config["x"] + os.getpid() % 2})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("trainable", "options"),
    [
        (every_third_step, {"scheduler": ASHAScheduler(), "stop": {"score": 9}}),
        (checkpointing, {"scheduler": ASHAScheduler(max_t=8, promote=True)}),
        (often_perfect, {}),
        (failing_here_and_there, {"num_samples": 30}),
        (one_long_computation, {"num_samples": 1, "silence_warning_s": 0.5}),
        (idle_threads, {"num_samples": 2}),
    ],
)
def test_a_healthy_run_has_no_finding(sweep, trainable, options):
    results = sweep(trainable, SPACE, seed=0, **BY_SCORE, **{"num_samples": 10, **options})
    assert results.num_terminated > 0 and not results.diagnoses


def test_a_grid_that_begins_with_a_bad_value_is_not_stopped(sweep):
    space = {"a": tune.grid_search(range(6)), "b": tune.grid_search([0, 1])}
    results = sweep(lambda config: {"score": config["a"] / config["b"]}, space)
    assert results.num_terminated == 6 and "same-failure" not in codes(results)
    results = sweep(lambda config: 1 / (config["a"] // 15), {"a": tune.grid_search(range(18))})
    assert results.num_terminated == 3 and "same-failure" not in codes(results)
