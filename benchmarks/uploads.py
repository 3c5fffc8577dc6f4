"""How the traffic to a store and the size of the working copy grow with the length of a run."""

import contextlib
import os
import tempfile
import time
from pathlib import Path
from typing import Any
from unittest import mock

import pyarrow.fs

import stretto
from stretto import tune
from stretto._shared.storage.store import Store

REPORTS_A_SECOND = 20


def size_of(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            # The run removes files meanwhile.
            with contextlib.suppress(FileNotFoundError):
                total += Path(parent, name).stat().st_size
    return total


def work(config: dict[str, Any]) -> dict[str, int]:
    for _ in range(config["seconds"]):
        for _ in range(REPORTS_A_SECOND):
            print("x" * 200)
            time.sleep(1 / REPORTS_A_SECOND)
            tune.report({"text": "x" * 1000})
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "weights").write_bytes(os.urandom(100_000))
            tune.report({}, checkpoint=tune.Checkpoint(folder))
    return {"copy": size_of(config["cache"])}


def measure(seconds: int, folder: Path) -> tuple[int, int, int]:
    """Returns the bytes that were sent, that are stored, and that the working copy grew to."""
    cache, store = folder / "cache", folder / "store"
    store.mkdir()
    os.environ["STRETTO_CACHE"] = str(cache)
    filesystem = pyarrow.fs.SubTreeFileSystem(str(store), pyarrow.fs.LocalFileSystem())
    run = tune.RunConfig("run", "all", storage_filesystem=filesystem, verbose=0)
    space = {"seconds": seconds, "cache": cache}
    with mock.patch.object(Store, "upload", autospec=True, side_effect=Store.upload) as upload:
        (result,) = tune.Tuner(work, param_space=space, run_config=run).fit()
    sent = sum(call.args[2] for call in upload.call_args_list)
    return sent, size_of(store), result.metrics["copy"]


def main() -> None:
    stretto.init(log_to_driver=False)
    print("| Seconds | MB sent | MB stored | MB in the working copy |\n| --- | --- | --- | --- |")
    for seconds in (30, 300):
        with tempfile.TemporaryDirectory(prefix="bench-") as folder:
            sizes = measure(seconds, Path(folder))
        print(f"| {seconds} | {' | '.join(f'{size / 1e6:.1f}' for size in sizes)} |", flush=True)


if __name__ == "__main__":
    main()
