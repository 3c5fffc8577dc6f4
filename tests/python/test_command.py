"""`stretto run` on real programs, and the commands that look at a run."""

import csv
import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from stretto import _core, tune
from support import is_alive, notes, rows_on_disk, touch, wait_until

HERE = ("--storage", ".", "--name", "run", "--total-cpus", 2)
LOSS = ("--metric", "loss", "--mode", "min")
# Counts from its checkpoint to 9, and takes $1 for its loss.
RESUMABLE = """
step=$(cat "$STRETTO_RESUME_DIR/step" 2>/dev/null || echo 0)
while [ $step -lt 9 ]; do
  step=$((step + 1))
  [ $step != "$WAIT_AT" ] || { echo $$ >>waiting; until [ -e go ]; do sleep 0.01; done; }
  mkdir "$STRETTO_CHECKPOINT_DIR/$step" && echo $step >"$STRETTO_CHECKPOINT_DIR/$step/step"
  echo "step=$step loss=$1 checkpoint=$step"
done
"""


def results():
    return tune.ResultGrid.from_path("run")


def reports_in(command, output, *options):
    Path("output").write_bytes(output if isinstance(output, bytes) else output.encode())
    command("run", *HERE, *options, "--", "cat", "output")
    added = {"config", *_core.ADDED_KEYS}
    return [{k: v for k, v in row.items() if k not in added} for row in rows_on_disk(results()[0])]


def test_it_finds_the_best_argument(command):
    Path("train").write_text(
        '#!/bin/sh\nawk -v lr="$2" \'BEGIN { print "loss=" (log(lr) - log(0.01))^2 }\''
    )
    Path("train").chmod(0o700)
    command(
        "run",
        "--param",
        "lr=loguniform(1e-4,1e-1)",
        *LOSS,
        "--samples",
        50,
        "--seed",
        0,
        *HERE,
        "--",
        "./train",
        "--lr",
        "{lr}",
    )
    assert json.loads(command("best", "run", "--json"))["config"]["lr"] == pytest.approx(
        0.01, rel=0.1
    )
    assert len(results()) == 50
    assert "run: finished. 50/50 trials" in command("status", "run")


def test_parameters_arrive_three_ways_and_no_shell_reads_them(command):
    nasty = "$(touch pwned); a b {n}"
    show = "import json, os, sys; print(json.dumps({'got': [sys.argv[1:], os.environ['STRETTO_PARAM_MY_TEXT'], os.environ['N'], json.load(open(os.environ['STRETTO_PARAMS_FILE']))]}))"
    parameters = [
        "--param",
        f"my-text=choice('{nasty}')",
        "--param",
        "n=007",
        "--param",
        "on=true",
        "--env",
        "N={n}",
    ]
    command(
        "run",
        *HERE,
        *parameters,
        "--",
        sys.executable,
        "-c",
        show,
        "{my-text}",
        "--on={on}",
        "{other}",
        "${n}",
    )
    assert results()[0].metrics["got"] == [
        [nasty, "--on=true", "{other}", "${n}"],
        nasty,
        "007",
        {"my-text": nasty, "n": "007", "on": True},
    ]
    assert not Path("pwned").exists()


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("loss=0.3\nloss=1e-2", [{"loss": 0.3}, {"loss": 0.01}]),
        ("Epoch 1/3 - loss: 0.5, val/acc = 93.5%\r\n", [{"loss": 0.5, "val/acc": 93.5}]),
        (
            '{"loss": 2, "note": "a=1", "deep": {"x": 1}}\n',
            [{"loss": 2, "note": "a=1", "deep": {"x": 1}}],
        ),
        ("{'loss': 0.25, 'epoch': 1.0}\n", [{"loss": 0.25, "epoch": 1.0}]),
        (
            "train=4\n./prog --lr=3\n12:30:01 \x1b[1mloss\x1b[0m=tensor(0.5).\n",
            [{"train": 4, "loss": 0.5}],
        ),
        (" 50%|##| 1/2 [00:01, 9it/s, loss=7]\nloss=9\rloss=1\n", [{"loss": 1}]),
        (b"\xff\xfe bytes\nloss=0,3\nloss=-4\n", [{"loss": -4}]),
    ],
)
def test_metrics_are_read_from_lines_as_programs_print_them(command, output, expected):
    assert reports_in(command, output, *LOSS) == expected


def test_a_pattern_describes_other_lines(command):
    patterns = ["--pattern", r"residual is (\S+)", "--pattern", r"(?P<steps>\d+) steps"]
    assert reports_in(command, "loss=1\n12 steps\nThe residual is 0.5.\n", *LOSS, *patterns) == [
        {"steps": 12, "loss": 0.5}
    ]


def test_a_c_program_that_buffers_is_stopped_early_with_its_children(command):
    Path("slow.cpp").write_text("""
        #include <cstdio>
        #include <unistd.h>
        int main() {
          if (const int child = fork()) std::printf("loss=1 child=%d\\n", child); else setsid();
          pause();
        }""")
    subprocess.run(["g++", "slow.cpp", "-o", "slow"], check=True)
    command("run", *HERE, *LOSS, "--stop", "training_iteration=1", "--samples", 3, "--", "./slow")
    assert [is_alive(result.metrics["child"]) for result in results()] == [False] * 3


@pytest.mark.parametrize(
    "scheduler",
    [
        "fifo",
        "auto",
        "asha(max_t=9,promote=true)",
        "hyperband(max_t=9)",
        "hb_bohb(max_t=9)",
        "median(time_attr=training_iteration,grace_period=1)",
        "pbt(time_attr=training_iteration,perturbation_interval=2)",
    ],
)
def test_every_scheduler_leaves_whole_histories(command, scheduler):
    command(
        "run",
        *HERE,
        *LOSS,
        "--param",
        "x=uniform(0,1)",
        "--samples",
        12,
        "--scheduler",
        scheduler,
        "--",
        "sh",
        "-c",
        RESUMABLE,
        "sh",
        "{x}",
    )
    steps = [[row["step"] for row in rows_on_disk(result)] for result in results()]
    assert max(map(max, steps)) == 9
    if not scheduler.startswith("pbt"):
        assert all(history == list(range(1, len(history) + 1)) for history in steps)
        assert (sum(map(len, steps)) < 12 * 9) == (scheduler != "fifo")
    best = results().get_best_result()
    assert Path(best.checkpoint.path, "step").read_text() == f"{best.metrics['step']}\n"


@pytest.mark.parametrize(
    "searcher",
    ["random", "sobol", "tpe(initial_trials=3)", "gp", "cma_es", "cqr", "forest", "bohb"],
)
def test_every_searcher_runs(command, searcher):
    command(
        "run",
        *HERE,
        *LOSS,
        "--param",
        "x=randint(0,1000)",
        "--samples",
        15,
        "--search",
        searcher,
        "--seed",
        1,
        "--",
        "echo",
        "loss={x}",
    )
    assert len({result.metrics["loss"] for result in results()}) == 15


def test_what_is_left_in_the_checkpoint_folder_is_kept_and_a_target_ends_the_run(command):
    script = 'echo loss={x}; echo {x} >"$STRETTO_CHECKPOINT_DIR/model"'
    command(
        "run",
        *HERE,
        *LOSS,
        "--param",
        "x=grid(3,2,1,0)",
        "--target",
        1,
        "--max-concurrent",
        1,
        "--",
        "sh",
        "-c",
        script,
    )
    assert [result.config["x"] for result in results()] == [3, 2, 1]
    assert Path(results()[1].checkpoint.path, "model").read_text() == "2\n"


@pytest.mark.torch
def test_workers_meet_through_torchruns_variables_and_stop_together(command):
    script = """if True:
        import os, signal, torch, torch.distributed as dist
        dist.init_process_group("gloo")
        dist.all_reduce(total := torch.tensor(1 + int(os.environ["RANK"])))
        print(f"loss={total} gpus={len(os.environ['CUDA_VISIBLE_DEVICES'].split(','))}")
        signal.pause()
    """
    command(
        "run",
        *HERE,
        "--total-gpus",
        2,
        "--gpus",
        1,
        "--workers",
        2,
        "--env",
        "GLOO_SOCKET_IFNAME=lo",
        *LOSS,
        "--stop",
        "loss=3",
        "--",
        sys.executable,
        "-c",
        script,
    )
    assert [(row["loss"], row["gpus"]) for row in rows_on_disk(results()[0])] == [(3, 2)]


def test_failures_and_timeouts_are_named(command):
    script = "case {n} in 1) echo broken >&2; exit 3;; 2) kill -SEGV $$;; 3) trap 'exit 0' TERM; sleep 100;; esac; echo loss=1"
    command(
        "run",
        *HERE,
        "--param",
        "n=grid(0,1,2,3)",
        "--trial-timeout",
        "1s",
        "--",
        "sh",
        "-c",
        script,
        status=1,
    )
    assert [result.failure for result in results()] == [None, "exit", "signal", "timeout"]
    assert "_00001 failed: The program exited with status 3" in command("why", "run")
    assert "broken" in command("logs", "run")
    assert json.loads(command("logs", "run", 0, "--json"))["stdout"] == "loss=1\n"


@pytest.mark.parametrize("ending", ["stop", signal.SIGINT, signal.SIGKILL])
def test_a_live_run_is_looked_at_ended_and_resumed(command, ending):
    words = [
        *HERE,
        *LOSS,
        "--samples",
        3,
        "--env",
        "WAIT_AT=5",
        "--",
        "sh",
        "-c",
        RESUMABLE,
        "sh",
        "1",
    ]
    with subprocess.Popen(["stretto", "run", *map(str, words)]) as driver:
        try:
            wait_until(
                lambda: (
                    len(notes("waiting")) == 2
                    and [len(it.metrics_dataframe) for it in results()] == [4, 4]
                )
            )
            assert json.loads(command("status", "run", "--json"))["counts"]["RUNNING"] == 2
            assert "1 queued; the next waits for 1 CPU" in command("why", "run")
            assert "is in use" in command("resume", "run", status=4)
            if ending == "stop":
                assert "stretto resume" in command("stop", "run")
            else:
                driver.send_signal(ending)
            assert driver.wait() == (-9 if ending == signal.SIGKILL else 130)
        finally:
            driver.kill()
    wait_until(lambda: not any(is_alive(int(pid)) for (pid,) in notes("waiting")))
    touch("go")
    assert (
        json.loads(command("resume", "run", "--samples", 4, "--json"))["counts"]["TERMINATED"] == 4
    )
    assert [[row["step"] for row in rows_on_disk(result)] for result in results()] == [
        [*range(1, 10)]
    ] * 4
    assert [result.metrics["iterations_since_restore"] for result in results()] == [5, 5, 9, 9]


def test_logs_follow_a_trial_to_its_end(command):
    script = "echo first; until [ -e go ]; do sleep 0.01; done; echo last"
    with subprocess.Popen(["stretto", "run", *map(str, HERE), "--", "sh", "-c", script]):
        wait_until(lambda: list(Path().glob("run/*/stdout")))
        with subprocess.Popen(
            ["stretto", "logs", "run", "0", "--follow"], stdout=subprocess.PIPE
        ) as logs:
            assert logs.stdout.readline() == b"first\n"
            touch("go")
            assert logs.stdout.read() == b"last\n"


def test_a_python_run_is_exported_safely(command, sweep):
    def report(config):
        tune.report({"loss": float("nan"), "=sum": -1})
        tune.report({"loss": 1, "text": config["text"]})

    sweep(report, {"text": tune.grid_search(["=cmd|'/c calc'!A1", 'é, "b"\nc'])})
    command("export", "run", "--output", "out.csv", "--all")
    with open("out.csv", encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["config/text"] for row in rows[::2]] == ["'=cmd|'/c calc'!A1", 'é, "b"\nc']
    assert rows[0]["'=sum"] == "-1"
    lines = command("export", "run", "--format", "jsonl", "--all").splitlines()
    assert [json.loads(line, parse_constant=pytest.fail)["loss"] for line in lines] == [None, 1] * 2
    assert len(command("export", "run", "--json").splitlines()) == 2
    assert "Tuner.restore" in command("resume", "run", status=2)
    assert "Reported so far: loss, text" in command(
        "best", "run", "--metric", "acc", "--mode", "max", status=1
    )


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("rum", "The nearest is 'run'"),
        ("run --sample 3 -- true", "The nearest is '--samples'"),
        ("run --samples", "--samples needs a value"),
        ("run --samples 1.5 -- true", "not a whole number"),
        ("run --param lr=logunifrom(1,2) -- true", "The nearest is 'loguniform'"),
        ("run --param lr=loguniform(-4,-1) -- true", "a log scale needs a lower bound above 0"),
        ("run --param lr=1,2 -- true", "choice(1,2) or grid(1,2)"),
        ("run --param rate=1 -- echo {rat}", "Did you mean {rate}?"),
        ("run --scheduler asha(maxt=3) -- true", "The nearest is 'max_t'"),
        ("run --metric loss -- true", "--metric and --mode go together"),
        ("run --search tpe -- true", "Set --metric loss and --mode min"),
        ("run --pattern ( -- true", "is malformed"),
        ("run --gpus 2 -- true", "declare GPUs with --total-gpus"),
        ("run --memory 8 -- true", "with a unit"),
        ("run ./train", "A command goes after --"),
        ("run -- no-such-program", "There is no program"),
        ("run --storage s3://bucket -- true", "only from Python"),
        ("status nowhere", "no run named 'nowhere'"),
        ("status ./nowhere", "does not exist"),
        ("submit --nodes 2", "Name a script"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_started(command, words, said):
    assert said in command(*words.split(), status=2)
    assert not Path("ray_results").exists()


def test_a_command_in_one_word_is_refused_though_it_has_a_placeholder(command):
    said = command("run", "--param", "x=1", "--", "echo loss={x}", status=2)
    assert "give it as separate words" in said


def test_a_metric_that_never_comes_is_named_with_those_that_do(command):
    said = command("run", *HERE, *LOSS, "--samples", 100, "--", "echo", "los=1", status=2)
    assert "The nearest is 'los'" in said
    assert "--pattern" in said
    shutil.rmtree("run")
    assert "No trial has reported any metric" in command(
        "run", *HERE, *LOSS, "--", "true", status=1
    )


def test_every_command_has_help_with_examples(command):
    names = [
        line.split()[0]
        for line in command("--help").split("Commands:\n")[1].split("\n\n")[0].splitlines()
    ]
    assert len(names) == 20
    for name in names:
        assert f"Examples:\n  stretto {name}" in command(name, "--help")
    # A run that exists keeps its own number of samples, so no default applies.
    shown = [" ".join(command(name, "--help").split()) for name in ("run", "resume", "set")]
    assert ["no limit (1)" in text for text in shown] == [True, False, False]


@pytest.mark.parametrize(
    ("gres", "added"),
    [("scratch:10", "--exclusive"), ("scratch:10,gpu:a100:2", "--cpus-per-gpu=1")],
)
def test_submit_tells_gpus_from_other_resources(command, gres, added):
    assert f"so {added} is added" in command("submit", "--dry-run", f"--gres={gres}", "--", "true")


def test_submit_keeps_arguments_as_text(command):
    touch("my tune.py")
    job = command(
        "submit", "--dry-run", "-N", 2, "--gpus-per-node=4", "my tune.py", "--note", "it's $HOME"
    )
    assert "--cpus-per-gpu=1 -N 2 --gpus-per-node=4" in job
    assert r"""'my tune.py' --note 'it'\''s $HOME'""" in job


@pytest.mark.slow
def test_output_past_the_limit_is_dropped_with_a_finding(command):
    flood = "head -c 1100M /dev/zero >&2; echo loss=1"
    assert "[output-cut]" in command("run", *HERE, *LOSS, "--quiet", "--", "sh", "-c", flood)
    assert results()[0].metrics["loss"] == 1
    kept = Path(results()[0].path, "stderr")
    assert kept.stat().st_size // 2**20 == 1024
    kept.unlink()
