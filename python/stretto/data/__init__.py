"""Datasets that are streamed from files, divided among workers and read in batches.

Start with `read_parquet`, or another function that returns a `Dataset`.
"""

from stretto.data import _reader  # noqa: F401
from stretto.data.context import (
    ActorPoolStrategy,
    DataContext,
    DatasetContext,
    ExecutionOptions,
    ExecutionResources,
    TaskPoolStrategy,
)
from stretto.data.dataset import DataIterator, Dataset
from stretto.data.read_api import (
    from_arrow,
    from_huggingface,
    from_items,
    from_numpy,
    from_pandas,
    from_torch,
    range,
    read_csv,
    read_images,
    read_json,
    read_parquet,
)

__all__ = [
    "ActorPoolStrategy",
    "DataContext",
    "DataIterator",
    "Dataset",
    "DatasetContext",
    "ExecutionOptions",
    "ExecutionResources",
    "TaskPoolStrategy",
    "from_arrow",
    "from_huggingface",
    "from_items",
    "from_numpy",
    "from_pandas",
    "from_torch",
    "range",
    "read_csv",
    "read_images",
    "read_json",
    "read_parquet",
]
