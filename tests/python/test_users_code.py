"""The script and the user's modules, as trials and a restore meet them."""

import hashlib
import os
import subprocess
import sys

import pytest

import stretto
from stretto import _core
from stretto.tune.provenance import code_records


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def test_edits_and_deletions_do_not_reach_a_live_run(scripts, tmp_path):
    names = ["early.py", "late.py", "gone.py", "nets/wide.py", "pack/deep/x.py", "plug_a.py"]
    write(tmp_path, {**dict.fromkeys(names, "V = 1"), "pack/__init__.py": ""})
    scripts.run(
        f"""
        import importlib, os, pathlib
        import early
        from stretto import tune

        def train(config):
            import late, gone
            from pack.deep import x
            wide = importlib.import_module("nets." + config["net"])
            plug = importlib.import_module("plug_" + "a")
            assert late.__file__ == {str(tmp_path / "late.py")!r}
            return {{"versions": [it.V for it in (early, late, gone, x, wide, plug)]}}

        class Editor(tune.Callback):
            def setup(self, **info):
                for name in {names}:
                    pathlib.Path(name).write_text("V = 2")
                os.remove("gone.py")

        results = tune.run(train, config={{"net": "wide"}}, num_samples=2, callbacks=[Editor()])
        assert [it["versions"] for it in results.results.values()] == [[1] * 6] * 2
        """
    )


def test_only_what_imports_lead_to_is_read_in_a_crowded_folder(tmp_path):
    others = {f"project{number}/src/main.py": "" for number in range(50)}
    write(tmp_path, {**others, "job.py": "import a", "a.py": "from b import c", "b/c.py": ""})
    write(tmp_path, {"idle.py": "", "secret.py": "", ".gitignore": "secret.py"})
    (tmp_path / "b" / "b").symlink_to(tmp_path / "b")
    used, spare = _core.copy_sources([str(tmp_path)], [str(tmp_path / "job.py")], set())
    assert {os.path.relpath(it, tmp_path) for it in used} == {"job.py", "a.py", "b/c.py"}
    assert list(spare) == [str(tmp_path / "idle.py")]


def test_a_run_records_its_code_and_a_restore_says_what_has_changed(scripts, tmp_path):
    def git(*words):
        identity = ["-c", "user.name=a", "-c", "user.email=a@b"]
        return subprocess.check_output(["git", *identity, *words], text=True).strip()

    write(tmp_path, {"model.py": "V = 1", "same.py": "", "toy-1.0.dist-info/METADATA": ""})
    git("init", "-q")
    git("commit", "--allow-empty", "-m", "first")
    commit = git("rev-parse", "HEAD")
    write(
        tmp_path,
        {
            "job.py": """
from stretto import tune
def train(config):
    import model, same
if tune.Tuner.can_restore("run"):
    tune.Tuner.restore("run", train).fit()
else:
    tune.Tuner(train, run_config=tune.RunConfig(storage_path=".", name="run")).fit()
"""
        },
    )

    def run():
        command = [sys.executable, "job.py"]
        return subprocess.run(command, capture_output=True, text=True, check=True).stderr

    assert "other code" not in run() + run()
    (record,) = code_records(tmp_path / "run")
    assert record.files.keys() == {"job.py", "model.py", "same.py"}
    assert record.files["model.py"] == hashlib.sha256(b"V = 1").hexdigest()
    assert (record.git_commit, record.packages["pytest"]) == (commit, pytest.__version__)

    write(tmp_path, {"model.py": "V = 2"})
    (tmp_path / "toy-1.0.dist-info").rename(tmp_path / "toy-1.1.dist-info")
    git("commit", "--allow-empty", "-m", "second")
    said = run()
    assert f"commit was {commit[:10]}" in said and "model.py has changed" in said
    assert "toy was 1.0 and is 1.1" in said and "same.py" not in said
    assert code_records(tmp_path / "run")[0] == record and len(code_records(tmp_path / "run")) == 2


def test_an_earlier_run_in_a_folder_keeps_its_own_record(sweep, monkeypatch):
    sweep(print)
    monkeypatch.setattr(sys, "version", "9.9.9")
    folder = sweep(print).experiment_path
    paths = f"{folder}/.stretto/run1", folder
    versions = [code_records(path)[0].packages["python"] for path in paths]
    assert versions[0] != versions[1] == "9.9.9"


DEFINITIONS = """
    import dataclasses, enum, functools, multiprocessing, os, pickle, sys
    import stretto
    from stretto import tune

    class Act(enum.Enum):
        RELU = 1
        TANH = 2

    @dataclasses.dataclass
    class Net:
        class Size(enum.IntEnum):
            SMALL = 1

        width: int = 3

    class OnlyInConfig:
        def version(self):
            return int(sys.argv[1]) * VERSION

    class OnlyPut:
        pass

    @functools.lru_cache
    def main(number):
        return number if number < 2 else main(number - 1) + main(number - 2)
"""


def test_the_scripts_definitions_are_themselves_also_after_a_restore(scripts):
    source = (
        DEFINITIONS
        + """
    VERSION = int(sys.argv[1])

    def train(config):
        assert config["act"] is Act.TANH and config["f"] is main and main(10) == 55
        assert config["size"] is Net.Size.SMALL and config["net"] == Net(4)
        assert pickle.loads(pickle.dumps(config))["kind"] is config["kind"]
        tune.report({"version": config["kind"]().version(), "act": Act.RELU})
        assert VERSION == 2

    space = {"act": tune.choice([Act.TANH]), "f": main, "size": Net.Size.SMALL, "net": Net(4)}
    space["kind"] = OnlyInConfig
    if VERSION == 1:
        tuner = tune.Tuner(train, param_space=space, run_config=tune.RunConfig("run", "."))
    else:
        tuner = tune.Tuner.restore("run", train, restart_errored=True)
    result = tuner.fit()[0]
    assert result.metrics["version"] == VERSION**2, result.error
    assert result.config["act"] is Act.TANH and result.metrics["act"] is Act.RELU
    assert (result.error is None) == (VERSION == 2)
    """
    )
    scripts.run(source, 1)
    scripts.run(source, 2)


@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_a_new_child_finds_the_scripts_definitions_without_running_it(scripts, method):
    printed = scripts.run(
        DEFINITIONS
        + f"""
    VERSION = 1
    print("the script ran")

    def echo(value):
        return value, value is Act.RELU

    def train(config):
        values = [Act.RELU, Net(), main, config["kind"], type(stretto.get(config["put"]))]
        with multiprocessing.get_context({method!r}).Pool(1) as pool:
            echoed = pool.map_async(echo, values).get(60)
        assert echoed == [(value, value is Act.RELU) for value in values]

    tune.run(train, config={{"kind": OnlyInConfig, "put": stretto.put(OnlyPut())}})
    """
    )
    assert printed.count("the script ran") == 1


def test_the_launcher_gives_a_script_the_names_that_python_does(tmp_path):
    write(tmp_path, {"job.py": "import sys; print(__file__, sys.argv, sys.path[0], __spec__)"})
    plain, launched = (
        subprocess.check_output([sys.executable, *launcher, "job.py", "x"])
        for launcher in ([], ["-m", "stretto"])
    )
    assert plain == launched


def test_the_scripts_logging_applies_and_no_line_comes_twice(scripts, tmp_path):
    module = """
import logging
log = logging.getLogger("module")
log.propagate = False
log.addHandler(logging.StreamHandler())
"""
    write(tmp_path, {"module.py": module})
    scripts.run(
        """
        import logging, sys
        import module
        from stretto import tune

        class Loud(logging.Formatter):
            def format(self, record):
                return record.getMessage().upper()

        handlers = [logging.StreamHandler(sys.stdout), logging.FileHandler("all.log", "w")]
        handlers[0].setFormatter(Loud())
        handlers[1].addFilter(lambda record: "private" not in record.getMessage())
        logging.basicConfig(level=logging.INFO, format="%(name)s %(message)s", handlers=handlers)
        logging.getLogger("noisy").setLevel(logging.ERROR)
        logging.info("driver")

        def train(config):
            logging.getLogger("own").info("hello")
            logging.info("private")
            logging.debug("hidden")
            logging.getLogger("noisy").warning("hidden")
            module.log.info("once")

        tune.run(train, name="run", storage_path=".")
        """
    )
    (out,), (err,) = (tmp_path.glob(f"run/*/{name}") for name in ("stdout", "stderr"))
    assert (out.read_text(), err.read_text()) == ("HELLO\nPRIVATE\n", "once\n")
    assert (tmp_path / "all.log").read_text() == "root driver\nown hello\n"


def set_by_name(config):
    os.environ["TOY_MODE"] = "set"


def set_from_the_config(config):
    os.environ.update(config)


@pytest.mark.parametrize("change", [set_by_name, set_from_the_config])
def test_a_variable_reaches_a_module_that_would_have_been_preloaded(
    sweep, tmp_path, monkeypatch, change
):
    reader = "import os\nMODE = os.getenv('TOY_MODE')"
    write(tmp_path, {"reader.py": reader, "user.py": "import reader", "idle.py": ""})
    monkeypatch.syspath_prepend(tmp_path)

    def work(config):
        preloaded = sorted(sys.modules.keys() & {"reader", "user", "idle"})
        change(config)
        import reader

        return {"mode": reader.MODE, "preloaded": preloaded}

    stretto.init(num_cpus=1, preload=["user", "reader", "idle"])
    metrics = sweep(work, {"TOY_MODE": "set"})[0].metrics
    assert (metrics["mode"], metrics["preloaded"]) == ("set", ["idle"])


def test_only_code_that_trials_run_keeps_a_library_from_being_preloaded(scripts, tmp_path):
    setter = "import os\nos.environ['{}'] = '1'"
    write(
        tmp_path, {"trials.py": setter.format("OPENBLAS_NUM_THREADS"), "helper.py": "import trials"}
    )
    write(tmp_path, {"drivers.py": "import os\ndef change(more): os.environ.update(more)"})
    scripts.run(
        """
        import sys, drivers
        from stretto import tune

        def plain(config):
            assert "numpy" in sys.modules
            import numpy

        def choosy(config):
            assert "numpy" not in sys.modules
            import helper, numpy

        tune.run(plain)
        tune.run(choosy)
        """
    )


def shipped(project, scratch, excludes=()):
    pack = _core.pack_modules([str(project)], [str(project)], list(excludes), {"needed"})
    project.rename(scratch / "away")
    copy = _core.unpack_modules(pack, str(scratch))[str(project)]
    paths = (os.path.join(folder, name) for folder, _, names in os.walk(copy) for name in names)
    return {os.path.relpath(path, copy) for path in paths if not path.endswith("ignore")}


def test_a_working_dir_leaves_out_what_is_ignored(tmp_path):
    rules = "# a\n.env\n*.log \r\n!keep.log\n/top\nbuild/\ndata/*\n!data/list\na/**/z\nneeded.py\n"
    left_out = ".env sub/.env x.log top build/x sub/build/x data/big a/z a/b/c/z sub/own.py key.py"
    kept = "keep.log sub/top b/build data/list a/y own.py needed.py"
    files = dict.fromkeys(f"{left_out} {kept} sub/x.bin".split(), "")
    ignores = {".gitignore": rules, "sub/.gitignore": "own.py", ".rayignore": "key.py"}
    write(tmp_path / "project", files | ignores)
    assert shipped(tmp_path / "project", tmp_path, ["**/*.bin"]) == set(kept.split())


def test_a_gitignore_that_lists_what_to_keep_keeps_only_that(tmp_path):
    files = dict.fromkeys(["a.py", ".env", "sub/b.py", "sub/.env"], "")
    write(tmp_path / "project", {**files, ".gitignore": "*\n!*/\n!*.py\n"})
    assert shipped(tmp_path / "project", tmp_path) == {"a.py", "sub/b.py"}
