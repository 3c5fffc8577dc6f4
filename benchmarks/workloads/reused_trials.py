"""Empty trials a second, in reused processes."""

import time

from library import completion_rate, emit, tune


def objective(config):
    tune.report({"score": config["x"], "at": time.time()})


emit(completion_rate(objective, reuse_actors=True))
