"""Rows a second in shuffled torch batches of 1,024, from SIZE rows of 32 float columns.

BENCH_SOURCE is "memory" or "parquet". The library "pyarrow" only decodes the files.
"""

import importlib
import os
import statistics
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch  # noqa: F401 (imported before the clock starts)

LIBRARY, SIZE = os.environ["BENCH_LIBRARY"], int(os.environ["BENCH_SIZE"])
OUTPUT = Path(os.environ["BENCH_OUTPUT"])
FILES = [str(OUTPUT.with_name(f"{part}.parquet")) for part in range(8)]

for part, path in enumerate(FILES):
    values = np.random.default_rng(part).random((32, SIZE // len(FILES)), np.float32)
    pq.write_table(pa.table({f"c{index}": column for index, column in enumerate(values)}), path)

if LIBRARY == "pyarrow":

    def epoch():
        return sum(len(batch) for path in FILES for batch in pq.ParquetFile(path).iter_batches())

else:
    importlib.import_module(LIBRARY).init(num_cpus=2)
    dataset = importlib.import_module(f"{LIBRARY}.data").read_parquet(FILES)
    if os.environ["BENCH_SOURCE"] == "memory":
        dataset = dataset.materialize()
    # Ray's cheapest shuffle. Ours then also shuffles the row groups, or in memory all the rows.
    batches = dataset.iter_torch_batches(batch_size=1024, local_shuffle_buffer_size=100_000)

    def epoch():
        return sum(len(batch["c0"]) for batch in batches)


rates = []
for _ in range(3 if LIBRARY == "ray" else 9):
    started = time.perf_counter()
    if (rows := epoch()) != SIZE:
        raise SystemExit(f"An epoch had {rows} rows.")
    rates.append(SIZE / (time.perf_counter() - started))
OUTPUT.write_text(repr(statistics.median(rates)))
