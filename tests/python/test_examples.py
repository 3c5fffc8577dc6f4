"""The training examples, run as they are. `make demo` runs the other."""

import os
import re
from pathlib import Path

import pytest

pytestmark = pytest.mark.examples

EXAMPLES = Path(__file__).parents[2] / "examples"
# Tests get a home folder of their own, but need not download the model again.
MODEL_CACHE = os.environ.get("HF_HOME", os.path.expanduser("~/.cache/huggingface"))
TWO_CPUS = "import stretto; stretto.init(num_cpus=2, num_gpus=0)\n"


def output(scripts, name, *arguments):
    source = (
        f"{TWO_CPUS}import runpy; runpy.run_path({str(EXAMPLES / name)!r}, run_name='__main__')"
    )
    printed = scripts.run(source, *arguments, env={"HF_HOME": MODEL_CACHE})
    assert "Fix:" not in printed
    return printed


def accuracy(scripts, name, *arguments):
    printed = output(scripts, name, *arguments)
    return float(printed.rpartition("Validation accuracy: ")[2].split()[0])


def test_lightning_on_parquet(scripts):
    assert accuracy(scripts, "lightning_parquet.py") > 0.9


def download(model):
    from huggingface_hub import snapshot_download

    files = ["config.json", "model.safetensors", "tokenizer*", "vocab.txt"]
    try:
        snapshot_download(model, allow_patterns=files, cache_dir=f"{MODEL_CACHE}/hub")
    except OSError as error:
        pytest.skip(f"needs the model from Hugging Face: {error}")


def test_tuning_distilbert(scripts):
    download("distilbert/distilbert-base-uncased")
    assert accuracy(scripts, "tune_distilbert.py", "--trials", 2) > 0.7


def test_cached_set_up(scripts):
    download("sentence-transformers/all-MiniLM-L6-v2")
    printed = output(scripts, "cached_set_up.py", "--trials", 3)
    assert re.search(r"Cache: [23] calls computed, [34] shared", printed)
    assert float(printed.rpartition("Validation accuracy: ")[2].split()[0]) > 0.6


@pytest.mark.parametrize("library", ["torch", "lightning", "xgboost"])
def test_elastic_trials(scripts, library):
    assert "(3 completed)" in output(scripts, f"elastic_{library}.py")
