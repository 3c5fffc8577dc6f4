import os
import subprocess
import sys
import time

import pytest
import torch

import stretto
from stretto import tune
from support import codes, note, notes, touch, wait_for_file, wait_until

pytestmark = pytest.mark.gpu


def on_gpu(function, amount=1):
    return tune.with_resources(function, {"gpu": amount})


def uuid():
    return str(torch.cuda.get_device_properties(0).uuid)


def test_the_gpus_are_found(gpu_count):
    assert stretto.cluster_resources()["GPU"] == gpu_count


def test_trials_forked_after_the_preload_use_cuda(sweep):
    def multiply(config):
        was_preloaded = "torch._dynamo" in sys.modules
        product = torch.full((64, 64), config["x"], device="cuda") @ torch.ones(64, 1).cuda()
        return {"sum": product.sum(), "seen": torch.cuda.device_count(), "warm": was_preloaded}

    results = sweep(on_gpu(multiply), {"x": tune.grid_search([1.0, 2.0, 3.0])})
    assert [(r.metrics["sum"], r.metrics["seen"], r.metrics["warm"]) for r in results] == [
        (4096 * x, 1, True) for x in (1, 2, 3)
    ]
    assert codes(results) == []


def test_a_trial_that_asks_for_no_gpu_sees_none_and_the_run_says_so(sweep, capsys):
    results = sweep(lambda config: {"cuda": torch.cuda.is_available()})
    assert results[0].metrics["cuda"] is False
    assert "ask for no GPU" in capsys.readouterr().out


def test_a_driver_that_has_used_cuda_can_tune_and_pass_its_tensors(scripts):
    said = scripts.run("""
        import torch
        from stretto import tune
        weights = torch.arange(4.0, device="cuda")
        def add(config, weights):
            return {"sum": weights.sum(), "device": weights.device.type}
        bound = tune.with_resources(tune.with_parameters(add, weights=weights), {"gpu": 1})
        result = tune.Tuner(bound).fit()[0]
        print("GOT", result.metrics["sum"], result.metrics["device"])
    """)
    assert "GOT 6.0 cuda" in said


def test_a_preloaded_module_that_starts_cuda_makes_trials_start_cold(scripts, tmp_path):
    (tmp_path / "eager.py").write_text("import torch; ONE = torch.ones(1, device='cuda')")
    said = scripts.run("""
        import stretto, torch
        from stretto import tune
        stretto.init(preload=["eager"])
        trial = tune.with_resources(lambda config: torch.ones(2).cuda().sum(), {"gpu": 1})
        results = tune.Tuner(trial).fit()
        print("GOT", results[0].metrics["_metric"], [it.code for it in results.diagnoses])
    """)
    assert "GOT 2.0 ['cold-start']" in said


def test_fractions_share_one_gpu_at_the_same_time(sweep, tmp_path):
    def share(config):
        held = torch.ones(1, device="cuda")
        note(tmp_path / "here", uuid())
        wait_until(lambda: len(notes(tmp_path / "here")) == 4)
        return held.sum()

    assert sweep(on_gpu(share, 0.25), num_samples=4).num_errors == 0
    assert len(set(notes(tmp_path / "here"))) == 1


def test_running_out_of_memory_fails_that_trial_alone(sweep):
    def allocate(config):
        total = torch.cuda.mem_get_info()[1]
        return len(torch.empty(int(total * config["share"]), dtype=torch.uint8, device="cuda"))

    results = sweep(on_gpu(allocate), {"share": tune.grid_search([2, 0.01])})
    assert [result.failure for result in results] == ["gpu_out_of_memory", None]


@pytest.mark.parametrize("ending", ["return", "raise", "crash", "stop", "child"])
def test_memory_is_free_before_the_gpu_is_handed_on(sweep, tmp_path, ending):
    grab = "import torch; x = torch.empty(int(torch.cuda.mem_get_info()[1] * .6), dtype=torch.uint8, device='cuda')"

    def hog(config):
        free, total = torch.cuda.mem_get_info()
        note(tmp_path / "free", free / total)
        if ending == "child":
            marker = tmp_path / f"held{config['turn']}"
            wait = f"open({str(marker)!r}, 'w'); import signal; signal.pause()"
            subprocess.Popen([sys.executable, "-c", f"{grab}; {wait}"], start_new_session=True)
            return wait_for_file(marker)
        exec(grab, vars(sys.modules["__main__"]))
        if ending == "crash":
            os.abort()
        assert ending != "raise"
        while ending == "stop":
            tune.report({"step": 1})
        return None

    sweep(
        on_gpu(hog), {"turn": tune.grid_search([0, 1])}, stop={"step": 1}, max_concurrent_trials=1
    )
    first, second = (float(share) for (share,) in notes(tmp_path / "free"))
    assert second > first - 0.05


def test_a_reused_worker_keeps_its_gpu(sweep):
    def count(config):
        return {"sum": torch.ones(3, device="cuda").sum(), "worker": os.getpid()}

    results = sweep(on_gpu(count), num_samples=4, reuse_actors=True, max_concurrent_trials=1)
    assert {(r.metrics["sum"], r.metrics["worker"]) for r in results} == {
        (3, results[0].metrics["worker"])
    }


def test_trials_draw_different_numbers_on_the_gpu_and_a_seed_repeats_them(sweep):
    def drawn(**options):
        trial = on_gpu(lambda config: torch.rand(1, device="cuda"), 0.5)
        return [r.metrics["_metric"] for r in sweep(trial, num_samples=2, name=None, **options)]

    assert len(set(drawn())) == 2
    seeded = drawn(seed=1)
    assert len(set(seeded)) == 2 and drawn(seed=1) == seeded


@pytest.mark.parametrize("uses_it", [False, True])
def test_only_a_gpu_that_is_never_used_gives_a_finding(sweep, uses_it):
    def work(config):
        assert torch.cuda.is_available()
        torch.ones(1, device="cuda" if uses_it else "cpu")
        # The finding is for trials that have held a GPU for two seconds.
        time.sleep(2.1)

    assert codes(sweep(on_gpu(work))) == ([] if uses_it else ["gpu-unused"])


def test_a_paused_trial_resumes_with_its_weights_on_the_gpu(sweep):
    def climb(config):
        saved = tune.get_checkpoint()
        steps = torch.load(f"{saved.path}/steps.pt") if saved else torch.zeros(1, device="cuda")
        os.makedirs("state", exist_ok=True)
        while True:
            torch.save(steps.add_(1), "state/steps.pt")
            metrics = {"score": steps * config["x"], "steps": steps, "cuda": steps.is_cuda}
            tune.report(metrics, checkpoint=tune.Checkpoint("state"))

    results = sweep(
        on_gpu(climb),
        {"x": tune.grid_search([1, 2, 3])},
        metric="score",
        mode="max",
        scheduler=tune.schedulers.HyperBandScheduler(max_t=3),
        max_concurrent_trials=1,
    )
    assert any(r.metrics["iterations_since_restore"] < r.metrics["steps"] for r in results)
    assert all(r.metrics["steps"] == r.metrics["training_iteration"] for r in results)
    assert all(r.metrics["cuda"] for r in results)


@pytest.mark.parametrize(
    ("library", "sum_of_ones"),
    [
        ("cupy", "cupy.ones(5).sum()"),
        ("jax", "jax.numpy.ones(5, device=jax.devices('gpu')[0]).sum()"),
    ],
)
def test_other_libraries_compute_on_the_gpu(scripts, library, sum_of_ones):
    import importlib.util

    if not importlib.util.find_spec(library):
        pytest.skip(f"needs {library}")
    said = scripts.run(f"""
        import {library}
        from stretto import tune
        trial = tune.with_resources(lambda config: {{"sum": {sum_of_ones}}}, {{"gpu": 1}})
        print("GOT", [it.metrics["sum"] for it in tune.Tuner(trial, tune_config=tune.TuneConfig(num_samples=2)).fit()])
    """)
    assert "GOT [5.0, 5.0]" in said


def test_a_program_gets_the_gpu(command, tmp_path):
    program = "import torch; print('sum=%d' % torch.ones(7).cuda().sum())"
    command("run", "--gpus", 1, "--storage", ".", "--name", "run", "--", "python", "-c", program)
    assert tune.ResultGrid.from_path(tmp_path / "run")[0].metrics["sum"] == 7


OCCUPANT = """
    import signal, torch
    held = torch.empty(int(torch.cuda.mem_get_info()[0] * 0.9), dtype=torch.uint8, device="cuda")
    open("occupied", "w").close()
    signal.pause()
"""


def test_a_gpu_that_another_program_fills_is_named(scripts, sweep, gpu_count, tmp_path):
    scripts.start(OCCUPANT)
    wait_for_file(tmp_path / "occupied")
    results = sweep(on_gpu(lambda config: torch.ones(1).cuda()))
    assert codes(results) == ["gpu-occupied"] and results.num_errors == 0
    assert ("gets no trials" in results.diagnoses[0].evidence) == (gpu_count > 1)


@pytest.mark.two_gpus
def test_trials_at_the_same_time_have_different_gpus(sweep, tmp_path):
    def meet(config):
        touch(tmp_path / str(config["own"]))
        wait_for_file(tmp_path / str(1 - config["own"]))
        return {"uuid": uuid()}

    results = sweep(on_gpu(meet), {"own": tune.grid_search([0, 1])})
    assert len({result.metrics["uuid"] for result in results}) == 2
