"""Hugging Face's datasets, which are Arrow tables, most often mapped from their cache."""

import functools
from typing import Any

import pyarrow as pa

from stretto.data._reader.source import InMemory, Source
from stretto.data._reader.to_arrow import to_table


def _mapped_table(dataset: Any) -> pa.Table:
    return to_table(dataset.with_format("arrow")[:], "from_huggingface")


def huggingface(dataset: Any) -> Source:
    import datasets

    if isinstance(dataset, datasets.DatasetDict | datasets.IterableDatasetDict):
        raise TypeError(f"from_huggingface takes one split. Choose among {list(dataset)}.")
    if not isinstance(dataset, datasets.Dataset):
        raise TypeError(
            f"from_huggingface takes a datasets.Dataset, not {type(dataset).__name__}. Load it "
            "without streaming=True, or read its files with read_parquet."
        )
    shown = dataset.format
    if shown["type"] == "custom":
        raise ValueError(
            "from_huggingface would not run the dataset's transform. Pass "
            "dataset.with_format(None), and give the function to map_batches."
        )
    if not shown["output_all_columns"] and shown["columns"] != dataset.column_names:
        dataset = dataset.select_columns(shown["columns"])
    if dataset._indices is not None:
        # After a shuffle, a filter or a split, each row would be a chunk of its own.
        dataset = dataset.flatten_indices()
    # It is pickled as the paths of its files, so trials map those too.
    return InMemory(functools.partial(_mapped_table, dataset), "a Hugging Face dataset")
