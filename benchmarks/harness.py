"""Runs a script of workloads/ on one library, in a process of its own, and returns its figure."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

ROOT = Path(__file__).resolve().parent


def _proportional_mib(root: psutil.Process) -> float:
    processes = [root, *root.children(recursive=True)]
    return sum(process.memory_full_info().pss for process in processes) / 2**20


def _memory_while_asleep(process: subprocess.Popen[bytes], signal: Path) -> float:
    while not signal.exists() and process.poll() is None:
        time.sleep(0.05)
    # Whatever starts in the background has started by then.
    time.sleep(3)
    mib = _proportional_mib(psutil.Process(process.pid))
    signal.unlink()
    return mib


def measure(workload: str, library: str, size: int) -> float:
    with tempfile.TemporaryDirectory(prefix="bench-") as folder:
        output, log = Path(folder, "figure"), Path(folder, "log")
        environment = {
            **os.environ,
            "BENCH_LIBRARY": library,
            "BENCH_SIZE": str(size),
            "BENCH_STORAGE": str(Path(folder, "results")),
            "BENCH_OUTPUT": str(output),
            "BENCH_STARTED": repr(time.time()),
        }
        command = [sys.executable, str(ROOT / "workloads" / f"{workload}.py")]
        with log.open("wb") as sink:
            process = subprocess.Popen(command, env=environment, stdout=sink, stderr=sink)
            memory = _memory_while_asleep(process, output) if workload == "sleeping_trial" else None
            if process.wait() != 0:
                sys.exit(f"{workload} failed on {library}:\n{log.read_text()[-3000:]}")
        return float(output.read_text()) if memory is None else memory


def medians(workload: str, runs: list[tuple[str, int]], repeats: int) -> list[float]:
    """The runs take turns, so that a slow minute of the machine's falls on all."""
    rounds = [[measure(workload, *run) for run in runs] for _ in range(repeats)]
    return [statistics.median(figures) for figures in zip(*rounds, strict=True)]


def pretrained_model() -> str:
    """The folder of all-MiniLM-L6-v2, which is downloaded once."""
    from huggingface_hub import snapshot_download

    files = ["config.json", "model.safetensors", "tokenizer*", "vocab.txt"]
    return snapshot_download("sentence-transformers/all-MiniLM-L6-v2", allow_patterns=files)


def enter_private_network() -> None:
    """Starts this program again with no network but loopback, since Ray reports usage."""
    if os.environ.get("BENCH_PRIVATE_NETWORK") is None:
        os.environ["BENCH_PRIVATE_NETWORK"] = "1"
        wrapper = str(ROOT.parent / "tools" / "loopback-only")
        os.execv(wrapper, [wrapper, sys.executable, *sys.argv])
