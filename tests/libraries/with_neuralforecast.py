"""AutoMLP on the back end that is named. Both take their default space from Ray's domains."""

import sys

import numpy
import pandas
from neuralforecast import NeuralForecast
from neuralforecast.auto import AutoMLP

backend = sys.argv[1]
default = AutoMLP.get_default_config(h=2, backend=backend)
tiny = {"max_steps": 2, "val_check_steps": 1, "input_size": 4, "hidden_size": 8}
tiny |= {"enable_progress_bar": False, "windows_batch_size": 8}
if backend == "ray":
    options = {"config": default | tiny}
else:
    import optuna

    options = {"config": lambda trial: default(trial) | tiny}
    options["search_alg"] = optuna.samplers.RandomSampler(0)

series = pandas.DataFrame({"unique_id": 0, "ds": range(40), "y": numpy.sin(range(40))})
forecaster = NeuralForecast([AutoMLP(h=2, num_samples=2, backend=backend, **options)], freq=1)
forecaster.fit(series)
assert numpy.isfinite(forecaster.predict()["AutoMLP"]).sum() == 2
results = forecaster.models[0].results
configs = [it.config for it in results] if backend == "ray" else [t.params for t in results.trials]
assert len({config["learning_rate"] for config in configs}) == 2, configs
