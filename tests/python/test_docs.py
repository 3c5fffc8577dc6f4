"""The manual's examples run as a reader would run them, and its links lead somewhere.

Each page starts in an empty folder, and its blocks are taken in order. A block that the text says
to save is written to that file, and a shell block is run by bash. Python blocks that follow one
another make up one script. A text block directly after one of these shows its output.
"""

import contextlib
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from manual import blocks
from stretto import tune
from support import ISOLATED, PATIENCE_S, ROOT, need_root

pytestmark = pytest.mark.examples

PAGES = ["README.md", *sorted(f"docs/{path.name}" for path in Path(ROOT, "docs").glob("*.md"))]
# It starts W&B's client, which must not reach the network.
ISOLATED_PAGE = "docs/from-wandb.md"


def steps(page):
    """The page's blocks, with those of each Python script joined into one."""
    joined = []
    for block in blocks(page):
        pair = [*joined[-1:], block]
        if joined and all(it.is_run and it.language == "python" for it in pair):
            joined[-1] = joined[-1]._replace(code="\n\n".join(it.code for it in pair))
        else:
            joined.append(block)
    return joined


def without_numbers(text):
    return re.sub(r"-?\d[\d.]*(e-?\d+)?", "0", " ".join(text.split()))


@pytest.fixture
def run(tmp_path):
    """run(*command) returns what it printed. What it leaves in the background ends with the test."""
    groups = []

    def run_command(*command):
        with open(log := tmp_path / f"step{len(groups)}.log", "wb") as output:
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        groups.append(process.pid)
        try:
            assert process.wait(PATIENCE_S) == 0
        finally:
            print(printed := log.read_text())
        return printed

    yield run_command
    for group in groups:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(group, signal.SIGKILL)


@pytest.mark.parametrize("page", [it for it in PAGES if any(block.is_run for block in blocks(it))])
def test_a_pages_examples_run(page, run, tmp_path, monkeypatch):
    prefix = []
    if page == ISOLATED_PAGE:
        need_root()
        prefix = [*ISOLATED, "env", "-u", "WANDB_MODE"]
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")

    printed = None
    for step in steps(page):
        if step.language == "text" and printed is not None and not step.introduction:
            # Timing decides much of a run's output, so only the last line is compared.
            last = step.code.splitlines()[-1].removeprefix("...")
            assert without_numbers(last) in without_numbers(printed)
        printed = None
        if step.file:
            Path(step.file).write_text(step.code)
        elif step.is_run and step.language == "sh":
            printed = run(*prefix, "bash", "-ec", step.code)
        elif step.is_run:
            Path("example.py").write_text(step.code)
            printed = run(*prefix, "python", "example.py")

    # A script ends well even if its trials fail. A trial that was retried has no error here.
    runs = [it.parent for it in tmp_path.rglob(".stretto")]
    assert not [error for folder in runs for error in tune.ResultGrid.from_path(folder).errors]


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


def test_the_index_lists_every_page():
    listed = re.findall(r"^- \[.*?\]\((.*?)\): ", Path(ROOT, "docs/index.md").read_text(), re.M)
    assert {f"docs/{name}" for name in listed} >= set(PAGES) - {"README.md", "docs/index.md"}
