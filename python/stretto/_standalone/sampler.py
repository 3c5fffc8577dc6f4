"""Samples where a trial is, until its first report; src/worker/set_up_meter.cpp reads the samples.

Each is a line of five fields between tabs: the monotonic time, the seconds since the last sample,
1 if the trial is importing or loading, the innermost place in the user's code, and its source.
"""

import _thread
import contextlib
import linecache
import os
import re
import sys
import time
from types import FrameType

from .installed import is_users_file

_LEAST_INTERVAL_SECONDS = 0.01
# A trial that reports only once has no later step to tell its training by.
_LOADS = re.compile(r"\b((load|read|fetch|download)(_\w+)?|from_pretrained|loadtxt|genfromtxt)\(")


def _source_of(frame: FrameType) -> str:
    return " ".join(linecache.getline(frame.f_code.co_filename, frame.f_lineno or 0).split())


def _describe(innermost: FrameType | None) -> str | None:
    frames = []
    while innermost is not None:
        frames.append(innermost)
        innermost = innermost.f_back
    files = [frame.f_code.co_filename for frame in frames]
    own = [
        frame
        for frame, file in zip(frames, files, strict=True)
        if file != "<string>" and is_users_file(file)
    ]
    if not own or any(file.endswith("/stretto/_api/cache.py") for file in files):
        return None
    in_a_batch = any(frame.f_code.co_name == "__next__" for frame in frames)
    loads = any(file.startswith("<frozen importlib") for file in files) or (
        not in_a_batch and any(_LOADS.search(_source_of(frame)) for frame in own)
    )
    place = f"{os.path.basename(own[0].f_code.co_filename)}:{own[0].f_lineno}"
    return f"{loads:d}\t{place}\t{_source_of(own[0])[:100]}"


def _keep_sampling(path: str, thread: int) -> None:
    started = before = time.monotonic()
    # The file is removed at the first report.
    with contextlib.suppress(OSError):
        while True:
            time.sleep(max(_LEAST_INTERVAL_SECONDS, (before - started) / 200))
            now, sample = time.monotonic(), _describe(sys._current_frames().get(thread))
            line = f"{now}\t{now - before}\t{sample}\n" if sample else ""
            file = os.open(path, os.O_WRONLY | os.O_APPEND)
            try:
                os.write(file, line.encode(errors="replace"))
            finally:
                os.close(file)
            before = now


def start(path: str) -> None:
    """Samples the calling thread."""
    with contextlib.suppress(OSError, RuntimeError), open(path, "w"):
        # Unlike a threading.Thread, this is not among the threads that the trial sees.
        _thread.start_new_thread(_keep_sampling, (path, _thread.get_ident()))
