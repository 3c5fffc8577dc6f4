"""The driver's peak resident memory, in MiB, over one trial with many reports."""

import re
from pathlib import Path

from library import SIZE, emit, fit, tune


def objective(config):
    while True:
        tune.report({"score": config["x"]})


fit(objective, stop={"training_iteration": SIZE})
emit(int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024)
