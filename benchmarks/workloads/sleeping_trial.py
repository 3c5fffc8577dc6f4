"""One sleeping trial. The harness measures all processes once the trial has signalled."""

import os
import time

from library import fit, tune

SIGNAL = os.environ["BENCH_OUTPUT"]


def objective(config):
    open(SIGNAL, "w").close()
    while os.path.exists(SIGNAL):
        time.sleep(0.1)
    tune.report({"score": config["x"]})


fit(objective)
