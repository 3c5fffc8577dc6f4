"""The gallery's scripts, run small from a copy of their folder. `make demo` runs digits.py."""

import itertools
import random
import re
import shutil
import signal
from pathlib import Path

import pytest

from stretto import tune
from support import PATIENCE_S, ROOT, codes, need_root, rows_on_disk, wait_until

pytestmark = pytest.mark.examples

EXAMPLES = Path(ROOT, "examples")


@pytest.fixture(autouse=True)
def copies(tmp_path):
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)


def on_machine(script, cpus=2, gpus=0):
    """Source that runs the script as the main module, on resources that are only declared."""
    return f"""
        import runpy, stretto
        stretto.init(num_cpus={cpus}, num_gpus={gpus})
        runpy.run_path({script!r}, run_name="__main__")
    """


def stored_runs():
    folders = sorted(Path.home().glob("ray_results/[!.]*"))
    return [tune.ResultGrid.from_path(folder) for folder in folders]


def folder_of_run(process):
    def named():
        assert process.poll() is None, process.log.read_text()
        return re.search(r"Results go to (.*)\n", process.log.read_text())

    return Path(wait_until(named)[1])


def save_tiny_bert(folder, words):
    import torch
    import transformers

    folder.mkdir()
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words]
    (folder / "vocab.txt").write_text("\n".join(vocabulary))
    config = transformers.BertConfig(
        vocab_size=len(vocabulary),
        hidden_size=128,
        intermediate_size=16,
        num_hidden_layers=1,
        num_attention_heads=1,
        initializer_range=0.1,
    )
    torch.manual_seed(0)
    transformers.BertModel(config).save_pretrained(folder)


def test_bert_learns_on_two_workers_a_trial_and_the_best_model_loads(scripts, tmp_path):
    topics = {
        "food": ["stir", "the", "soup", "and", "slice", "some", "bread", "!"],
        "network": ["wait", "for", "a", "connection", "on", "this", "port", "."],
        "pets": ["has", "your", "cat", "ever", "met", "my", "dog", "?"],
    }
    save_tiny_bert(tmp_path / "tiny", itertools.chain(*topics.values()))
    draw = random.Random(0).sample
    rows = [
        f"{' '.join(draw(words, 8))},{label}" for label, words in topics.items() for _ in range(128)
    ]
    (tmp_path / "texts.csv").write_text("\n".join(["text,label", *rows]))

    flags = "--model", tmp_path / "tiny", "--csv", "texts.csv", "--trials", 4
    printed = scripts.run(on_machine("bert_lightning.py"), *flags, env={"HF_HUB_OFFLINE": "1"})

    (results,) = stored_runs()
    assert results.errors == [] and codes(results) == []
    assert [len(result.rank_times) for result in results] == [2] * 4
    assert results.get_best_report().metrics["accuracy"] == pytest.approx(1)
    assert printed.endswith("as: network\n")


def test_bohb_uses_all_eight_nodes_of_its_slurm_job(scripts, tmp_path):
    need_root()
    job = "sbatch --wait --cpus-per-task=1 bohb_slurm.sbatch --cpus 1 --trials 39 --rows 4000"
    cluster = [f"{ROOT}/tools/slurm-sandbox", "--nodes", "8", "--cpus", "1", "--gpus", "0", "--"]
    process = scripts.start("", prefix=[*cluster, "sh", "-c", job])
    process.wait(PATIENCE_S)
    printed = "".join(log.read_text() for log in [process.log, *tmp_path.glob("slurm-*.out")])
    assert process.returncode == 0, printed

    (results,) = stored_runs()
    assert results.errors == []
    nodes = {row["hostname"] for result in results for row in rows_on_disk(result)}
    assert nodes == {f"node{n}" for n in range(1, 9)}
    lengths = [result.metrics["training_iteration"] for result in results]
    assert set(lengths) == {1, 3, 9, 27} and lengths.count(1) == 18
    best = results.get_best_report().metrics
    assert f"The best model: {10 * best['training_iteration']} trees" in printed
    assert best["error"] < 0.2


def test_the_last_trial_takes_an_idle_gpu_and_goes_on_learning(scripts, command):
    """Neither trial ends by itself, so the second is still running whenever the GPU falls idle."""
    flags = "--trials 2 --epochs 1000000 --rows 4096"
    process = scripts.start(on_machine("idle_gpus.py", gpus=2), *flags.split())
    folder = folder_of_run(process)

    def reports(count):
        trials = list(tune.ResultGrid.from_path(folder))
        done = [trial.metrics.get("epoch", 0) for trial in trials]
        return len(done) == 2 and min(done) >= count and trials

    first, _ = wait_until(lambda: reports(10))
    command("stop", folder, first.trial_id)
    wait_until(lambda: tune.ResultGrid.from_path(folder)[1].metrics["world_size"] == 2)
    process.send_signal(signal.SIGINT)
    assert process.wait(PATIENCE_S) == 0, process.log.read_text()

    last = tune.ResultGrid.from_path(folder)[1]
    assert (last.resizes[0].before["GPU"], last.resizes[0].after["GPU"]) == (1, 2)
    history = rows_on_disk(last)
    assert [row["epoch"] for row in history] == list(range(1, len(history) + 1))
    grown = next(row for row in history if row["world_size"] == 2)
    assert grown["loss"] < 0.1 < history[0]["loss"]
    assert "Workers at the end" in process.log.read_text()


def test_the_simulation_goes_on_after_a_kill_and_finds_a_cheaper_policy(scripts):
    def completed():
        trials = tune.ResultGrid.from_path(folder)
        return {it.trial_id: it.metrics["daily_cost"] for it in trials if it.outcome == "completed"}

    script = on_machine("simulation.py"), "--days", 40_000
    process = scripts.start(*script)
    folder = folder_of_run(process)
    wait_until(lambda: len(completed()) >= 3)
    process.kill()
    process.wait()
    before = completed()

    printed = scripts.run(*script)

    assert len(before) < len(completed()) == 60 and before.items() <= completed().items()
    winner = tune.ResultGrid.from_path(folder).winner
    assert winner.beats_start and winner.mean < 40
    assert f"costs {winner.mean:.2f} a day" in printed


def test_two_workers_each_read_half_of_the_parquet_rows_and_learn_as_one_does(scripts):
    printed = scripts.run(on_machine("lightning_parquet.py"), "--rows", 24_000, "--epochs", 4)

    (one,), (two,) = runs = stored_runs()
    assert [codes(run) for run in runs] == [[], []]
    assert [rank.rows for rank in two.rank_times] == [one.rank_times[0].rows // 2] * 2
    assert one.metrics["step"] == two.metrics["step"]
    table = re.findall(r"^ +(\d) +\d+\.\d\d +([\d.]+)%$", printed, re.MULTILINE)
    assert [(workers, float(it) > 90) for workers, it in table] == [("1", True), ("2", True)]
