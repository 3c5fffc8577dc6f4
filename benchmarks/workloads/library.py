"""The one import that differs between a Stretto run and a Ray run of a workload."""

import os
import sys
import time

if os.environ["BENCH_LIBRARY"] == "ray":
    from ray import init, tune
else:
    from stretto import init, tune

__all__ = ["SIZE", "SLOTS", "completion_rate", "emit", "fit", "tune"]

SIZE = int(os.environ["BENCH_SIZE"])
SLOTS = 2


def fit(trainable, *, stop=None, callbacks=None, **tune_options):
    init(num_cpus=SLOTS)
    results = tune.Tuner(
        trainable,
        param_space={"x": tune.uniform(0, 1)},
        tune_config=tune.TuneConfig(**tune_options),
        run_config=tune.RunConfig(
            storage_path=os.environ["BENCH_STORAGE"], verbose=0, stop=stop, callbacks=callbacks
        ),
    ).fit()
    if results.num_errors:
        sys.exit(f"{results.num_errors} trials failed: {results.errors[0]}")
    return results


def completion_rate(trainable, **tune_options):
    """Trials a second, from the first trial's report until fit() has returned with all files."""
    results = fit(trainable, num_samples=SIZE, **tune_options)
    finished = time.time()
    if len(results) != SIZE:
        sys.exit(f"{len(results)} of {SIZE} trials ran")
    first = min(results[index].metrics["at"] for index in range(SLOTS))
    return (SIZE - 1) / (finished - first)


def emit(figure):
    with open(os.environ["BENCH_OUTPUT"], "w") as output:
        output.write(repr(figure))
