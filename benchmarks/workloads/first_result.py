"""Seconds from process start until the driver holds the first result."""

import os
import time

from library import emit, fit, tune


class FirstResult(tune.Callback):
    def on_trial_result(self, **info):
        emit(time.time() - float(os.environ["BENCH_STARTED"]))


def objective(config):
    tune.report({"score": config["x"]})


fit(objective, callbacks=[FirstResult()])
