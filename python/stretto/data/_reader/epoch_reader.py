"""One pass over a source. A thread decodes it, and a native feed shuffles and batches it."""

import atexit
import contextlib
import dataclasses
import inspect
import itertools
import operator
import os
import sys
import threading
from collections.abc import Callable, Generator, Iterator
from typing import NamedTuple

import pyarrow as pa

from stretto import _core
from stretto.data._reader.categories import Categories
from stretto.data._reader.column_types import decoded_type
from stretto.data._reader.schemas import CommonSchema, conformed
from stretto.data._reader.source import Source, whole_pieces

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
    #: For the random draws of functions that run in other processes.
    function_seed: int = 0
    #: Otherwise categories come as their values.
    keeps_categories: bool = False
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
        pieces = _core.piece_order(source.piece_count(), plan.seed)
        for at, block in source.stream(whole_pieces(pieces), plan.function_seed):
            yield block, source.name_of(pieces[at])
    else:
        spans = plan.share.spans(source.counts(), plan.seed)
        missing = [stop - start for _, start, stop in spans]
        for at, block in source.stream(spans, plan.function_seed):
            missing[at] -= len(block)
            yield block, source.name_of(spans[at][0])
        for piece, _, _ in itertools.compress(spans, missing):
            raise ValueError(
                f"{source.name_of(piece)} gave fewer rows than when they were counted, so the "
                "workers would take unequal steps. Call materialize() after a random filter."
            )


def _in_common_types(
    source: Source, plan: PassPlan, categories: Categories
) -> Generator[tuple[pa.Schema, pa.Table], None, None]:
    """Gives blocks without categories, each with the types that hold all values so far.

    The types change only between batches, and never just before a last one, which may have to
    take an extra row. For that, rows are held back if a function might still widen the types.
    """
    common, grain = CommonSchema(), max(plan.global_batch, plan.batch_rows)
    may_widen = not source.repeatable and source.in_memory() is None
    schema = plain = held = None
    for block, owner in _blocks(source, plan):
        common.add_block(block, owner)
        if schema is None or not schema.equals(common.schema):
            schema = common.schema
            plain = pa.schema([(field.name, decoded_type(field.type)) for field in schema])
            if held:
                held = _prepared(held, plain, source.label, plan.check)
        if plan.keeps_categories:
            categories.note(block, schema)
        rows = _prepared(block, plain, owner, plan.check)
        held = pa.concat_tables([held, rows]) if held else rows
        if (ready := (len(held) // grain - 1) * grain if may_widen else len(held)) > 0:
            yield schema, held.slice(0, ready)
            held = held.slice(ready)
    if held:
        yield schema, held


def _prepared(
    block: pa.Table, plain: pa.Schema, owner: str, check: Callable[[pa.Table, str], None] | None
) -> pa.Table:
    rows = conformed(block, plain, owner)
    if check:
        check(rows, owner)
    return rows


def _feed_options(source: Source, plan: PassPlan, batches_before: int) -> _core.FeedOptions:
    options = _core.FeedOptions()
    options.batch_rows, options.drop_last = plan.batch_rows, plan.drop_last
    options.prefetch_batches = plan.prefetch_batches
    options.slab_bytes = options.window_bytes = min(plan.budget // 32, 16 << 20)
    if not source.repeatable:
        # A function may be slow, so batches that are ready wait for few others.
        options.window_bytes = min(options.window_bytes, 2 << 20)
    if plan.seed is not None and not plan.only_pieces:
        options.seed = _core.derive_seed(plan.seed, batches_before) if batches_before else plan.seed
        options.window_rows = plan.window_rows or 0
        options.window_bytes = plan.budget // 8 if plan.window_rows is None else options.slab_bytes
    if plan.global_batch:
        options.global_batch, options.dealt = plan.global_batch, plan.share or ALL_ROWS
    elif plan.share is not None:
        batches = plan.share.batches(sum(source.counts()), plan.batch_rows, plan.drop_last)
        options.batches = batches - batches_before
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


def _through_feed(
    schema: pa.Schema, tables: Iterator[pa.Table], options: _core.FeedOptions, plan: PassPlan
) -> Generator[tuple[list[pa.Array], list[int]], None, None]:
    """Gives each slab's columns, and the ends of its batches."""
    plain = pa.schema([(field.name, decoded_type(field.type)) for field in schema])
    feed = _core.Feed(plain.__arrow_c_schema__(), options, plan.allocate)
    decoder = _Decoder(feed, (batch for table in tables for batch in table.to_batches()))
    try:
        while not feed.exhausted():
            if decoder.error:
                raise decoder.error
            if slab := feed.next(_WAIT_SECONDS):
                pairs = zip(plain.types, slab[0], strict=True)
                yield [pa.array(_Exported(*pair)) for pair in pairs], slab[1]
    finally:
        decoder.close()


def slabs(source: Source, plan: PassPlan) -> Generator[Slab, None, None]:
    if plan.seed is not None and (mixed := source.reshuffled(plan.seed, may_recount=False)):
        source, plan = mixed, dataclasses.replace(plan, seed=None)
    categories, batches = Categories(), 0
    blocks = _in_common_types(source, plan, categories)
    try:
        # A feed has one schema, so a new one takes over where the types widen.
        for schema, group in itertools.groupby(blocks, operator.itemgetter(0)):
            tables, options = (table for _, table in group), _feed_options(source, plan, batches)
            with contextlib.closing(_through_feed(schema, tables, options, plan)) as gathered:
                for plain, ends in gathered:
                    batches += len(ends)
                    columns = plain
                    if plan.keeps_categories:
                        columns = list(map(categories.encoded, plain, schema))
                    table = pa.record_batch(columns, names=schema.names)
                    yield Slab(table, columns, list(itertools.pairwise([0, *ends])))
    finally:
        # This ends the functions' processes. The decoder itself may be collecting this garbage.
        if inspect.getgeneratorstate(blocks) != inspect.GEN_RUNNING:
            blocks.close()
