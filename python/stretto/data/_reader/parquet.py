"""Parquet files. A piece is a row group."""

import concurrent.futures
import copy
import functools
import operator
import re
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from stretto.data._reader import conditions
from stretto.data._reader.column_types import with_rays_tensors_shaped
from stretto.data._reader.files import (
    File,
    FileSource,
    blaming,
    filesystem_of,
    require_unchanged,
    with_partition,
)
from stretto.data._reader.schemas import conformed, unified
from stretto.data._reader.source import BLOCK_BYTES, Filtered, Source, between, require_columns

# What can be true of NaN, which a row group's least and greatest values leave out.
_TRUE_OF_NAN = re.compile(r"invert|!=|not_equal|nan|is_finite|xor|and_not|if_else|false|true")


@functools.lru_cache(maxsize=16)
def _footer(file: File) -> pq.FileMetaData:
    with blaming(file):
        if file.size == 0:
            raise ValueError("It has 0 bytes, as after a write that failed. Remove it.")
        return pq.read_metadata(file.path, filesystem=file.filesystem)


def _without_rows(file: File, columns: list[str] | None) -> pa.Table:
    stored = _footer(file).schema.to_arrow_schema()
    return with_partition(
        with_rays_tensors_shaped(pa.Table.from_batches([], stored)), file, columns
    )


def _groups_that_may_match(file: File, condition: pc.Expression, columns: list[str]) -> set[int]:
    """pyarrow decides by the file's folders, and by the statistics in its footer."""
    from pyarrow.dataset import ParquetFileFormat

    stored = _footer(file).schema.to_arrow_schema()
    folders = [(key, value) for key, value in file.partition if key not in stored.names]
    known = [pc.field(k).is_null() if v is None else pc.field(k) == v for k, v in folders]
    schema = pa.schema([*stored, *((key, pa.string()) for key, _ in folders)])
    has_floats = any(re.search("float|double", str(schema.field(it).type)) for it in columns)
    every = set(range(_footer(file).num_row_groups))
    if has_floats and _TRUE_OF_NAN.search(str(condition)):
        return every
    fragment = ParquetFileFormat().make_fragment(
        file.path,
        filesystem_of(file),
        functools.reduce(operator.and_, known) if known else None,
    )
    try:
        return {group.id for group in fragment.subset(condition, schema).row_groups}
    except pa.ArrowNotImplementedError:
        # The condition fits the dataset's types, which may be wider than this file's.
        return every


def _describe(file: File, columns: list[str] | None) -> tuple[pa.Schema, list[int]]:
    footer, table = _footer(file), _without_rows(file, columns)
    if columns is not None and footer.num_rows:
        require_columns(columns, table.schema, file.path)
    # pandas stores an index that it has filtered or shuffled.
    names = columns or [
        name for name in table.column_names if not name.startswith("__index_level_")
    ]
    schema = table.select([name for name in names if name in table.column_names]).schema
    return schema, [footer.row_group(group).num_rows for group in range(footer.num_row_groups)]


class Parquet(FileSource):
    def __init__(self, files: list[File], columns: list[str] | None) -> None:
        super().__init__(files)
        with concurrent.futures.ThreadPoolExecutor(8) as pool:
            described = list(pool.map(functools.partial(_describe, columns=columns), files))
        schemas = []
        for file, (schema, groups) in zip(files, described, strict=True):
            self._pieces += [(file, group, rows) for group, rows in enumerate(groups) if rows]
            # An empty file's writer had no values to go by.
            if any(groups):
                schemas.append((file.path, schema))
        self._schema = unified(schemas or [(files[0].path, described[0][0])])
        self.identity = repr((files, columns))

    def select(self, columns: list[str]) -> Source:
        require_columns(columns, self._schema, self.label)
        narrow = copy.copy(self)
        narrow._schema = pa.schema([self._schema.field(name) for name in dict.fromkeys(columns)])
        narrow.identity = f"{self.identity} {columns}"
        return narrow

    def where(self, condition: pc.Expression) -> Source:
        columns = conditions.columns_in(condition, self._schema, self.label)
        files = list(dict.fromkeys(file for file, _, _ in self._pieces))

        def groups_of(file: File) -> set[int]:
            with blaming(file):
                return _groups_that_may_match(file, condition, columns)

        with concurrent.futures.ThreadPoolExecutor(8) as pool:
            groups = dict(zip(files, pool.map(groups_of, files), strict=True))
        pruned = copy.copy(self)
        pruned._pieces = [piece for piece in self._pieces if piece[1] in groups[piece[0]]]
        return Filtered(pruned, condition)

    def read(self, piece: int, start: int = 0, stop: int | None = None) -> Iterator[pa.Table]:
        file, group, _ = self._pieces[piece]
        for block in between(self._decode(file, group), start, stop):
            yield conformed(
                with_partition(block, file, self._schema.names), self._schema, file.path
            )

    def _decode(self, file: File, group: int) -> Iterator[pa.Table]:
        footer = _footer(file)
        sizes = footer.row_group(group)
        # Compression can hide a row's size, so each column counts as 4 bytes at least.
        row_bytes = max(sizes.total_byte_size // sizes.num_rows, 4 * len(self._schema), 1)
        with blaming(file):
            require_unchanged(file)
            # Without a buffer, all of a row group would be read before any of it is decoded.
            # From a store, each read is a request, so there they are large.
            buffer = 1 << (22 if file.remote else 16)
            with pq.ParquetFile(
                file.path,
                metadata=footer,
                buffer_size=buffer,
                pre_buffer=False,
                filesystem=file.filesystem,
            ) as opened:
                rows = max(BLOCK_BYTES // row_bytes, 1)
                for batch in opened.iter_batches(rows, [group], self._schema.names):
                    yield with_rays_tensors_shaped(pa.Table.from_batches([batch]))


def filtered_parquet(
    files: list[File], columns: list[str] | None, condition: pc.Expression
) -> Source:
    """The condition may name columns that are not among those to be read."""
    if columns is None:
        return Parquet(files, None).where(condition)
    sample = next((file for file in files if _footer(file).num_rows), files[0])
    tested = conditions.columns_in(condition, _without_rows(sample, None).schema, sample.path)
    return Parquet(files, list(dict.fromkeys(columns + tested))).where(condition).select(columns)
