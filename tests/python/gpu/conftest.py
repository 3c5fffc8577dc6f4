"""These tests need a real NVIDIA GPU. None starts CUDA in pytest's own process."""

import os
import shutil
import subprocess

import pytest

import stretto

VISIBLE = os.environ.get("CUDA_VISIBLE_DEVICES")


@pytest.fixture(scope="session")
def gpu_count():
    """Asked of nvidia-smi, so that a fault in our own search fails tests and skips none."""
    if not shutil.which("nvidia-smi"):
        return 0
    listed = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, check=False)
    installed = sum(line.startswith("GPU ") for line in listed.stdout.splitlines())
    return installed if VISIBLE is None else min(installed, len(VISIBLE.replace(",", " ").split()))


@pytest.fixture(autouse=True)
def real_gpus(isolated, gpu_count, monkeypatch, request):
    needed = 2 if request.node.get_closest_marker("two_gpus") else 1
    if gpu_count < needed:
        pytest.skip("needs two GPUs" if needed == 2 else "needs a GPU")
    if VISIBLE is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", VISIBLE)
    stretto.init()
