"""What the tests share. Trials may use it too: it imports only what a worker has already."""

import json
import os
import sys
import time

from stretto import tune

PATIENCE_S = 120
ROOT = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
# Runs a command with no network but loopback, and ends all that it has started when it ends.
ISOLATED = ["unshare", "--pid", "--kill-child", "--mount-proc", f"{ROOT}/tools/loopback-only"]


def wait_until(condition, what="the condition"):
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < deadline, f"{what} never came"
        time.sleep(0.005)
    return value


def wait_for_file(path):
    wait_until(lambda: os.path.exists(path), str(path))


def need(present, what):
    """Skips the test, saying why. CI has everything, so there it fails."""
    import pytest

    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def need_root():
    need(os.geteuid() == 0, "root, to make network namespaces")


def touch(path):
    with open(path, "a"):
        pass


def first_time(path):
    """True for one call only, over all processes."""
    try:
        os.close(os.open(path, os.O_CREAT | os.O_EXCL))
    except FileExistsError:
        return False
    return True


def note(path, *words):
    """Appends a line, in one write, to a log that several processes share."""
    with open(path, "a") as log:
        log.write(" ".join(map(str, words)) + "\n")


def notes(path):
    if not os.path.exists(path):
        return []
    with open(path) as log:
        return [tuple(line.split()) for line in log if line.endswith("\n")]


def report_with_state(metrics, state):
    folder = os.path.abspath("state")
    os.makedirs(folder, exist_ok=True)
    with open(os.path.join(folder, "state.json"), "w") as file:
        json.dump(state, file)
    tune.report(metrics, checkpoint=tune.Checkpoint.from_directory(folder))


def state_in(checkpoint, default=None):
    if checkpoint is None:
        return default
    with checkpoint.as_directory() as folder, open(os.path.join(folder, "state.json")) as file:
        return json.load(file)


def epochs_left(total):
    """From 1 to `total`, less those in the checkpoint. Use report_with_state(metrics, epoch)."""
    return range(state_in(tune.get_checkpoint(), 0) + 1, total + 1)


def rows_on_disk(result):
    with open(os.path.join(result.path, "result.json")) as file:
        return [json.loads(line) for line in file]


def checkpoint_names(result):
    return sorted(name for name in os.listdir(result.path) if "checkpoint" in name)


def codes(results):
    """On a slow machine, importing a test's own file can be slow set-up, so that is left out."""
    return [it.code for it in results.diagnoses if it.code != "slow-set-up"]


def is_alive(pid):
    try:
        with open(f"/proc/{pid}/stat") as stat:
            return stat.read().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


class LazyAssertions:
    """Stands in for the module that pytest's rewritten `assert` calls when it fails. A trial that
    asserts would otherwise import all of pytest, which takes longer than a small run."""

    def __getattr__(self, name):
        from _pytest.assertion import rewrite

        return getattr(rewrite, name)


class Scripts:
    def __init__(self, folder):
        self._folder = folder
        self._started = []

    def start(self, source, *arguments, prefix=(), env=None, **options):
        """Writes the source to a file and starts it. Its output goes to the process's `log`."""
        import subprocess
        import textwrap

        script = self._folder / f"script{len(self._started)}.py"
        script.write_text(textwrap.dedent(source))
        paths = [os.path.dirname(__file__), os.path.dirname(os.path.dirname(tune.__path__[0]))]
        environment = {**os.environ, "PYTHONPATH": os.pathsep.join(paths), **(env or {})}
        environment["TMPDIR"] = str(self._folder)
        command = [*prefix, sys.executable, str(script), *map(str, arguments)]
        with open(script.with_suffix(".log"), "wb") as log:
            options = {"stdout": log, "stderr": log, **options}
            process = subprocess.Popen(command, cwd=self._folder, env=environment, **options)
        process.log = script.with_suffix(".log")
        self._started.append(process)
        return process

    def run(self, source, *arguments, status=0, **options):
        """Returns what the script printed."""
        process = self.start(source, *arguments, **options)
        process.wait(PATIENCE_S)
        assert process.returncode == status, process.log.read_text()
        return process.log.read_text()

    def end_all(self):
        for process in self._started:
            process.kill()
            process.wait()
