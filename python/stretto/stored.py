"""The names under which a run stores what no other public module offers.

Pickles in a run's folder refer to these, so a name is never removed. Programs have no use for them.
"""

from importlib import import_module as _import_module
from typing import Any as _Any

# Each name, and the module below `stretto` that now defines it.
_MODULES = {
    name: module
    for module, names in {
        "_core": "Share",
        "_api.results.run": "Run",
        "_api.results.trial": "TrialDraft",
        "_api.trainable": "Bound _default_request",
        "_api.training.epochs": "Epochs",
        "_api.training.lightning_packages": "_rebuild",
        "_api.training.loop": "TrainingLoop request_for",
        "_ray.checkpoints": "TorchCheckpoint XGBoostCheckpoint",
        "_ray.trainers": "Backend BaseTrainer",
        "_shared.objects.blob": "load_file _rebuild_tensor _default_generator",
        "_shared.objects.opaque": "Unavailable",
        "_shared.objects.script": "_define _fill _cached _update",
        "_shared.objects.store": "_find_reference",
        "_shared.storage.location": "Location",
        "_shared.storage.store": "Store",
        "data._reader.csv": "Csv CsvOptions _CsvFile",
        "data._reader.files": "File Remote",
        "data._reader.huggingface": "_mapped_table",
        "data._reader.images": "ImageFiles ImageDecoder",
        "data._reader.iteration": "_Reading",
        "data._reader.json": "Json",
        "data._reader.parquet": "Parquet",
        "data._reader.source": "Source InMemory Projected Bundled Sliced Filtered",
        "data._reader.transform": "Mapped UserFunction map_batch map_rows filter_rows",
        "data.dataset": "_own_share",
        "tune.search._native": "Native",
        "tune.search._samplers": "_BackwardsCompatibleNumpyRng",
        "tune.schedulers._in_python": "Halving Median",
        "tune.search.optuna._study": "Study",
    }.items()
    for name in names.split()
}


def __getattr__(name: str) -> _Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'stretto.stored' has no attribute '{name}'")
    return getattr(_import_module(f"stretto.{_MODULES[name]}"), name)
