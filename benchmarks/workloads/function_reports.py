"""Reports a second from one function trainable."""

import time

from library import SIZE, emit, fit, tune


def objective(config):
    started = time.perf_counter()
    while True:
        tune.report({"score": config["x"], "elapsed": time.perf_counter() - started})


last = fit(objective, stop={"training_iteration": SIZE})[0].metrics
emit((last["training_iteration"] - 1) / last["elapsed"])
