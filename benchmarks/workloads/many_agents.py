"""One trial on each node of a Slurm job, reporting 5 times a second."""

import json
import os
import random
import statistics
import threading
import time

from stretto import tune

WINDOW_S = 20
WINDOW = os.path.abspath("window")


def trial(config):
    waits = []
    while not os.path.exists(WINDOW + "-closed"):
        started = time.perf_counter()
        tune.report({"loss": 0.5})
        if os.path.exists(WINDOW):
            waits.append(time.perf_counter() - started)
        time.sleep(random.uniform(0, 0.4))
    return {"waits": waits}


def measure():
    while not tuner._run or sum(bool(it.metrics) for it in tuner.get_results()) < nodes:
        time.sleep(0.5)
    open(WINDOW, "w").close()
    started = time.process_time()
    time.sleep(WINDOW_S)
    found["cpu"] = (time.process_time() - started) / WINDOW_S
    open(WINDOW + "-closed", "w").close()


nodes, found = int(os.environ["SLURM_JOB_NUM_NODES"]), {}
tuner = tune.Tuner(
    trial,
    tune_config=tune.TuneConfig(num_samples=nodes),
    run_config=tune.RunConfig(storage_path=os.getcwd(), verbose=0),
)
threading.Thread(target=measure, daemon=True).start()
results = tuner.fit()
assert len({result.metrics["hostname"] for result in results}) == nodes
assert not results.diagnoses
waits = [wait for result in results for wait in result.metrics["waits"]]
found.update(rate=len(waits) / WINDOW_S, median=statistics.median(waits))
print(json.dumps({**found, "p99": statistics.quantiles(waits, n=100)[-1]}))
