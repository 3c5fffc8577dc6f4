"""The manual's snippets run, and its links lead somewhere."""

import json
import re
import subprocess
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch

import stretto
from stretto import data, tune
from support import ROOT, snippets

pytestmark = pytest.mark.examples

PAGES = sorted(
    str(path.relative_to(ROOT))
    for path in [Path(ROOT, "README.md"), *Path(ROOT, "docs").glob("*.md")]
)
# Theirs run in test_ray_cluster.py and test_object_store.py.
WITH_SERVERS = ("docs/ray-clusters.md", "docs/storage.md")


def taken_for_granted(page):
    def train(config):
        tune.report({"loss": 1, "error": config.get("x"), "latency": 1})

    pq.write_table(pa.table({"x": range(600), "y": [0, 1] * 300}), "rows.parquet")
    Path("events").mkdir()
    Path("rows.parquet").rename("events/rows.parquet")
    return {
        **vars(tune.schedulers),
        **vars(tune.search),
        "__name__": "__main__",
        "tune": tune,
        "tempfile": tempfile,
        "train": stretto.train if page == "docs/elastic.md" else train,
        "trainable": train,
        "space": {"x": tune.uniform(0, 1)},
        "results": (results := tune.Tuner(train).fit()),
        "path": results.experiment_path,
        "dataset": data.read_parquet("events"),
        "build_model": lambda: torch.nn.Linear(1, 1),
        "build_loader": lambda size: torch.utils.data.DataLoader(torch.ones(size, 1), size),
        "train_one_epoch": lambda model, loader: sum(model(rows).sum().item() for rows in loader),
    }


@pytest.mark.parametrize("page", [it for it in PAGES if snippets(it) and it not in WITH_SERVERS])
def test_python_snippets_run(page, capsys):
    stretto.init(num_cpus=2, no_preload=[] if "training" in page else ["torch", "pyarrow"])
    names = taken_for_granted(page)
    for snippet in snippets(page):
        exec(snippet, names)
    assert "failed" not in capsys.readouterr().err


def test_the_commands_snippets_run(command):
    (first,) = snippets("docs/command.md", "sh")
    said = subprocess.check_output(["sh", "-ec", first], text=True)
    assert float(re.findall(r"\n  x: (.*)", said)[0]) == pytest.approx(2, abs=0.5)
    Path("sweep.yaml").write_text(*snippets("docs/command.md", "yaml"))
    assert json.loads(command("run", "sweep.yaml", "--dry-run", "--json"))["trials"] == 50


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    source = Path(ROOT, page)
    for link in re.findall(r"\]\((?!https:)([^)]+)\)", source.read_text()):
        name, _, anchor = link.partition("#")
        target = source.parent / name if name else source
        assert target.exists(), link
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else [""]
        assert anchor in [
            re.sub(r"[^\w -]", "", it).lower().replace(" ", "-") for it in headings
        ], link


def test_the_example_of_stored_runs_runs():
    (example,) = snippets("docs/runs.md", "sh")
    said = subprocess.check_output(["sh", "-ec", example], text=True, stderr=subprocess.STDOUT)
    assert "The same values as in the run" in said and "Deleted" in said
