"""Parquet files. A piece is a row group."""

import concurrent.futures
import functools
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from stretto.data._reader.files import File, FileSource, blaming, require_unchanged, with_partition
from stretto.data._reader.schemas import conformed, unified
from stretto.data._reader.source import BLOCK_BYTES, Source, between, require_columns


@functools.lru_cache(maxsize=16)
def _footer(file: File) -> pq.FileMetaData:
    with blaming(file):
        if file.size == 0:
            raise ValueError("It has 0 bytes, as after a write that failed. Remove it.")
        return pq.read_metadata(file.path, filesystem=file.filesystem)


def _describe(file: File, columns: list[str] | None) -> tuple[pa.Schema, list[int]]:
    footer = _footer(file)
    table = with_partition(footer.schema.to_arrow_schema().empty_table(), file, columns)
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
        return Parquet(self._files, columns)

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
                    yield pa.Table.from_batches([batch])
