"""`make bench` keeps each figure with what it was measured on, and goes on where it was cut off."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from support import ROOT, need

pytestmark = pytest.mark.slow


def test_only_what_is_unfinished_or_of_other_code_is_measured_again(tmp_path):
    need(Path(ROOT, "build/release/bench-journal-open").exists(), "`make programs`")
    need(Path(ROOT, ".git").exists(), "a checkout")
    command = [sys.executable, f"{ROOT}/benchmarks/run_all.py", "journal-open", "--folder", "."]
    kept = tmp_path / "journal-open.txt"

    def figures():
        return subprocess.check_output(command, cwd=tmp_path, text=True)

    kept.with_suffix(".part").write_text("Cut off")
    assert "Cut off" not in figures()
    assert re.search(r"Commit: \w+.*\nCode: \w+\n(.*\n)+Versions: Python 3", kept.read_text())
    kept.write_text(kept.read_text() + "Measured earlier")
    assert "Measured earlier" in figures()
    kept.write_text(kept.read_text().replace("Code: ", "Code: 0"))
    assert "Measured earlier" not in figures()
