"""The ways to make a dataset."""

import builtins
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from stretto._shared import arguments as _arguments
from stretto.data._reader import conditions
from stretto.data._reader.concurrency import ALL_CPUS, Concurrency, asked_for
from stretto.data._reader.files import find_files
from stretto.data._reader.iteration import _Reading
from stretto.data._reader.source import Source
from stretto.data._reader.to_arrow import rows_to_columns, to_table
from stretto.data._reader.transform import refuse_unknown
from stretto.data.dataset import Dataset, _from_tables


def _from_files(source: Source, shuffle: str | None) -> Dataset:
    if shuffle not in (None, "files"):
        raise ValueError(f'shuffle must be "files" or None, not {shuffle!r}. See random_shuffle().')
    dataset = Dataset(source, _Reading())
    return dataset.randomize_block_order() if shuffle else dataset


def _endings(given: Sequence[str] | None, usual: tuple[str, ...]) -> tuple[str, ...]:
    return tuple("." + ending.lower().lstrip(".") for ending in given) if given else usual


def _columns(columns: Sequence[str] | None) -> list[str] | None:
    _arguments.instance("columns", columns, (list, tuple), "a list of names")
    return list(columns) if columns else None


def read_parquet(
    paths: Any,
    columns: Sequence[str] | None = None,
    *,
    filter: Any = None,
    filesystem: Any = None,
    shuffle: str | None = None,
    file_extensions: Sequence[str] | None = None,
    **ignored: Any,
) -> Dataset:
    """Returns a dataset of Parquet files. Their rows are read only as they are needed.

    Args:
        paths: A file, a folder, a glob pattern, a URI such as `s3://bucket/events`, or a list of
            those.
        columns: The names of the columns to read. By default all are read.
        filter: A condition on the rows, such as `"x > 1"`, as `Dataset.filter` takes in `expr`. It
            may name columns that are not in `columns`.
        filesystem: A `pyarrow.fs.FileSystem` that the paths lie on.
        shuffle: `"files"` gives each epoch a new order of the files' parts. To shuffle the rows
            too, use `Dataset.random_shuffle`.
        file_extensions: The endings of the files to take from a folder, in place of the format's
            usual ones.
        **ignored: Ray's arguments about where the work runs, such as `num_cpus`. They have no
            effect.

    Examples:
        ```python
        import pyarrow as pa
        import pyarrow.parquet as pq

        from stretto import data

        pq.write_table(pa.table({"x": range(1000), "y": [0, 1] * 500}), "rows.parquet")

        dataset = data.read_parquet("rows.parquet", filter="x >= 500").random_shuffle()
        for batch in dataset.iter_batches(batch_size=250):
            print(batch["x"].shape, batch["y"].mean())
        ```
    """
    from stretto.data._reader.parquet import Parquet, filtered_parquet

    refuse_unknown(read_parquet, ignored)
    files = find_files(paths, _endings(file_extensions, (".parquet", ".parq", ".pq")), filesystem)
    if filter is None:
        return _from_files(Parquet(files, _columns(columns)), shuffle)
    condition = conditions.parsed("filter", filter)
    return _from_files(filtered_parquet(files, _columns(columns), condition), shuffle)


def read_csv(
    paths: Any,
    *,
    filesystem: Any = None,
    columns: Sequence[str] | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    thousands: str | None = None,
    encoding: str | None = None,
    skip_rows: int | None = None,
    column_names: Sequence[str] | None = None,
    column_types: Mapping[str, Any] | None = None,
    null_values: Sequence[str] | None = None,
    shuffle: str | None = None,
    file_extensions: Sequence[str] | None = None,
    read_options: Any = None,
    parse_options: Any = None,
    convert_options: Any = None,
    **ignored: Any,
) -> Dataset:
    """Returns a dataset of CSV files.

    The files are read through once now, to count their rows and find their types, and again in each
    epoch.

    Args:
        paths: A file, a folder, a glob pattern, a URI such as `s3://bucket/events`, or a list of
            those.
        filesystem: A `pyarrow.fs.FileSystem` that the paths lie on.
        columns: The names of the columns to read. By default all are read.
        delimiter: The character between fields. By default it is found from the file.
        decimal: The decimal mark. By default it is a point.
        thousands: A mark to take out of the columns that `column_types` makes numbers.
        encoding: The files' encoding, such as `"cp1250"`. By default it is UTF-8.
        skip_rows: The number of lines above the header. By default it is found from the file.
        column_names: The names of the columns, for files that have no header.
        column_types: The pyarrow types of some columns, by name. The others' are found from the
            values.
        null_values: The texts that stand for a missing value.
        shuffle: `"files"` gives each epoch a new order of the files' parts. To shuffle the rows
            too, use `Dataset.random_shuffle`.
        file_extensions: The endings of the files to take from a folder, in place of the format's
            usual ones.
        read_options: A `pyarrow.csv.ReadOptions`, as another way to say the things above.
        parse_options: A `pyarrow.csv.ParseOptions`, likewise.
        convert_options: A `pyarrow.csv.ConvertOptions`, likewise.
        **ignored: Ray's arguments about where the work runs, such as `num_cpus`. They have no
            effect.
    """
    from stretto.data._reader import csv

    refuse_unknown(read_csv, ignored)
    for name, mark in (("delimiter", delimiter), ("decimal", decimal)):
        if mark is not None and not (isinstance(mark, str) and len(mark.encode()) == 1):
            raise ValueError(f"{name} must be one character, not {mark!r}.")
    options = csv.CsvOptions(
        _columns(columns),
        delimiter,
        decimal,
        encoding,
        None if skip_rows is None else _arguments.whole("skip_rows", skip_rows),
        column_names,
        column_types,
        null_values,
        thousands,
    ).updated_from(read_options, parse_options, convert_options)
    if thousands == (options.decimal or "."):
        raise ValueError(f"thousands and decimal are both {thousands!r}. Pass another decimal=.")
    return _from_files(
        csv.Csv(find_files(paths, _endings(file_extensions, csv.ENDINGS), filesystem), options),
        shuffle,
    )


def read_json(
    paths: Any,
    *,
    filesystem: Any = None,
    shuffle: str | None = None,
    file_extensions: Sequence[str] | None = None,
    parse_options: Any = None,
    **ignored: Any,
) -> Dataset:
    """Returns a dataset of JSON files, in which each object is a row.

    A file holds objects one after another, or in one array. The files are read through once now, to
    find their types.

    Args:
        paths: A file, a folder, a glob pattern, a URI such as `s3://bucket/events`, or a list of
            those.
        filesystem: A `pyarrow.fs.FileSystem` that the paths lie on.
        shuffle: `"files"` gives each epoch a new order of the files' parts. To shuffle the rows
            too, use `Dataset.random_shuffle`.
        file_extensions: The endings of the files to take from a folder, in place of the format's
            usual ones.
        parse_options: A `pyarrow.json.ParseOptions`, whose `explicit_schema` gives some columns'
            types.
        **ignored: Ray's arguments about where the work runs, such as `num_cpus`. They have no
            effect.
    """
    import pyarrow.json

    from stretto.data._reader import json

    # These two choose how Ray reads, and not what.
    refuse_unknown(read_json, ignored, ["lines", "read_options"])
    wanted = "a pyarrow.json.ParseOptions"
    _arguments.instance("parse_options", parse_options, pyarrow.json.ParseOptions, wanted)
    parsing = parse_options or pyarrow.json.ParseOptions()
    files = find_files(paths, _endings(file_extensions, json.ENDINGS), filesystem)
    source = json.Json(files, parsing.explicit_schema, parsing.unexpected_field_behavior)
    return _from_files(source, shuffle)


def read_images(
    paths: Any,
    *,
    size: tuple[int, int] | None = None,
    mode: str | None = None,
    include_paths: bool = False,
    concurrency: Concurrency = None,
    compute: Any = None,
    filesystem: Any = None,
    shuffle: str | None = None,
    file_extensions: Sequence[str] | None = None,
    **ignored: Any,
) -> Dataset:
    """Returns a dataset with a row for each image file, and its pixels in the column "image".

    The files are decoded again in each epoch.

    Args:
        paths: A file, a folder, a glob pattern, a URI such as `s3://bucket/events`, or a list of
            those.
        size: The `(height, width)` to resize each image to.
        mode: The Pillow mode to convert each image to, such as `"RGB"`.
        include_paths: Whether each row has its file's path, in the column "path".
        concurrency: The number of processes that decode, or `(least, most)`. By default there is
            one for each CPU that the reading process has.
        compute: An `ActorPoolStrategy` or a `TaskPoolStrategy`, in place of `concurrency`.
        filesystem: A `pyarrow.fs.FileSystem` that the paths lie on.
        shuffle: `"files"` gives each epoch a new order of the files' parts. To shuffle the rows
            too, use `Dataset.random_shuffle`.
        file_extensions: The endings of the files to take from a folder, in place of the format's
            usual ones.
        **ignored: Ray's arguments about where the work runs, such as `num_cpus`. They have no
            effect.
    """
    try:
        from PIL import Image
    except ImportError:
        raise ImportError("read_images needs Pillow. Run: pip install pillow") from None
    from stretto.data._reader import images

    refuse_unknown(read_images, ignored)
    if size is not None:
        if not isinstance(size, tuple | list) or len(size) != 2:
            raise ValueError(f"size must be (height, width), not {size!r}.")
        size = (_arguments.at_least(1, "size", size[0]), _arguments.at_least(1, "size", size[1]))
    if mode is not None and mode not in Image.MODES:
        raise ValueError(f"mode must be one of {', '.join(Image.MODES)}, not {mode!r}.")
    bounds = asked_for(concurrency, compute, default=ALL_CPUS)
    files = find_files(paths, _endings(file_extensions, images.ENDINGS), filesystem, images.HIDDEN)
    decoder = images.ImageDecoder(files[0], size, mode, include_paths)
    return _from_files(images.images(files, decoder, bounds), shuffle)


def from_huggingface(dataset: Any, **ignored: Any) -> Dataset:
    """Returns a dataset that maps the cache files of a Hugging Face dataset, without a copy.

    Args:
        dataset: One split, as a `datasets.Dataset`.
        **ignored: Ray's arguments about where the work runs, such as `num_cpus`. They have no
            effect.
    """
    from stretto.data._reader.huggingface import huggingface

    refuse_unknown(from_huggingface, ignored)
    return Dataset(huggingface(dataset), _Reading())


def from_pandas(dfs: Any, **ignored: Any) -> Dataset:
    """Returns a dataset of rows in memory, from pandas. The index is left out.

    Args:
        dfs: A DataFrame, or a list of them.
        **ignored: Ray's arguments about where the work runs, such as `num_cpus`. They have no
            effect.
    """
    refuse_unknown(from_pandas, ignored)
    return _from_tables(
        [to_table(frame, "from_pandas", fixed=True) for frame in _arguments.listed(dfs)],
        "a DataFrame",
    )


def from_arrow(tables: Any, **ignored: Any) -> Dataset:
    """Returns a dataset of rows in memory, from Arrow.

    Args:
        tables: A `pyarrow.Table`, or a list of them.
        **ignored: Ray's arguments about where the work runs, such as `num_cpus`. They have no
            effect.
    """
    refuse_unknown(from_arrow, ignored)
    return _from_tables(
        [to_table(table, "from_arrow") for table in _arguments.listed(tables)], "an Arrow table"
    )


def from_numpy(ndarrays: Any) -> Dataset:
    """Returns a dataset of rows in memory, from NumPy. The first axis counts the rows.

    Args:
        ndarrays: An array or a list of arrays, which becomes the column "data", or a dict of arrays
            by column.
    """
    batches = [
        it if isinstance(it, Mapping) else {"data": it} for it in _arguments.listed(ndarrays)
    ]
    return _from_tables(
        [to_table(batch, "from_numpy", fixed=True) for batch in batches], "a NumPy array"
    )


def from_items(items: Sequence[Any], **ignored: Any) -> Dataset:
    """Returns a dataset of rows in memory, from Python objects.

    Args:
        items: The rows, as dicts. Anything else becomes the column "item".
        **ignored: Ray's arguments about where the work runs, such as `num_cpus`. They have no
            effect.
    """
    refuse_unknown(from_items, ignored)
    rows = [item if isinstance(item, Mapping) else {"item": item} for item in items]
    return _from_tables(
        [to_table(rows_to_columns(rows, "from_items"), "from_items", fixed=True)], "a list of items"
    )


def from_torch(dataset: Any, **ignored: Any) -> Dataset:
    """Reads a torch dataset into memory now, and returns it as a dataset.

    Args:
        dataset: A `torch.utils.data.Dataset`. Its tuples become the columns "item_0", "item_1" and
            so on.
        **ignored: Ray's arguments about where the work runs, such as `num_cpus`. They have no
            effect.
    """
    refuse_unknown(from_torch, ignored, ["local_read"])
    indexed = hasattr(dataset, "__len__") and not hasattr(dataset, "__iter__")
    items = (dataset[index] for index in builtins.range(len(dataset))) if indexed else dataset
    return from_items(
        [
            {f"item_{at}": part for at, part in enumerate(it)} if isinstance(it, tuple) else it
            for it in items
        ]
    )


def range(n: int, **ignored: Any) -> Dataset:
    """Returns a dataset whose column "id" counts from 0.

    Args:
        n: The number of rows.
        **ignored: Ray's arguments about where the work runs, such as `num_cpus`. They have no
            effect.
    """
    refuse_unknown(range, ignored)
    return _from_tables(
        [pa.table({"id": np.arange(_arguments.whole("n", n), dtype=np.int64)})], f"range({n})"
    )
