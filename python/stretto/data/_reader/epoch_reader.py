"""One pass over a source. A thread decodes it, and a native feed shuffles and batches it."""

import atexit
import dataclasses
import itertools
import os
import sys
import threading
from collections.abc import Callable, Generator, Iterator
from typing import Any, NamedTuple

import pyarrow as pa

from stretto import _core
from stretto.data._reader.schemas import conformed
from stretto.data._reader.source import Source

DEFAULT_BUDGET = 512 << 20
ALL_ROWS = _core.Share(0, 1, False)
# Between looks at Ctrl-C.
_WAIT_SECONDS = 0.1


@dataclasses.dataclass(frozen=True)
class PassPlan:
    batch_rows: int
    #: With this, every rank decodes all rows, so that their order is the same for any number.
    global_batch: int = 0
    drop_last: bool = False
    share: _core.Share | None = None
    #: With a seed the pieces are shuffled, and the rows too unless only the pieces are to be.
    seed: int | None = None
    only_pieces: bool = False
    #: Rows shuffled together. Without it, as many as the budget allows.
    window_rows: int | None = None
    budget: int = DEFAULT_BUDGET
    prefetch_batches: int = 1
    check: Callable[[pa.Table, str], None] | None = None
    allocate: Callable[[int], tuple[int, object]] | None = None


class Slab(NamedTuple):
    """Several batches. Nobody else has their memory."""

    table: pa.RecordBatch
    columns: list[pa.Array]
    spans: list[tuple[int, int]]


class _Exported(NamedTuple):
    kind: pa.DataType
    capsule: object

    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]:
        return self.kind.__arrow_c_schema__(), self.capsule


def _blocks(source: Source, plan: PassPlan) -> Iterator[tuple[pa.Table, str]]:
    if (table := source.in_memory()) is not None:
        yield from [(table, source.label)] if len(table) else []
    elif plan.share is None or plan.global_batch:
        for piece in _core.piece_order(source.piece_count(), plan.seed):
            yield from ((block, source.name_of(piece)) for block in source.read(piece))
    else:
        for piece, start, stop in plan.share.spans(source.counts(), plan.seed):
            missing = stop - start
            for block in source.read(piece, start, stop):
                missing -= len(block)
                yield block, source.name_of(piece)
            if missing:
                raise ValueError(
                    f"{source.name_of(piece)} gave fewer rows than when they were counted, so the "
                    "workers would take unequal steps. Call materialize() after a random filter."
                )


def _feed_options(source: Source, plan: PassPlan) -> _core.FeedOptions:
    options = _core.FeedOptions()
    options.batch_rows, options.drop_last = plan.batch_rows, plan.drop_last
    options.prefetch_batches = plan.prefetch_batches
    options.slab_bytes = options.window_bytes = min(plan.budget // 32, 16 << 20)
    if plan.seed is not None and not plan.only_pieces:
        options.seed = plan.seed
        options.window_rows = plan.window_rows or 0
        if plan.window_rows is None:
            options.window_bytes = plan.budget // 8
    if plan.global_batch:
        options.global_batch, options.dealt = plan.global_batch, plan.share or ALL_ROWS
    elif plan.share is not None:
        options.batches = plan.share.batches(sum(source.counts()), plan.batch_rows, plan.drop_last)
    if source.in_memory() is not None:
        options.dealt = plan.share or ALL_ROWS
        # Each slab is a sweep over all the data, so fewer are faster.
        options.slab_bytes = min(plan.budget // 16, 32 << 20)
        options.window_bytes = sys.maxsize
    elif options.seed is not None and plan.share is not None and not plan.global_batch:
        options.seed = _core.derive_seed(options.seed, plan.share.rank)
    return options


class _Decoder(threading.Thread):
    running: "set[_Decoder]" = set()  # noqa: RUF012

    def __init__(self, feed: _core.Feed, batches: Iterator[pa.RecordBatch]) -> None:
        super().__init__(daemon=True, name="stretto-decoder")
        self._feed, self._batches = feed, batches
        self._process = os.getpid()
        # The current GPU belongs to a thread, and the user's functions run on this one.
        cuda = sys.modules.get("torch.cuda")
        self._gpu = cuda.current_device() if cuda and cuda.is_initialized() else None
        self.error: BaseException | None = None
        self.running.add(self)
        self.start()

    def run(self) -> None:
        try:
            if self._gpu is not None:
                sys.modules["torch.cuda"].set_device(self._gpu)
            for batch in self._batches:
                if not self._feed.push(batch.__arrow_c_array__()[1], batch.nbytes):
                    return
            self._feed.finish()
        except BaseException as error:
            self.error = error

    def close(self) -> None:
        # A forked child has neither thread.
        if self._process == os.getpid():
            self._feed.close()
            self.running.discard(self)
            if threading.current_thread() is not self:
                self.join()


@atexit.register
def _close_all() -> None:
    """A thread that comes back from native code while the interpreter ends would abort it."""
    for decoder in list(_Decoder.running):
        decoder.close()


def slabs(source: Source, plan: PassPlan) -> Generator[Slab, None, None]:
    blocks = _blocks(source, plan)
    if (first := next(blocks, None)) is None:
        return
    schema = first[0].schema

    def batches(tables: Iterator[tuple[pa.Table, str]]) -> Iterator[pa.RecordBatch]:
        for table, owner in tables:
            if plan.check:
                plan.check(table, owner)
            yield from conformed(table, schema, owner).to_batches()

    feed = _core.Feed(schema.__arrow_c_schema__(), _feed_options(source, plan), plan.allocate)
    decoder = _Decoder(feed, batches(itertools.chain([first], blocks)))
    del first
    try:
        while not feed.exhausted():
            if decoder.error:
                raise decoder.error
            if slab := feed.next(_WAIT_SECONDS):
                columns: list[Any] = [
                    pa.array(_Exported(*pair)) for pair in zip(schema.types, slab[0], strict=True)
                ]
                spans = list(itertools.pairwise([0, *slab[1]]))
                yield Slab(pa.record_batch(columns, schema=schema), columns, spans)
    finally:
        decoder.close()
