"""GPUs that are declared, or found through a stand-in for NVML. Real ones are in gpu/."""

import os
import subprocess

import pytest

import stretto
from stretto import train, tune
from stretto.train.data_parallel_trainer import DataParallelTrainer
from support import codes, first_time, note, notes, wait_until

NVML = """
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
typedef unsigned long long bytes;
static long setting(const char* name) { return getenv(name) ? atol(getenv(name)) : -1; }
int nvmlInit_v2(void) { return setting("MISMATCH") > 0 ? 18 : 0; }
int nvmlShutdown(void) { return 0; }
const char* nvmlErrorString(int code) { return "Driver/library version mismatch"; }
int nvmlDeviceGetCount_v2(unsigned* count) { *count = 4; return 0; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, long* device) { *device = index; return 0; }
int nvmlDeviceGetUUID(long device, char* out, unsigned size) {
  snprintf(out, size, device < 10 ? "GPU-%ld" : "MIG-%ld", device);
  return 0;
}
int nvmlDeviceGetMemoryInfo(long device, bytes* memory) {
  memory[0] = 16ULL << 30;
  memory[1] = (device == setting("FULL") ? 1ULL : 15ULL) << 30;
  return 0;
}
int nvmlDeviceGetMigMode(long device, unsigned* mode, unsigned* pending) {
  *mode = device == setting("SPLIT");
  return 0;
}
int nvmlDeviceGetMaxMigDeviceCount(long device, unsigned* most) { *most = 7; return 0; }
int nvmlDeviceGetMigDeviceHandleByIndex(long device, unsigned slot, long* instance) {
  *instance = 10 + slot;
  return slot == 0 || slot == 2 ? 0 : 6;
}
"""
SWEEP = """
    import os, stretto
    from stretto import tune
    from support import note, notes, wait_until
    def look(config):
        note("{log}", os.environ["CUDA_VISIBLE_DEVICES"], os.environ.get("CUDA_DEVICE_ORDER"))
        wait_until(lambda: len(notes("{log}")) >= {count})
    tune.run(look, num_samples={count}, resources_per_trial={{"gpu": 1}})
"""


@pytest.fixture
def with_nvml(scripts, tmp_path):
    (tmp_path / "nvml.c").write_text(NVML)
    subprocess.run(["cc", "-shared", "-fPIC", "nvml.c", "-o", "libnvidia-ml.so.1"], check=True)

    def run(source, status=0, **env):
        return scripts.run(source, status=status, env={"LD_LIBRARY_PATH": str(tmp_path), **env})

    return run


def test_gpus_are_counted_through_nvml(with_nvml):
    count = "import stretto; print(stretto.cluster_resources().get('GPU', 0))"
    assert float(with_nvml(count)) == 4
    for visible, expected in [("2,0", 2), ("", 0), ("1,9,2", 1), ("-1", 0)]:
        assert float(with_nvml(count, CUDA_VISIBLE_DEVICES=visible)) == expected


def test_a_driver_that_does_not_work_is_quoted(with_nvml, tmp_path):
    said = with_nvml(SWEEP.format(log=tmp_path / "log", count=1), status=1, MISMATCH="1")
    assert 'driver answers "Driver/library version mismatch"' in said


def test_each_mig_instance_is_a_gpu(with_nvml, tmp_path):
    with_nvml(SWEEP.format(log=tmp_path / "log", count=5), SPLIT="1")
    names = sorted(name for name, _ in notes(tmp_path / "log"))
    assert names == ["GPU-0", "GPU-2", "GPU-3", "MIG-10", "MIG-12"]


def test_a_gpu_that_is_full_at_the_start_gets_no_trial(with_nvml, tmp_path):
    said = with_nvml(SWEEP.format(log=tmp_path / "log", count=3), FULL="0")
    assert "[gpu-occupied] GPU 0 of" in said
    assert sorted(notes(tmp_path / "log")) == [(name, "PCI_BUS_ID") for name in "123"]


def gpu():
    return os.environ["CUDA_VISIBLE_DEVICES"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("error", "failures"),
    [("CUDA error: uncorrectable ECC error encountered", 1), ("CUDA out of memory.", 3)],
)
@pytest.mark.parametrize("share", [1, 0.5])
def test_a_bad_gpu_is_set_aside_and_its_trials_run_again(sweep, tmp_path, error, failures, share):
    def trial(config):
        if gpu() == "0":
            note(tmp_path / "failed", gpu())
            raise RuntimeError(error)
        # Otherwise the good GPUs may finish the run before the bad one has failed often enough.
        wait_until(lambda: len(notes(tmp_path / "failed")) >= failures)
        return {"gpu": gpu()}

    stretto.init(num_gpus=3)
    results = sweep(tune.with_resources(trial, {"gpu": share}), num_samples=30, reuse_actors=True)
    assert [result.error for result in results] == [None] * 30
    (finding,) = [it for it in results.diagnoses if it.code == "bad-gpu"]
    assert "GPU 0 of" in finding.evidence


def test_configs_that_fail_on_every_gpu_cost_none(sweep, tmp_path):
    def trial(config):
        if config["n"] == "first":
            # It holds one GPU meanwhile, so those failures are all on the other.
            wait_until(lambda: len(notes(tmp_path / "failed")) >= 3)
        elif config["n"] == "last":
            note(tmp_path / "log", gpu())
            wait_until(lambda: len(set(notes(tmp_path / "log"))) == 2)
        else:
            note(tmp_path / "failed", gpu())
            raise RuntimeError("CUDA out of memory.")

    stretto.init(num_gpus=2)
    space = {"n": tune.grid_search(["first", 0, 1, 2, 3, "last", "last"])}
    results = sweep(tune.with_resources(trial, {"gpu": 1}), space)
    assert results.num_errors == 4 and "bad-gpu" not in codes(results)
    assert len(notes(tmp_path / "failed")) == 5


def test_the_last_gpu_is_never_set_aside(sweep):
    def trial(config):
        raise RuntimeError("CUDA error: uncorrectable ECC error encountered")

    stretto.init(num_gpus=2)
    results = sweep(tune.with_resources(trial, {"gpu": 1}), num_samples=3)
    assert [result.failure for result in results] == ["exception"] * 3


def test_a_run_that_leaves_gpus_idle_says_how_to_ask(sweep, capsys):
    stretto.init(num_cpus=1, num_gpus=2)
    sweep(lambda config: 1)
    assert "has 2 GPUs, but the trials ask for no GPU" in capsys.readouterr().out


def test_gpus_named_in_env_vars_are_the_ones_used(sweep):
    stretto.init(num_cpus=1, num_gpus=4, runtime_env={"env_vars": {"CUDA_VISIBLE_DEVICES": "2,3"}})
    trial = tune.with_resources(lambda config: {"seen": gpu()}, lambda config: config["needs"])
    results = sweep(trial, {"needs": tune.grid_search([{"gpu": 2}, {"cpu": 1}])})
    assert [result.metrics["seen"] for result in results] == ["2,3", "2,3"]


def test_rocms_variable_is_narrowed_too(sweep, monkeypatch):
    monkeypatch.setenv("HIP_VISIBLE_DEVICES", "6,4")
    stretto.init(num_gpus=2)
    trial = tune.with_resources(lambda _: {"seen": os.environ["HIP_VISIBLE_DEVICES"]}, {"gpu": 1})
    assert [result.metrics["seen"] for result in sweep(trial, num_samples=2)] == ["6", "4"]


def test_a_jobs_meeting_place_reaches_no_trial(sweep, monkeypatch):
    monkeypatch.setenv("MASTER_ADDR", "127.0.0.1")
    monkeypatch.setenv("MASTER_PORT", "29500")
    result = sweep(lambda config: {"seen": [it for it in os.environ if it.startswith("MASTER_")]})
    assert result[0].metrics["seen"] == []


def workers(loop, count, gpus=1):
    scaling = train.ScalingConfig(
        num_workers=count, use_gpu=True, resources_per_worker={"GPU": gpus}
    )
    return DataParallelTrainer(loop, scaling_config=scaling)


def test_ranks_with_fractions_get_different_gpus(tmp_path):
    stretto.init(num_gpus=2)
    workers(lambda: note(tmp_path / "log", gpu()), 2, 0.5).fit()
    assert sorted(notes(tmp_path / "log")) == [("0",), ("1",)]


def test_a_trial_that_borrows_keeps_the_gpu_that_it_sees(sweep, tmp_path):
    def trial(config):
        note(tmp_path / "started", gpu())
        wait_until(lambda: len(notes(tmp_path / "started")) == 3)
        if gpu() == "2" and first_time(tmp_path / "borrower"):
            wait_until(lambda: len(notes(tmp_path / "ended")) == 2)
            workers(lambda: note(tmp_path / "log", gpu()), 2).fit()
        note(tmp_path / "ended")

    stretto.init(num_gpus=5)
    assert sweep(tune.with_resources(trial, {"gpu": 1}), num_samples=3).errors == []
    assert ("2",) in notes(tmp_path / "log")


@pytest.mark.parametrize(
    "message",
    [
        "cuDNN error: CUDNN_STATUS_ALLOC_FAILED",
        "NCCL error in: NCCLUtils.cpp:77, unhandled cuda error\nCuda failure 2 'out of memory'",
    ],
)
def test_a_librarys_lack_of_gpu_memory_is_classed_as_that(sweep, message):
    def trial(config):
        raise RuntimeError(message)

    assert sweep(trial)[0].failure == "gpu_out_of_memory"


@pytest.mark.torch
def test_gpus_that_torch_cannot_use_are_an_error(with_nvml):
    source = """
        from stretto import train
        from stretto.train.torch import TorchTrainer
        TorchTrainer(lambda: None, scaling_config=train.ScalingConfig(use_gpu=True)).fit()
    """
    assert "can use none. Install a build of torch" in with_nvml(source, status=1)
