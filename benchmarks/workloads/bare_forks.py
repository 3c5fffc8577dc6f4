"""Forks a second of a Python that has what a warm one has, where each fork only exits."""

import gc
import os
import time

from library import SIZE, SLOTS, emit

import stretto._worker.warm  # noqa: F401

gc.freeze()
started = time.perf_counter()
for count in range(SIZE):
    if count >= SLOTS:
        os.wait()
    if os.fork() == 0:
        os._exit(0)
for _ in range(SLOTS):
    os.wait()
emit(SIZE / (time.perf_counter() - started))
