"""The command forks a Python program from a warm Python, and nothing else changes."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from support import notes

SELF_PORTRAIT = """#!/usr/bin/env python3
import atexit, json, os, signal, sys, threading, time
import timm

class Last:
    def __del__(self, write=os.write):
        write(2, b"deleted\\n")

last = Last()
names = sorted(name for name in globals() if name != "__warningregistry__")
unclosed = open(sys.argv[1] + ".json", "w")
json.dump(
    {
        "argv": sys.argv[:1] + sys.argv[2:],
        "orig_argv": sys.orig_argv[:-2],
        "path": sys.path,
        "names": names,
        "main": [__name__, globals().get("__file__"), __package__, __spec__ and __spec__.name],
        "flags": list(sys.flags),
        "directory": os.getcwd(),
        "variables": {k: v for k, v in os.environ.items() if not k.startswith("STRETTO_")},
        "signals": [str(signal.getsignal(number)) for number in range(1, 23)],
        "blocked": sorted(signal.pthread_sigmask(signal.SIG_BLOCK, [])),
        "streams": [sys.stdout.isatty(), sys.stderr.isatty(), sys.stdin.read(), sys.stdout.encoding],
        "threads": threading.active_count(),
        "collects": __import__("gc").isenabled(),
    },
    unclosed,
)
atexit.register(print, "at exit", file=sys.stderr)
threading.Thread(target=lambda: (time.sleep(0.05), print("loss=1"))).start()
"""


@pytest.fixture
def run(command, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))

    def start(*words, name="run", samples=4, **options):
        place = ("--storage", tmp_path, "--name", name, "--total-cpus", 1)
        space = ("--param", f"x=grid({','.join(map(str, range(samples)))})")
        return command("run", *place, *space, *words, **options)

    return start


def errors_of(name):
    return [path.read_text() for path in sorted(Path(name).glob("*/stderr"))]


@pytest.mark.parametrize(
    "words",
    [
        ["python", "project/train.py"],
        ["python3", "-uO", "-W", "ignore", "-m", "project.train"],
        ["env", "python", "-c", SELF_PORTRAIT],
        ["./project/train.py"],
    ],
    ids=["script", "module", "code", "shebang"],
)
def test_a_fork_sees_and_leaves_what_a_new_python_does(run, library, tmp_path, words):
    imports_of = library()
    Path("project").mkdir()
    Path("project/train.py").write_text(SELF_PORTRAIT)
    Path("project/train.py").chmod(0o755)
    for name, options in (("warm", []), ("cold", ["--cold-start"])):
        printed = run(*options, "--env", "A=b c", "--", *words, name, "{x}", name=name, samples=2)
        assert "finding" not in printed
        assert "2 completed" in printed
    assert imports_of("timm") == 1 + 2
    assert json.loads(Path("warm.json").read_text()) == json.loads(Path("cold.json").read_text())
    assert errors_of("warm") == errors_of("cold")
    assert "at exit\n" in errors_of("warm")[0]
    assert "deleted\n" in errors_of("warm")[0]


@pytest.mark.parametrize(
    "ending",
    ["1 / 0", "sys.exit(3)", "sys.exit('why')", "os.abort()", "print(", "raise KeyboardInterrupt"],
)
def test_a_failure_reads_the_same(run, library, ending):
    library()
    Path("train.py").write_text(f"import os, sys, timm\n{ending}\n")
    for name, options in (("warm", []), ("cold", ["--cold-start"])):
        run(*options, "--", "python", "train.py", "{x}", name=name, samples=1, status=1)
    warm, cold = (next(Path(name).glob("*/error.txt")).read_text() for name in ("warm", "cold"))
    assert warm == cold


def test_each_trial_draws_its_own_numbers(run):
    Path("train.py").write_text(
        "import random, numpy.random\nprint(random.random(), numpy.random.rand(), file=open('log', 'a'))"
    )
    run("--", "python", "train.py", "{x}")
    assert len({number for row in notes("log") for number in row}) == 8


def test_a_sweep_files_program_gets_its_late_imports_too(command, library, monkeypatch):
    imports_of = library(part="")
    monkeypatch.setenv("PYTHONPATH", "site")
    Path("helper.py").write_text("import timm\ndef main():\n    import timm.part")
    Path("train.py").write_text("import helper\nhelper.main()\nprint('loss=1')")
    Path("sweep.yaml").write_text(
        "program: train.py\nmethod: random\nparameters: {x: {min: 0, max: 1}}"
    )
    command("run", "sweep.yaml", "--samples", 10, "--total-cpus", 1)
    # The second trial's process may have been forked while the first was still starting.
    assert imports_of("timm") == 1 and imports_of("timm.part") in (3, 4)


@pytest.mark.parametrize(
    ("source", "options", "why"),
    [
        ("import os, sys; os.environ['MODE'] = sys.argv[1]\nimport timm", [], "may read MODE"),
        ("import timm", ["--env", "MODE={x}"], "may read MODE"),
        ("import timm", ["--env", "MODE={x}", "--env", "PYTHONHASHSEED={x}"], "PYTHONHASHSEED"),
        ("import timm.threads", ["--env", "MODE={x}"], "may read MODE"),
    ],
)
def test_a_library_sees_the_variables_that_a_trial_sets(run, library, source, options, why):
    library(__init__="mode = os.environ.get('MODE')", threads="")
    Path("train.py").write_text(f"{source}\nprint(timm.mode, file=open('log', 'a'))")
    printed = run(*options, "--", "python", "train.py", "{x}")
    assert notes("log") == [("0",), ("1",), ("2",), ("3",)]
    assert "[cold-start]" in printed
    assert why in printed


@pytest.mark.parametrize(
    ("files", "words", "why"),
    [
        ({"train.py": "import timm.threads"}, ["train.py"], "starts threads"),
        (
            {"train.py": "import timm, socket; socket.own", "socket.py": "own = 1"},
            ["train.py"],
            "socket.py hides",
        ),
        ({"train.py": "import timm"}, ["-x", "train.py"], "an option"),
    ],
)
def test_where_a_fork_would_differ_it_starts_cold_and_says_why(run, library, files, words, why):
    library(
        threads="import threading, time; threading.Thread(target=time.sleep, args=[9], daemon=True).start()"
    )
    for name, source in files.items():
        Path(name).write_text(source)
    printed = run("--", "python", *words, "{x}", samples=2)
    assert "2 completed" in printed
    assert why in printed


def test_an_edit_is_followed(run, library):
    library(__init__="mode = os.environ.get('MODE')")
    report = "import timm\nprint(timm.mode, file=open('log', 'a'))\n"
    edited = f"import os; os.environ['MODE'] = 'new'\n{report}"
    Path("train.py").write_text(f"{report}open(__file__, 'w').write({edited!r})")
    assert "now imports or sets other things" in run("--", "python", "train.py", "{x}", samples=2)
    assert notes("log") == [("None",), ("new",)]


def test_the_programs_python_need_not_have_stretto(run, library):
    imports_of = library()
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "bare"], check=True)
    Path("train.py").write_text("import sys, timm\nprint(sys.prefix, file=open('log', 'a'))")
    run("--", "bare/bin/python", "train.py", "{x}")
    assert notes("log") == [(str(Path("bare").absolute()),)] * 4
    assert imports_of("timm") == 1


def test_the_run_goes_on_if_the_warm_python_is_killed(run):
    Path("train.py").write_text(
        """import os, pathlib, sys
server = open(f"/proc/{os.getppid()}/stat").read().rpartition(")")[2].split()[1]
for folder in pathlib.Path("/proc").glob("[0-9]*") if sys.argv[1] == "0" else ():
    try:
        name, _, rest = (folder / "stat").read_text().rpartition(")")
        if rest.split()[1] == server and b"stretto_warm" in (folder / "cmdline").read_bytes():
            os.kill(int(folder.name), 9)
    except OSError:
        pass
"""
    )
    printed = run("--retries", 1, "--", "python", "train.py", "{x}", samples=6)
    assert "6 completed" in printed
    assert "the warm Python has died" in printed


def test_a_programs_slow_set_up_is_named(run):
    Path("train.py").write_text(
        "import time\ntime.sleep(0.6)\nfor _ in range(2):\n    time.sleep(0.05)\n    print('loss=1')"
    )
    printed = run("--", "python", "train.py", "{x}", samples=10)
    assert "[slow-set-up]" in printed
    assert "train.py:2: time.sleep(0.6)" in printed
