"""Reports a second from one class trainable."""

import time

from library import SIZE, emit, fit, tune


class Objective(tune.Trainable):
    def setup(self, config):
        self.started = time.perf_counter()

    def step(self):
        return {"score": self.config["x"], "elapsed": time.perf_counter() - self.started}

    def save_checkpoint(self, directory):
        return {}


last = fit(Objective, stop={"training_iteration": SIZE})[0].metrics
emit((last["training_iteration"] - 1) / last["elapsed"])
