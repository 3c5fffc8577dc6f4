import inspect
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

import stretto
from stretto import tune
from stretto._standalone.packages import HEAVY_PACKAGES
from stretto.tune._driver.preload import modules_to_preload

pytest.register_assert_rewrite("browser", "support")

from agents import nodes  # noqa: E402, F401
from browser import page, serve  # noqa: E402, F401
from support import ROOT, LazyAssertions, Scripts, need, notes, wait_until  # noqa: E402

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch, request):
    """Each test has a home folder of its own, no GPU of the machine's, and no init() in force."""
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("CUDA_VISIBLE_DEVICES", "OMP_NUM_THREADS", "SLURM_JOB_ID", "RAY_ADDRESS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(vars(request.module), "@pytest_ar", LazyAssertions())
    # What other files' tests import would otherwise be preloaded, and slow every run.
    modules = filter(inspect.ismodule, vars(request.module).values())
    unused = HEAVY_PACKAGES - {"stretto", *(it.__name__.partition(".")[0] for it in modules)}

    def choose(blobs, extra, excluded):
        # Each trial that imports a test's file would otherwise import pytest anew.
        if any(name.startswith("test_") for blob in blobs for name in blob.imported):
            extra = [*extra, "pytest"]
        return modules_to_preload(blobs, extra, [*excluded, *unused])

    monkeypatch.setattr("stretto.tune._driver.execute.modules_to_preload", choose)
    yield
    stretto.shutdown()


@pytest.fixture
def sweep(tmp_path):
    """sweep(trainable, space, **options) fits a Tuner in tmp_path/"run", on `cpus` slots.

    Each option goes to whichever of TuneConfig and RunConfig has it.
    """

    def fit(trainable, space=None, *, cpus=2, **options):
        if not stretto.is_initialized():
            stretto.init(num_cpus=cpus, num_gpus=0)
        of_tune = {k: v for k, v in options.items() if k in tune.TuneConfig.__dataclass_fields__}
        of_run = {k: v for k, v in options.items() if k not in of_tune}
        return tune.Tuner(
            trainable,
            param_space=space,
            tune_config=tune.TuneConfig(**of_tune),
            run_config=tune.RunConfig(**{"storage_path": tmp_path, "name": "run", **of_run}),
        ).fit()

    return fit


@pytest.fixture
def command():
    """command(*words) runs `stretto`, and returns all that it printed."""

    def run(*words, status=0):
        done = subprocess.run(
            ["stretto", *map(str, words)], capture_output=True, errors="replace", check=False
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    return run


@pytest.fixture
def scripts(tmp_path):
    """Runs users' scripts as processes of their own, and ends any that a test leaves."""
    runner = Scripts(tmp_path)
    yield runner
    runner.end_all()


@pytest.fixture
def cgroup():
    """cgroup(controller, v1=files, v2=files) makes a group, and gives a prefix that runs in it."""
    made = []

    def make(controller, v1, v2):
        unified = Path("/sys/fs/cgroup/cgroup.controllers").exists()
        lines = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
        own = [path for _, names, path in lines if unified or controller in names.split(",")]
        try:
            parent = Path("/sys/fs/cgroup", "" if unified else controller, own[0].lstrip("/"))
            (group := parent / f"stretto-test-{os.getpid()}").mkdir()
            made.append(group)
            for name, value in (v2 if unified else v1).items():
                (group / name).write_text(value)
        except (OSError, IndexError) as error:
            pytest.skip(f"needs the right to make a {controller} cgroup: {error}")
        return ["sh", "-c", 'echo $$ > "$0/cgroup.procs" && exec "$@"', str(group)]

    yield make
    for group in made:
        wait_until(lambda group=group: not (group / "cgroup.procs").read_text())
        group.rmdir()


@pytest.fixture
def mount(tmp_path):
    """mount(name) shows tmp_path/"disk" there. A file in tmp_path/"faults" switches one on."""
    need(os.geteuid() == 0 and os.path.exists("/dev/fuse"), "root and FUSE")
    mounted = {}

    def make(name="mount", limits=()):
        for folder in (name, "disk", "faults"):
            (tmp_path / folder).mkdir(exist_ok=True)
        mounted[name] = subprocess.Popen(
            [sys.executable, f"{ROOT}/tools/limited-mount", "disk", name, *limits],
            env={**os.environ, "FAULTS": str(tmp_path / "faults")},
        )
        wait_until(lambda: os.path.ismount(tmp_path / name))
        return tmp_path / name

    yield make
    for name, server in mounted.items():
        subprocess.run(["umount", "--lazy", tmp_path / name], check=True)
        server.kill()
        server.wait()


# It stands in for one of the heavy packages, and notes each import of its parts.
LIBRARY = """import os
with open(os.environ["IMPORT_LOG"], "a") as log:
    log.write(__name__ + "\\n")
"""


@pytest.fixture
def library(tmp_path, monkeypatch):
    """library(name=more_source) installs timm.name, and returns a count of a module's imports."""
    (tmp_path / "site/timm").mkdir(parents=True)
    (tmp_path / "site/timm-1.0.dist-info").mkdir()
    monkeypatch.setenv("IMPORT_LOG", str(tmp_path / "imports.log"))

    def install(**parts):
        for name, source in {"__init__": "", **parts}.items():
            (tmp_path / f"site/timm/{name}.py").write_text(LIBRARY + source)
        return lambda module: notes(tmp_path / "imports.log").count((module,))

    return install
