"""Image files, which Pillow decodes. Each is a row, and a piece is a few of them."""

import concurrent.futures
import copy
import hashlib
import io
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from PIL import Image, UnidentifiedImageError

from stretto import _core
from stretto.data._reader.files import File, Remote, label_of
from stretto.data._reader.source import Source, Stored
from stretto.data._reader.to_arrow import to_table
from stretto.data._reader.transform import Mapped

ENDINGS = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".gif", ".webp")
#: Cameras name their files like _DSC0001.JPG, so an underscore hides nothing here.
HIDDEN = (".", "~$")
# Pillow would also run other programs on some formats, whatever a file is named.
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP")
_PIECE_BYTES = 1 << 20
_MOST_FILES_IN_A_PIECE = 256

# Otherwise each forked process would import the common formats, in each epoch.
Image.preinit()


def _fetched(path: str, remote: Remote | None) -> bytes | None:
    if remote is None:
        return None
    with remote.filesystem.open_input_stream(path, compression=None) as stream:
        return bytes(stream.read())


class ImageFiles(Stored):
    """The files' paths and partitions, and the contents of those on a store.

    Those are fetched here, because a store's client does not survive a fork.
    """

    def __init__(self, files: list[File], piece_rows: int) -> None:
        self.label = label_of(files)
        self.identity = hashlib.sha256(repr(files).encode()).hexdigest()
        self._piece_rows = piece_rows
        self._remotes = [file.remote for file in files] if any(it.remote for it in files) else None
        self._order: Any = None
        columns = {"path": pa.array([file.path for file in files], pa.large_string())}
        for key in dict(files[0].partition).keys() - {"path", "image"}:
            columns[key] = pa.array([dict(file.partition)[key] for file in files], pa.string())
        self._table = pa.table(dict(sorted(columns.items())))

    def counts(self) -> Sequence[int]:
        whole, rest = divmod(len(self._table), self._piece_rows)
        return [self._piece_rows] * whole + [rest] * (rest > 0)

    def schema(self) -> pa.Schema:
        return self._table.schema

    def reshuffled(self, seed: int, *, may_recount: bool) -> Source:
        mixed = copy.copy(self)
        mixed._order = np.array(_core.piece_order(len(self._table), seed))
        mixed.identity = f"{self.identity} {seed}"
        return mixed

    def read(self, piece: int, start: int = 0, stop: int | None = None) -> Iterator[pa.Table]:
        first = piece * self._piece_rows
        rows = np.arange(first, min(first + self._piece_rows, len(self._table)))[start:stop]
        rows = rows if self._order is None else self._order[rows]
        table = self._table.take(rows)
        if self._remotes:
            with concurrent.futures.ThreadPoolExecutor(16) as pool:
                remotes = [self._remotes[row] for row in rows]
                contents = list(pool.map(_fetched, table["path"].to_pylist(), remotes))
            table = table.append_column("image", pa.array(contents, pa.large_binary()))
        yield table


class ImageDecoder:
    """Turns a block of `ImageFiles` into pixels."""

    def __init__(
        self, first: File, size: tuple[int, int] | None, mode: str | None, include_paths: bool
    ) -> None:
        self._size, self._mode, self._include_paths = size, mode, include_paths
        pixels = self._pixels(first.path, _fetched(first.path, first.remote))
        self._first_path, self._first_kind = first.path, (pixels.ndim, pixels.dtype == bool)
        self.usual_bytes = int(pixels.nbytes)

    def _pixels(self, path: str, contents: bytes | None) -> Any:
        try:
            if contents is None:
                # One read costs less than Pillow's many.
                with open(path, "rb", buffering=0) as file:
                    contents = file.read()
            image: Image.Image = Image.open(io.BytesIO(contents), formats=_FORMATS)
            if self._mode not in (None, image.mode):
                image = image.convert(self._mode)
            if self._size and image.size != self._size[::-1]:
                image = image.resize(self._size[::-1], Image.Resampling.BILINEAR)
            # NumPy would hide an error of decoding.
            image.load()
            return np.asarray(image)
        except UnidentifiedImageError:
            raise ValueError(f"{path} is none of {', '.join(_FORMATS)}.") from None
        except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
            raise ValueError(f"{path} cannot be read. {error}") from None

    def __call__(self, files: pa.Table) -> list[pa.Table]:
        others = dict(zip(files.column_names, files.columns, strict=True))
        paths = (others["path"] if self._include_paths else others.pop("path")).to_pylist()
        contents = others.pop("image").to_pylist() if "image" in others else [None] * len(paths)
        images = list(map(self._pixels, paths, contents))
        for path, pixels in zip(paths, images, strict=True):
            if (pixels.ndim, pixels.dtype == bool) != self._first_kind:
                raise ValueError(
                    f"{path} and {self._first_path} have different kinds of pixels, such as grey "
                    'and colour. Pass mode="RGB", or another of Pillow\'s modes.'
                )
        return [to_table({"image": images, **others}, "read_images")]


def images(files: list[File], decoder: ImageDecoder, concurrency: tuple[int, int]) -> Source:
    rows = max(min(_PIECE_BYTES // decoder.usual_bytes, _MOST_FILES_IN_A_PIECE), 1)
    return Mapped(
        ImageFiles(files, rows),
        "read_images",
        decoder,
        None,
        keeps_count=True,
        concurrency=concurrency,
        by_row=True,
    )
