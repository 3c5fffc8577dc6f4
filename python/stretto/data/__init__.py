"""Datasets for training, under Ray Data's names."""

from stretto.data import _reader  # noqa: F401
from stretto.data.dataset import DataIterator, Dataset
from stretto.data.read_api import (
    from_arrow,
    from_items,
    from_numpy,
    from_pandas,
    from_torch,
    range,
    read_csv,
    read_parquet,
)

__all__ = [
    "DataIterator",
    "Dataset",
    "from_arrow",
    "from_items",
    "from_numpy",
    "from_pandas",
    "from_torch",
    "range",
    "read_csv",
    "read_parquet",
]
