"""The manual's examples run as a reader would run them, and its links lead somewhere.

Each page starts in an empty folder, and its blocks are taken in order. A block that the text says
to save is written to that file, and a shell block is run by bash. The other Python blocks make
up one script, until a block of those two kinds comes between them. A text block directly after code
shows its output.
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
    """Gives each block that is saved or run, with the lines that it must print."""
    found = []
    for block in blocks(page):
        last, expected = found[-1] if found else (None, [])
        if block.is_run and last and last.is_run and block.language == last.language == "python":
            found[-1] = last._replace(code=f"{last.code}\n\n{block.code}"), expected
        elif block.is_run or block.file:
            found.append((block, []))
        elif block.language == "text" and not block.introduction:
            # Timing decides much of a run's output, so only the last line is compared.
            expected.append(block.code.splitlines()[-1].removeprefix("..."))
    return found


def without_numbers(text):
    return re.sub(r"-?\d[\d.]*(e-?\d+)?", "0", " ".join(text.split()))


@pytest.fixture
def run(tmp_path):
    """run(*command) returns what it printed. Its background jobs end with the test."""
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

    for block, expected in steps(page):
        if block.file:
            Path(block.file).write_text(block.code)
            continue
        if block.language == "python":
            Path("example.py").write_text(block.code)
        script = block.code if block.language == "sh" else "python example.py"
        printed = without_numbers(run(*prefix, "bash", "-ec", script))
        for line in expected:
            assert without_numbers(line) in printed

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
