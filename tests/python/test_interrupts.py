"""An interrupted run does not look finished, and a frozen process does not hang one."""

import os
import signal

import psutil
import pytest

from stretto import tune
from support import PATIENCE_S, codes, wait_for_file, wait_until

SCRIPT = """
    import signal, sys, time
    from stretto import train, tune
    from stretto.train.data_parallel_trainer import DataParallelTrainer
    from support import touch
    import os
    HERE = os.getcwd()
    def work(config):
        while not os.path.exists(f"{HERE}/enough"):
            tune.report({"loss": 1})
            touch(f"{HERE}/going")
            time.sleep(0.01)
    config = train.RunConfig(name="run", storage_path=".")
    if "handler" in sys.argv:
        signal.signal(signal.SIGTERM, lambda *_: print("HANDLED"))
    try:
        if "trainer" in sys.argv:
            DataParallelTrainer(work, run_config=config).fit()
        else:
            limits = tune.TuneConfig(trial_timeout_s=2.5) if "timeout" in sys.argv else None
            results = tune.Tuner(work, tune_config=limits, run_config=config).fit()
            codes = [it.code for it in results.diagnoses]
            print("PARTIAL", results.is_partial, results[0].outcome, codes)
        print("WENT ON")
    finally:
        print("CLEANED UP")
"""


@pytest.fixture
def going(scripts, tmp_path):
    def start(*arguments):
        driver = scripts.start(SCRIPT, *arguments)
        wait_for_file(tmp_path / "going")
        return driver

    return start


@pytest.mark.parametrize("kind", ["tuner", "trainer", "handler"])
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGUSR1])
def test_after_a_signal_from_outside_the_script_ends_with_its_status(going, kind, number):
    driver = going(kind)
    driver.send_signal(number)
    assert driver.wait(PATIENCE_S) == 128 + number
    said = driver.log.read_text()
    assert "WENT ON" not in said and "CLEANED UP" in said
    assert ("HANDLED" in said) == (kind == "handler" and number == signal.SIGTERM)
    results = tune.ResultGrid.from_path("run")
    assert results.is_partial and results[0].metrics["loss"] == 1


def test_after_ctrl_c_a_tuner_returns_results_that_say_they_are_partial(going):
    driver = going()
    driver.send_signal(signal.SIGINT)
    assert driver.wait(PATIENCE_S) == 0
    assert "PARTIAL True interrupted ['partial']" in driver.log.read_text()


def test_a_trainer_raises_after_ctrl_c_or_a_stop(going, command, tmp_path):
    driver = going("trainer")
    driver.send_signal(signal.SIGINT)
    assert driver.wait(PATIENCE_S) != 0 and "KeyboardInterrupt" in driver.log.read_text()
    os.remove(tmp_path / "going")
    driver = going("trainer")
    command("stop", "run")
    assert driver.wait(PATIENCE_S) == 1 and "stopped before its end" in driver.log.read_text()


@pytest.mark.slow
@pytest.mark.parametrize("who", ["agent", "fork server"])
def test_a_suspended_agent_or_fork_server_is_noticed_and_woken(going, tmp_path, who):
    driver = going()
    (frozen,) = psutil.Process(driver.pid).children()
    if who == "fork server":
        (frozen,) = frozen.children()
    frozen.suspend()
    wait_until(lambda: f"[process-frozen] The {who} on" in driver.log.read_text())
    (tmp_path / "enough").touch()
    assert driver.wait(PATIENCE_S) == 0
    assert "PARTIAL False completed" in driver.log.read_text()


@pytest.mark.servers
@pytest.mark.slow
@pytest.mark.parametrize("who", ["agent", "fork server"])
def test_one_that_cannot_be_woken_is_replaced_and_a_time_out_still_holds(going, cgroup, who):
    enter = cgroup("freezer", v1={}, v2={})
    driver = going("timeout")
    (frozen,) = psutil.Process(driver.pid).children()
    if who == "fork server":
        (frozen,) = frozen.children()
    group = enter[-1]
    unified = os.path.exists(f"{group}/cgroup.freeze")
    switch, on, off = (
        ("cgroup.freeze", "1", "0") if unified else ("freezer.state", "FROZEN", "THAWED")
    )

    def write(name, value):
        with open(f"{group}/{name}", "w") as file:
            file.write(value)

    write("cgroup.procs", str(frozen.pid))
    write(switch, on)
    try:
        wait_until(lambda: f"[process-frozen] The {who} on" in driver.log.read_text())
    finally:
        # The older kind of group holds even SIGKILL back.
        write(switch, off)
    assert driver.wait(PATIENCE_S) == 0
    assert tune.ResultGrid.from_path("run")[0].failure == "timeout"


@pytest.mark.slow
def test_time_while_the_driver_is_suspended_counts_against_no_trial(going, tmp_path):
    import time

    driver = going("timeout")
    driver.send_signal(signal.SIGSTOP)
    # The time itself is what is tested.
    time.sleep(3)
    driver.send_signal(signal.SIGCONT)
    before = tune.ResultGrid.from_path("run")[0].metrics["training_iteration"]
    wait_until(
        lambda: (
            driver.poll() is not None
            or tune.ResultGrid.from_path("run")[0].metrics["training_iteration"] > before + 5
        )
    )
    (tmp_path / "enough").touch()
    assert driver.wait(PATIENCE_S) == 0 and "PARTIAL False completed" in driver.log.read_text()


@pytest.mark.slow
def test_one_finding_covers_all_the_trials_that_wait_at_one_place(sweep, tmp_path):
    def waits(config):
        with open(tmp_path / "gate") as gate:
            gate.read()

    class Opens(tune.Stopper):
        def __call__(self, trial_id, result):
            return False

        def stop_all(self):
            found = tune.ResultGrid.from_path(tmp_path / "run").diagnoses
            return sum(len(it.trial_ids) for it in found) == 4

    os.mkfifo(tmp_path / "gate")
    results = sweep(waits, cpus=4, num_samples=4, silence_warning_s=0.2, stop=Opens())
    assert codes(results) == ["silent-trial"] and len(set(results.diagnoses[0].trial_ids)) == 4
