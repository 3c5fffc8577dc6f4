"""Imports that are made once, and the account of the set-up that is left."""

import json
import re
import sys
import time

import pytest

import stretto
from stretto import tune
from support import is_alive, wait_until

LAZY_SWEEP = """
    import importlib, os, random, sys
    sys.path.append("site")
    import stretto
    from stretto import tune

    def train(config):
        {before}
        part = importlib.import_module("timm." + config["part"])
        return {{"value": getattr(part, "value", None), "draw": random.random()}}

    stretto.init(num_cpus=1, no_preload=sys.argv[1:])
    space = {{"part": "part", "x": tune.grid_search(range(12))}}
    results = tune.Tuner(train, param_space=space).fit()
    assert results.num_errors == 0
    values, draws = ([it.metrics[name] for it in results] for name in ("value", "draw"))
    print("Values", values, "and", len(set(draws)), "draws")
"""


def test_what_the_first_trials_import_is_preloaded(scripts, library):
    imports_of = library(part="")
    scripts.run(LAZY_SWEEP.format(before=""))
    # By the first trial, by a fork that tries it out, and by the warm Python.
    # The second trial's process may have been forked while the first was still starting.
    assert (preloaded := imports_of("timm.part")) in (3, 4)
    scripts.run(LAZY_SWEEP.format(before=""), "timm")
    assert imports_of("timm.part") == preloaded + 12


@pytest.mark.parametrize(
    ("source", "before", "expected"),
    [
        (
            "value = int(os.environ.get('X', -1))",
            "os.environ['X'] = str(config['x'])",
            str(list(range(12))),
        ),
        ("import random; random.random()", "random.seed(0)", "and 1 draws"),
        (
            "import threading, time\n"
            "thread = threading.Thread(target=time.sleep, args=[99], daemon=True); thread.start()\n"
            "def __getattr__(name):\n"
            "    if name == 'value': return thread.is_alive()\n"
            "    raise AttributeError",
            "",
            str([True] * 12),
        ),
        ("if 'stretto._worker.warm' and os.getpid() != os.getpgid(0): os.abort()", "", "12 draws"),
    ],
    ids=["reads a variable", "draws", "starts a thread", "crashes"],
)
def test_an_import_that_would_change_a_trial_is_left_to_it(
    scripts, library, source, before, expected
):
    imports_of = library(part=source)
    assert expected in scripts.run(LAZY_SWEEP.format(before=before))
    assert imports_of("timm.part") == 12 + 1


TWO_FITS = """
    import os, pathlib, sys
    import stretto, timm
    from stretto import tune

    def train(config):
        import helper
        parent = open(f"/proc/{os.getppid()}/stat").read().rpartition(")")[2].split()[1]
        seen = [helper.value, timm.mode, os.environ.get("UNREAD_VARIABLE")]
        return {"seen": seen, "kept": int(parent)}

    def fit(value):
        pathlib.Path("helper.py").write_text(f"value = {value}")
        metrics = tune.Tuner(train).fit()[0].metrics
        print("Seen", metrics["seen"], len(open(os.environ["IMPORT_LOG"]).readlines()), "imports")
        return metrics["kept"]
"""


def two_fits(scripts, tmp_path, steps):
    """The library lies where the user's packages are installed."""
    version = f"python{sys.version_info[0]}.{sys.version_info[1]}"
    site = tmp_path / f"base/lib/{version}/site-packages"
    site.parent.mkdir(parents=True)
    (tmp_path / "site").rename(site)
    variables = {"PYTHONUSERBASE": str(tmp_path / "base"), "PYTHONDONTWRITEBYTECODE": "1"}
    return scripts.start(
        f"\n    import sys; sys.path.append({str(site)!r}){TWO_FITS}{steps}", env=variables
    )


def test_a_second_fit_imports_no_library_and_sees_edits(scripts, library, tmp_path):
    library(__init__="mode = os.environ.get('MODE')")
    steps = """
    first = fit(1)
    os.environ["UNREAD_VARIABLE"] = "set"
    assert fit(22) == first
    os.environ["MODE"] = "fast"
    second = fit(333)
    assert not os.path.exists(f"/proc/{first}")
    os.kill(second, 9)
    third = fit(4444)
    stretto.shutdown()
    assert not os.path.exists(f"/proc/{third}")
    """
    driver = two_fits(scripts, tmp_path, steps)
    assert driver.wait(60) == 0, driver.log.read_text()
    assert re.findall("Seen (.*)", driver.log.read_text()) == [
        "[1, None, None] 2 imports",
        "[22, None, 'set'] 2 imports",
        "[333, 'fast', 'set'] 3 imports",
        "[4444, 'fast', 'set'] 4 imports",
    ]


def test_the_kept_python_ends_with_a_driver_that_is_killed(scripts, library, tmp_path):
    library(__init__="mode = 0")
    steps = """
    print("Kept", fit(1), flush=True)
    if os.fork() == 0:
        while not os.path.exists("done"):
            __import__("time").sleep(0.01)
        os._exit(0)
    os.kill(os.getpid(), 9)
    """
    driver = two_fits(scripts, tmp_path, steps)
    driver.wait(60)
    kept = re.search(r"Kept (\d+)", driver.log.read_text())[1]
    wait_until(lambda: not is_alive(kept))
    (tmp_path / "done").touch()
    assert not list(tmp_path.glob("stretto-*"))


def load_data():
    time.sleep(0.5)


def shares(printed):
    training, set_up = re.search(r"(\d+)% training, (\d+)% set-up", printed).groups()
    return int(set_up) / (int(set_up) + int(training))


@pytest.mark.parametrize("steps", [1, 3])
def test_slow_set_up_is_counted_and_its_line_is_named(sweep, capsys, command, tmp_path, steps):
    def train(config):
        load_data()
        for _ in range(steps):
            time.sleep(0.3 / steps)
            tune.report({"loss": 1})

    results = sweep(train, num_samples=12, verbose=1)
    assert [it.code for it in results.diagnoses] == ["slow-set-up"]
    (line,) = results.diagnoses[0].details.splitlines()
    assert line.endswith(f"test_set_up.py:{load_data.__code__.co_firstlineno + 1}: time.sleep(0.5)")
    assert "@stretto.cache" in results.diagnoses[0].fix
    # The truth is 0.5 of 0.8. With one step, the first trials end before any profile is known.
    assert 0.35 < shares(capsys.readouterr().out) < 0.8
    summary = json.loads(command("status", tmp_path / "run", "--json"))
    assert 0.5 < summary["set_up_seconds"] / summary["training_seconds"] < 4


def test_cached_set_up_and_long_steps_give_no_finding(sweep, capsys):
    cached = stretto.cache(load_data)

    def train(config):
        cached()
        for _ in range(2):
            time.sleep(0.3)
            tune.report({"loss": 1})

    assert not sweep(train, num_samples=8, verbose=1).diagnoses
    assert 0.05 < shares(capsys.readouterr().out) < 0.35


@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_our_callbacks_do_not_preload_a_library_that_is_left_out(sweep, library):
    pytest.importorskip(f"stretto.tune.integration.{library}")
    stretto.init(num_cpus=1, no_preload=[library])
    results = sweep(lambda config: {"loaded": library in sys.modules})
    assert results[0].metrics["loaded"] is False
