"""Seconds from the start of a Slurm job until each of its nodes runs a trial."""

import json
import os
import time

from stretto import tune


def trial(config):
    tune.report({"started": time.time()})
    # Long enough that no node can take another's trial.
    time.sleep(1)


nodes = int(os.environ["SLURM_JOB_NUM_NODES"])
trials = tune.run(trial, num_samples=nodes, storage_path=os.getcwd(), verbose=0).trials
assert len({it.last_result["hostname"] for it in trials}) == nodes
latest = max(it.last_result["started"] for it in trials)
print(json.dumps({"seconds": latest - float(os.environ["JOB_STARTED"])}))
