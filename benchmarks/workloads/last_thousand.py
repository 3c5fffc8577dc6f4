"""The time that a run's last thousand empty trials take, over that of its first thousand."""

import time

from library import SIZE, emit, fit


def objective(config):
    return {"score": config["x"], "at": time.time()}


times = sorted(result.metrics["at"] for result in fit(objective, num_samples=SIZE))
emit((times[-1] - times[-1000]) / (times[999] - times[0]))
