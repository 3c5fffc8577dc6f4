"""Milliseconds from the report that promotes a paused trial to that trial's next step.

Two trials of a torch model take turns on the machine, so each report hands it to the other.
"""

import itertools
import os
import statistics
import tempfile
import time

import torch
from library import SIZE, SLOTS, emit, fit, tune


class TakeTurns(tune.schedulers.FIFOScheduler):
    last = None

    def on_trial_result(self, tune_controller, trial, result):
        self.last = trial.trial_id
        return self.PAUSE

    def choose_trial_to_run(self, tune_controller):
        waiting = [it for it in tune_controller.get_trials() if it.status in ("PENDING", "PAUSED")]
        return min(waiting, key=lambda it: it.trial_id == self.last, default=None)


def objective(config):
    model, checkpoint = torch.nn.Linear(256, 256), tune.get_checkpoint()
    if checkpoint:
        model.load_state_dict(torch.load(os.path.join(checkpoint.path, "model")))
    while True:
        began = time.time()
        model(torch.ones(4096, 256)).sum().backward()
        with tempfile.TemporaryDirectory() as folder:
            torch.save(model.state_dict(), os.path.join(folder, "model"))
            saved = tune.Checkpoint.from_directory(folder)
            tune.report({"began": began, "reported": time.time()}, checkpoint=saved)


results = fit(
    tune.with_resources(objective, {"cpu": SLOTS}),
    stop={"training_iteration": SIZE},
    num_samples=2,
    scheduler=TakeTurns(),
)
steps = sorted(
    (row.began, row.reported, index)
    for index, result in enumerate(results)
    for row in result.metrics_dataframe.itertuples()
)
gaps = [now[0] - before[1] for before, now in itertools.pairwise(steps[1:]) if now[2] != before[2]]
emit(1000 * statistics.median(gaps))
