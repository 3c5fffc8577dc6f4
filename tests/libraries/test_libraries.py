"""Libraries that are built on Ray, through their own entry points. tools/test-libraries runs it."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import pytest

# Each case, and whether Stretto runs its trials. In the others the library runs them itself.
CASES = {
    "flaml plain": False,
    "flaml plain_asha": False,
    "flaml use_ray": True,
    "flaml blend_search": True,
    "hyperopt": True,
    "autogluon plain": False,
    "autogluon tune": True,
    "neuralforecast ray": True,
    "neuralforecast optuna": False,
    "transformers": True,
    "scvi": True,
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("ray", ["absent", "installed"])
def test_a_library_works_unedited(case, ray, tmp_path):
    assert importlib.util.find_spec("ray") is None
    library, *arguments = case.split()
    script = Path(__file__).with_name(f"with_{library}.py")
    paths = [os.environ["PYTHONPATH"], *[os.environ["RAY_FOLDER"]] * (ray == "installed")]
    done = subprocess.run(
        [sys.executable, "-m", "stretto", script, *arguments],
        cwd=tmp_path,
        env={**os.environ, "HOME": str(tmp_path), "PYTHONPATH": os.pathsep.join(paths)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout[-4000:]
    assert any(tmp_path.rglob(".stretto")) == CASES[case], done.stdout[-4000:]
