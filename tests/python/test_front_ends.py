"""Scripts, terminals, notebooks and frameworks, as users have them."""

import fcntl
import os
import pty
import re
import struct
import termios

import pytest

from stretto import tune
from support import PATIENCE_S, notes, touch


def test_importing_loads_no_heavy_package(scripts):
    script = """
        import sys
        from stretto import air, train, tune
        print(*{"numpy", "pandas", "torch"} & set(sys.modules))
    """
    assert scripts.run(script).strip() == ""


def test_a_script_needs_no_main_guard_and_may_import_its_neighbours(scripts, tmp_path):
    (tmp_path / "neighbour.py").write_text("def twice(x): return 2 * x")
    script = """
        import dataclasses, enum
        from neighbour import twice
        from stretto import tune
        from support import note
        note("ran", "script")

        class Colour(enum.Enum):
            RED = 1

        @dataclasses.dataclass
        class Options:
            x: int

        def train(config):
            assert config["colour"] is Colour.RED and isinstance(config["options"], Options)
            return {"y": twice(config["options"].x)}

        analysis = tune.run(train, config={"colour": Colour.RED, "options": Options(4)})
        print("y is", analysis.trials[0].last_result["y"])
    """
    assert "y is 8" in scripts.run(script) and notes(tmp_path / "ran") == [("script",)]


def test_a_trial_can_pickle_what_the_script_defines(scripts):
    script = """
        import multiprocessing, pickle
        from stretto import tune

        class Net:
            size = 3

        def square(x):
            return x * x

        def train(config):
            multiprocessing.get_context("spawn").Pool(1).map(abs, [1])
            with multiprocessing.get_context("fork").Pool(2) as pool:
                return {"squares": pool.map(square, range(pickle.loads(pickle.dumps(Net())).size))}

        print(tune.run(train, verbose=0).trials[0].last_result["squares"])
    """
    lines = scripts.run(script).splitlines()
    assert [line for line in lines if "[0, 1, 4]" in line] == ["[0, 1, 4]"]


def test_a_log_gets_plain_lines_and_verbose_0_gets_none(sweep, capsys):
    def train(config):
        print("hello")
        return {"loss": config["x"]}

    sweep(train, {"x": tune.grid_search([0.5, 0.25])}, metric="loss", mode="min")
    shown = capsys.readouterr().out
    assert "\x1b" not in shown and len(re.findall(r"^\(\w+\) hello$", shown, re.M)) == 2
    assert "Best loss: 0.25" in shown
    line = r"Slot time: (\d+)% training, (\d+)% set-up, (\d+)% overhead, (\d+)% idle"
    shares = re.search(line, shown).groups()
    assert sum(map(int, shares)) == pytest.approx(100, abs=2)
    sweep(lambda config: 1, verbose=0)
    assert capsys.readouterr() == ("", "")


def test_a_reporter_chooses_the_columns(sweep, capsys):
    reporter = tune.CLIReporter(metric_columns=["b"], parameter_columns=["y"], max_progress_rows=3)
    reporter.add_metric_column("a")
    sweep(lambda c: {"a": 1, "b": 2, "c": c["x"]}, {"x": 1, "y": 2}, progress_reporter=reporter)
    assert re.search(r"time +b +a +y *\n", capsys.readouterr().out)


def test_the_terminal_view_and_one_ctrl_c(scripts, tmp_path):
    import pyte

    script = """
        import time, stretto
        from stretto import tune

        class Chatty(tune.Callback):
            def on_trial_complete(self, trial, **info):
                print("callback saw", trial.config["x"])

        def train(config):
            tune.report({"score": config["x"]})
            time.sleep(3600 * (config["x"] > 2))

        stretto.init(num_cpus=2)
        tune.run(train, config={"x": tune.grid_search(range(1, 8))}, metric="score", mode="max",
                 callbacks=[Chatty()])
        print("script went on")
    """
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 30, 110, 0, 0))
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    driver = scripts.start(script, prefix=["setsid", "--ctty"], env={"TERM": "xterm"}, **streams)
    os.close(theirs)
    screen = pyte.Screen(110, 30)
    terminal = pyte.ByteStream(screen)

    def shown_with(*texts):
        while not all(text in "\n".join(screen.display) for text in texts):
            terminal.feed(os.read(ours, 65536))
        return "\n".join(screen.display)

    live = shown_with("2/7 trials", " left", "Best score: 4", "2 of 2 CPUs", "waits for 1 CPU")
    assert live.count("━") > 0 and live.count("Best score") == 1
    os.write(ours, b"\x03")
    final = shown_with("script went on")
    assert driver.wait(PATIENCE_S) == 0
    assert "━" not in final and "Interrupted" in final and "Traceback" not in final
    assert len(re.findall(r"^callback saw \d +$", final, re.M)) == 2
    os.close(ours)


def test_a_second_ctrl_c_aborts(scripts, tmp_path):
    script = """
        import os, signal
        from stretto import tune

        class Impatient(tune.Callback):
            def on_trial_result(self, **info):
                signal.raise_signal(signal.SIGINT)
                signal.raise_signal(signal.SIGINT)

        tune.run(lambda config: 1, callbacks=[Impatient()], name="run", storage_path=".")
    """
    assert "KeyboardInterrupt" in scripts.run(script, status=-2)
    assert tune.ResultGrid.from_path(tmp_path / "run")[0].metrics["_metric"] == 1


@pytest.mark.servers
def test_a_notebook_shows_a_table_and_the_source_of_a_failure(monkeypatch):
    import nbclient
    import nbformat

    monkeypatch.setenv("PYTHONPATH", os.path.dirname(os.path.dirname(tune.__path__[0])))
    cells = [
        "def train(config):\n    return {'size': 1 / len(config['text'])}",
        "from stretto import tune\n"
        "space = {'text': tune.grid_search(['<b>bold', ''])}\n"
        "tune.Tuner(train, param_space=space).fit().num_terminated",
    ]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    nbclient.NotebookClient(notebook, timeout=PATIENCE_S).execute()
    outputs = notebook.cells[1].outputs
    (html,) = [
        output.data["text/html"] for output in outputs if output.output_type == "display_data"
    ]
    assert "<table" in html and "bold" in html and "<b>bold" not in html and "2/2 trials" in html
    assert "1 / len(config['text'])" in "".join(output.get("text", "") for output in outputs)
    assert outputs[-1].data["text/plain"] == "1"


@pytest.mark.torch
def test_torch_and_lightning_under_slurms_variables_from_a_thread(scripts, tmp_path):
    script = """
        import os, signal, sys, threading
        import lightning, numpy as np, torch, stretto
        from stretto import tune
        from support import rows_on_disk

        class Model(lightning.LightningModule):
            def __init__(self):
                super().__init__()
                self.layer = torch.nn.Linear(4, 1)

            def training_step(self, batch, index):
                return self.layer(batch).pow(2).mean()

            def configure_optimizers(self):
                return torch.optim.SGD(self.parameters(), 0.1)

        def train(config, shared):
            assert "torch._dynamo" in sys.modules and torch.get_num_threads() == 1
            assert shared.add_(1).sum() == len(shared)
            signal.signal(signal.SIGUSR2, lambda *_: None)
            trainer = lightning.Trainer(max_epochs=1, logger=False, enable_progress_bar=False)
            trainer.fit(Model(), torch.utils.data.DataLoader(torch.ones(8, 4)))
            with_gradient = torch.ones((), requires_grad=True) * 2.5
            loss = [with_gradient, np.float32(1.5), np.int64(2)][config["kind"]]
            return {"loss": loss, "draw": torch.rand(()), "steps": trainer.global_step}

        trainable = tune.with_parameters(train, shared=torch.zeros(100_000))
        tuner = tune.Tuner(trainable, param_space={"kind": tune.grid_search([0, 1, 2])})
        driver = threading.Thread(target=tuner.fit)
        driver.start()
        driver.join()
        results = tuner.get_results()
        assert not results.errors and not results.diagnoses
        assert [rows_on_disk(result)[0]["loss"] for result in results] == [2.5, 1.5, 2]
        assert results.get_best_result("loss", "min").config == {"kind": 1}
        assert len({result.metrics["draw"] for result in results}) == 3
        assert results[0].metrics["steps"] == 8
    """
    slurm = {"JOB_ID": "7", "JOB_NAME": "tune", "NTASKS": "4", "PROCID": "2", "LOCALID": "2"}
    scripts.run(script, env={f"SLURM_{name}": value for name, value in slurm.items()})


def test_the_trials_own_exit_handlers_run(sweep, tmp_path):
    def train(config):
        import atexit
        import weakref

        atexit.register(touch, tmp_path / "handler")
        weakref.finalize(tune, touch, tmp_path / "finalizer")

    sweep(train)
    assert (tmp_path / "handler").exists() and (tmp_path / "finalizer").exists()
