"""Against a real Ray cluster of several nodes, in a network that has only loopback."""

import textwrap

import pytest

from support import ISOLATED, need_root

pytestmark = pytest.mark.servers

PRELUDE = """
import os, tempfile
os.environ["RAY_TMPDIR"] = (ray_files := tempfile.TemporaryDirectory(dir="/tmp")).name
import ray, stretto
from ray.cluster_utils import Cluster
from stretto import train, tune
from support import *
HERE = os.getcwd()
LOG = HERE + "/log"
SMALL = {"object_store_memory": 80 << 20}

def fit(trainable, **options):
    return tune.run(trainable, storage_path=HERE, **options)

def free():
    return {name: ray.available_resources().get(name, 0) for name in ("CPU", "GPU")}
"""


@pytest.fixture
def on_ray(scripts):
    need_root()
    return lambda source: scripts.run(PRELUDE + textwrap.dedent(source), prefix=ISOLATED)


def test_agents_reserve_what_they_use_survive_a_node_and_give_all_back(on_ray):
    out = on_ray("""
        cluster = Cluster(True, head_node_args={"num_cpus": 0, "include_dashboard": False, **SMALL})
        workers = [cluster.add_node(num_cpus=4, num_gpus=2, resources={f"rack{n}": 1}, **SMALL) for n in (0, 1)]
        os.environ["RAY_ADDRESS"] = cluster.address
        stretto.init(address=cluster.address)
        assert stretto.cluster_resources()["GPU"] == 4

        class WhileAllRun(tune.Callback):
            def __init__(self, action):
                self.action, self.seen = action, 0
            def on_trial_result(self, trials, **info):
                self.seen += 1
                if self.seen == 3:
                    self.action()
                    touch(HERE + "/go")

        def hold(config):
            note(LOG, os.environ["STRETTO_NODE_FOLDER"], os.environ["CUDA_VISIBLE_DEVICES"], os.environ["OMP_NUM_THREADS"])
            for epoch in epochs_left(2):
                report_with_state({"epoch": epoch}, epoch)
                wait_for_file(HERE + "/go")

        check = WhileAllRun(lambda: wait_until(lambda: free() == {"CPU": 5, "GPU": 1}))
        fit(hold, num_samples=3, resources_per_trial={"cpu": 1, "gpu": 1}, callbacks=[check])
        assert len(set(notes(LOG))) == 3 and len({node for node, _, _ in notes(LOG)}) == 2
        assert {threads for _, _, threads in notes(LOG)} == {"1"}
        wait_until(lambda: free() == {"CPU": 8, "GPU": 4})

        import subprocess, sys
        command = ["stretto", "run", "--address", cluster.address, "--gpus", "2", "--samples", "2", "--name", "native", "--storage", HERE]
        subprocess.run([*command, "--", "sh", "-c", "echo gpus=$(echo $CUDA_VISIBLE_DEVICES | tr -d ,)"], check=True)
        assert [result.metrics["gpus"] for result in tune.ResultGrid.from_path("native")] == [1, 1]
        wait_until(lambda: free() == {"CPU": 8, "GPU": 4})

        unedited = "import ray; ray.init(address=%r); print(ray.cluster_resources(), ray.tune.run(lambda c: {'ids': ray.get_gpu_ids()}, resources_per_trial={'gpu': 2}).trials[0].last_result)"
        with open("unedited.py", "w") as file:
            file.write(unedited % cluster.address)
        said = subprocess.check_output([sys.executable, "-m", "stretto", "unedited.py"], text=True)
        assert "'GPU': 4.0" in said and "'ids': [0, 1]" in said
        wait_until(lambda: free() == {"CPU": 8, "GPU": 4})

        from manual import saved_as
        with open("search.py", "w") as file:
            file.write(saved_as("docs/clusters.md", "search.py"))
        subprocess.run([sys.executable, "search.py"], check=True)
        assert tune.ResultGrid.from_path("results/search").num_terminated == 64
        wait_until(lambda: free() == {"CPU": 8, "GPU": 4})

        os.remove(HERE + "/go")
        crash = WhileAllRun(lambda: cluster.remove_node(workers[0], allow_graceful=False))
        def hold_longer(config):
            hold(config)
            wait_until(lambda: tune.ResultGrid.from_path(HERE + "/crash").diagnoses)
        analysis = fit(hold_longer, name="crash", num_samples=3, resources_per_trial={"cpu": 2}, callbacks=[crash])
        assert [trial.last_result["epoch"] for trial in analysis.trials] == [2, 2, 2]
        stretto.shutdown()
        assert not ray.is_initialized()
        cluster.shutdown()
    """)
    assert "Using 2 nodes of the Ray cluster" in out
    assert "[node-lost]" in out


def test_auto_finds_a_started_cluster_and_a_killed_driver_asks_it_for_nothing(on_ray):
    on_ray("""
        import subprocess, sys
        if sys.argv[1:]:
            os.environ["RAY_TMPDIR"] = sys.argv[1]
            stretto.init(address="auto")
            fit(lambda config: 1, num_samples=500, resources_per_trial={"gpu": 1})
        os.environ.update(RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=os.urandom(16).hex())
        start = "start --head --num-cpus=1 --object-store-memory=90000000 --include-dashboard=false"
        subprocess.run([sys.executable, "-m", "ray.scripts.scripts", *start.split()], check=True)
        driver = subprocess.Popen([sys.executable, sys.argv[0], ray_files.name])
        ray.init(address="auto")

        def waiting():
            return [it["bundles"] for it in ray.util.placement_group_table().values() if it["state"] == "PENDING"]

        wait_until(lambda: [bundles[0]["GPU"] for bundles in waiting()] == [1] * 8)
        driver.kill()
        wait_until(lambda: not waiting())
    """)


def test_an_address_that_has_no_cluster_is_explained(scripts):
    need_root()
    source = "import stretto; stretto.init(address='ray'); stretto.cluster_resources()"
    assert "Stretto needs none" in scripts.run(source, prefix=ISOLATED, status=1)


def test_a_trial_that_fits_nowhere_waits_for_the_node_that_the_autoscaler_adds(on_ray):
    out = on_ray("""
        import json, subprocess, sys
        # Ray's own autoscaler, with its provider that starts each new node on this machine.
        os.environ.update(RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=os.urandom(16).hex())
        head_id = "f" * 51 + "00000"
        config = {
            "cluster_name": "test", "max_workers": 1, "auth": {}, "head_node_type": "ray.head.default", "idle_timeout_minutes": 5,
            "provider": {"type": "external", "module": "ray.autoscaler._private.fake_multi_node.node_provider.FakeMultiNodeProvider",
                         "use_node_id_as_ip": True, "disable_node_updaters": True, "head_node_id": head_id,
                         "disable_launch_config_check": True, "launch_multiple": True},
            "setup_commands": [], "head_setup_commands": [], "worker_setup_commands": [], "initialization_commands": [],
            "head_start_ray_commands": [], "worker_start_ray_commands": [], "file_mounts": {}, "cluster_synced_files": [],
            "available_node_types": {
                "ray.head.default": {"resources": {"CPU": 1}, "node_config": {}, "max_workers": 0},
                "large": {"resources": {"CPU": 2, "GPU": 2, **SMALL}, "node_config": {}, "max_workers": 1},
            },
        }
        with open("cluster.json", "w") as file:
            json.dump(config, file)
        start = "start --head --num-cpus=1 --object-store-memory=90000000 --include-dashboard=false --autoscaling-config=cluster.json"
        subprocess.run([sys.executable, "-m", "ray.scripts.scripts", *start.split()], check=True, env={
            **os.environ, "AUTOSCALER_UPDATE_INTERVAL_S": "1", "RAY_FAKE_CLUSTER": "1", "RAY_enable_autoscaler_v2": "1",
            "RAY_CLOUD_INSTANCE_ID": head_id, "RAY_OVERRIDE_NODE_ID_FOR_TESTING": head_id,
        })
        stretto.init(address="ray")
        analysis = fit(lambda config: {"gpus": os.environ["CUDA_VISIBLE_DEVICES"]}, resources_per_trial={"gpu": 2})
        print("SAW", analysis.trials[0].last_result["gpus"])
    """)
    assert "[waiting-for-nodes]" in out
    assert "SAW 0,1" in out
