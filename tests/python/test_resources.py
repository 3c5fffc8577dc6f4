import os
import re
import subprocess
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import stretto
from stretto import tune
from support import is_alive, note, notes, touch, wait_for_file, wait_until


class Peak(tune.Callback):
    most_running = 0

    def on_trial_start(self, trials, **info):
        self.most_running = max(self.most_running, sum(t.status == "RUNNING" for t in trials))


@pytest.mark.parametrize(
    ("request_", "options", "expected"),
    [
        ({"cpu": 2}, {}, 2),
        ({"CPU": 0.5}, {}, 8),
        ({"gpu": 0.25}, {}, 8),
        ({"cpu": 1, "gpu": 1}, {}, 2),
        ({"cpu": 1, "memory": 3 << 30}, {}, 2),
        ({"licence": 1}, {}, 3),
        ({"cpu": 1}, {"max_concurrent_trials": 1}, 1),
    ],
)
def test_as_many_trials_run_as_fit(sweep, request_, options, expected):
    stretto.init(num_cpus=4, num_gpus=2, memory=8 << 30, resources={"licence": 3})
    peak = Peak()
    trainable = tune.with_resources(lambda config: {"a": 1}, request_)
    assert sweep(trainable, num_samples=10, callbacks=[peak], **options).num_terminated == 10
    assert peak.most_running == expected


def devices(config):
    return {name: os.environ[name] for name in ("CUDA_VISIBLE_DEVICES", "OMP_NUM_THREADS")}


def test_a_trial_sees_only_its_own_gpus_and_threads(sweep, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "7,5,3,1")
    stretto.init(num_cpus=6, num_gpus=4)
    sized = tune.with_resources(devices, lambda config: config["needs"])
    needs = [{"gpu": 2, "cpu": 3}, {"gpu": 0.5}, {"gpu": 0.5}, {"gpu": 1}, {"cpu": 2}]
    results = sweep(sized, {"needs": tune.grid_search(needs)})
    assert [r.metrics["CUDA_VISIBLE_DEVICES"] for r in results] == ["7,5", "3", "3", "1", ""]
    assert [r.metrics["OMP_NUM_THREADS"] for r in results] == ["3", "1", "1", "1", "2"]
    monkeypatch.setenv("OMP_NUM_THREADS", "5")
    assert sweep(devices)[0].metrics["OMP_NUM_THREADS"] == "5"


MOST_AT_ONCE = """
    from stretto import tune
    class Peak(tune.Callback):
        most = 0
        def on_trial_start(self, trials, **info):
            Peak.most = max(Peak.most, sum(t.status == "RUNNING" for t in trials))
    tune.run(lambda config: 1, num_samples=6, callbacks=[Peak()], verbose=0)
    print(Peak.most)
"""


def test_an_affinity_mask_limits_the_slots(scripts):
    allowed = sorted(os.sched_getaffinity(0))
    for cores in {1, min(2, len(allowed))}:
        mask = ",".join(map(str, allowed[:cores]))
        assert int(scripts.run(MOST_AT_ONCE, prefix=["taskset", "-c", mask])) == cores


@pytest.mark.servers
def test_a_cgroup_quota_limits_the_slots(scripts, cgroup):
    enter = cgroup("cpu", v1={"cpu.cfs_quota_us": "100000"}, v2={"cpu.max": "100000 100000"})
    assert int(scripts.run(MOST_AT_ONCE, prefix=enter)) == 1


def test_a_queued_trial_says_what_it_waits_for_and_who_holds_it(tmp_path):
    stretto.init(num_cpus=4, num_gpus=1)

    def hold(config):
        touch(tmp_path / "started")
        wait_for_file(tmp_path / "release")

    tuner = tune.Tuner(
        tune.with_resources(hold, lambda config: {"cpu": 1, "gpu": 1}),
        tune_config=tune.TuneConfig(num_samples=2),
    )
    driver = threading.Thread(target=tuner.fit)
    driver.start()
    try:
        wait_for_file(tmp_path / "started")
        own = tuner.get_results()
        for results in (own, tune.ResultGrid.from_path(own.experiment_path)):
            holder, queued = results
            reason = f"waits for 1 GPU (0 of 1 free, held by {holder.trial_id})"
            assert (holder.waiting_reason, queued.waiting_reason) == (None, reason)
            assert results.waiting_reason == f"1 queued; the next {reason}"
        assert stretto.available_resources()["CPU"] == 3
    finally:
        touch(tmp_path / "release")
        driver.join()
    assert own.num_terminated == 2 and stretto.available_resources()["CPU"] == 4


@pytest.mark.parametrize("reuse", [False, True])
def test_a_stopped_trial_and_its_children_are_gone_before_its_gpu_is_handed_on(
    sweep, tmp_path, reuse
):
    stretto.init(num_cpus=4, num_gpus=1)

    def spawn(config):
        survivors = [pid for (pid,) in notes(tmp_path / "pids") if is_alive(pid)]
        escaped = subprocess.check_output("setsid sleep 600 >&- 2>&- & echo $!", shell=True)
        for pid in (os.getpid(), subprocess.Popen(["sleep", "600"]).pid, int(escaped)):
            note(tmp_path / "pids", pid)
        while True:
            tune.report({"survivors": survivors})

    trainable = tune.with_resources(spawn, {"gpu": 1})
    results = sweep(trainable, num_samples=4, stop={"training_iteration": 1}, reuse_actors=reuse)
    assert [result.metrics["survivors"] for result in results] == [[]] * 4
    assert not any(is_alive(pid) for (pid,) in notes(tmp_path / "pids"))


def test_a_closure_over_a_large_array_runs_with_one_shared_copy(sweep):
    data = np.ones(200 * 2**20 // 8)

    def read(config):
        total = data.sum()
        data[0] = 5
        maps = Path("/proc/self/smaps").read_text()
        for start, end, own in re.findall(r"(?ms)^(\w+)-(\w+) .*?^Anonymous: +(\d+)", maps):
            if int(start, 16) <= data.ctypes.data < int(end, 16):
                tune.report({"total": total, "own_kib": int(own)})

    for result in sweep(read, num_samples=4):
        assert result.metrics["total"] == len(data)
        assert 0 < result.metrics["own_kib"] * 1024 < data.nbytes / 10


def test_a_trial_past_its_memory_request_is_stopped_and_named(sweep, capsys):
    def grow(config):
        held = b"x" * (config["mib"] << 20)
        while config["mib"] > 100:
            time.sleep(0.1)
        return {"held": len(held)}

    trainable = tune.with_resources(grow, {"cpu": 1, "memory": 150 << 20})
    modest, greedy = sweep(trainable, {"mib": tune.grid_search([10, 300])})
    assert modest.error is None and greedy.failure == "out_of_memory"
    shown = capsys.readouterr().err
    assert greedy.trial_id in shown and "having asked for 150" in shown


def test_init_put_and_get():
    assert not stretto.is_initialized()
    stretto.init(num_cpus=64, num_gpus=0, include_dashboard=False, _temp_dir="/nowhere")
    assert stretto.is_initialized() and stretto.cluster_resources()["CPU"] == 64
    with pytest.raises(RuntimeError, match="ignore_reinit_error"):
        stretto.init()
    stretto.init(num_cpus=1, ignore_reinit_error=True)
    assert stretto.cluster_resources()["CPU"] == 64
    assert stretto.get([stretto.put("a"), stretto.put({"b": 1})]) == ["a", {"b": 1}]


def test_runtime_env_sets_variables_in_trials(sweep):
    stretto.init(runtime_env={"env_vars": {"FLAVOUR": "plain"}})
    assert sweep(lambda config: {"is": os.environ["FLAVOUR"]})[0].metrics["is"] == "plain"


def test_a_run_leaves_no_descriptor_process_or_scratch_folder(sweep, tmp_path, monkeypatch):
    import psutil

    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    sweep(lambda config: 1)
    before = psutil.Process().num_fds()
    sweep(lambda config: touch("left"), num_samples=4)
    assert psutil.Process().num_fds() <= before
    # That ends the Python which is kept for the next run, if the driver has heavy libraries.
    stretto.shutdown()
    assert not psutil.Process().children(recursive=True)
    wait_until(lambda: not os.listdir(tmp_path / "tmp"))


@pytest.mark.slow
def test_the_last_thousand_of_10000_trials_cost_the_driver_no_more_than_the_first(sweep):
    # Counted in bytes moved, which is where a long run's cost would grow; benchmarks/ has the time.
    moved = []

    class Meter(tune.Callback):
        ended = 0

        def on_trial_complete(self, **info):
            if self.ended % 1000 in (0, 999):
                counts = Path("/proc/self/io").read_text().split()
                moved.append(int(counts[1]) + int(counts[3]))
            self.ended += 1

    options = {"reuse_actors": True, "verbose": 0, "callbacks": [Meter()]}
    assert sweep(lambda config: {"a": 1}, num_samples=10_000, **options).num_terminated == 10_000
    assert 0 < moved[-1] - moved[-2] < 1.5 * (moved[1] - moved[0])
