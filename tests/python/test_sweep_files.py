"""W&B's sweep files."""

import json
import math
import statistics
from pathlib import Path

import pytest
import yaml

from stretto import tune
from support import ISOLATED, need_root

SWEEP = """\
program: train.py
method: bayes
name: first
project: anything
metric:
  name: loss
  goal: minimize
parameters:
  lr:
    distribution: log_uniform_values
    min: 1e-4
    max: 1e-1
  layers: {min: 1, max: 3}
  optimizer:
    values: [adam, "1e-4", 1e-4]
early_terminate:
  type: hyperband
  min_iter: 3
run_cap: 8
seed: 1  # one of ours
"""


@pytest.fixture
def plan(command):
    def dry_run(contents, *options):
        Path("sweep.yaml").write_bytes(
            contents if isinstance(contents, bytes) else contents.encode()
        )
        return json.loads(command("run", "sweep.yaml", "--dry-run", "--json", *options))

    return dry_run


def test_a_wandb_sweep_runs(command):
    Path("sweep.yaml").write_text(SWEEP)
    Path("train.py").write_text("import sys; print('loss=' + sys.argv[1].removeprefix('--lr='))")
    assert "python train.py --lr=" in command("run", "sweep.yaml", "--dry-run")
    assert not Path("ray_results").exists()
    command("run", "sweep.yaml")
    results = tune.ResultGrid.from_path("ray_results/first")
    assert [result.metrics["loss"] for result in results] == [
        result.config["lr"] for result in results
    ]
    assert {result.config["layers"] for result in results} == {1, 2, 3}
    assert {result.config["optimizer"] for result in results} == {"adam", "1e-4", 1e-4}


def test_how_a_file_is_saved_changes_nothing(plan):
    clean = plan(SWEEP)
    assert clean["scheduler"].startswith("early_terminate(reduction_factor=3, rungs=[3, 9, 27,")
    as_json = json.dumps(
        yaml.safe_load(SWEEP.replace("4]", "4 ]").replace(" 1e-", " 1.0e-")), indent="\t"
    )
    saved = [
        SWEEP.encode("utf-8-sig"),
        SWEEP.encode("utf-16"),
        SWEEP.replace("\n", "\r\n"),
        f"# café\n{SWEEP}".encode("cp1252"),
        f"---\n{SWEEP}...\n",
        as_json,
        as_json.encode("utf-8-sig"),
    ]
    assert [plan(contents) for contents in saved] == [clean] * len(saved)


def test_flags_win_over_the_file_and_its_own_keys_are_the_flags(plan):
    found = plan(
        SWEEP + "gpus: 0.5\ntotal_gpus: 2\nscheduler: median\nenv: {A: 1}",
        "--samples",
        2,
        "--param",
        "lr=7",
        "--",
        "echo",
        "{lr}",
    )
    assert (found["at_once"], found["scheduler"], found["commands"]) == (
        4,
        "median",
        [["echo", "7"]] * 2,
    )


def test_a_grid_is_whole_unless_it_is_capped(plan):
    grid = "program: a\nmethod: grid\nparameters: {a: {min: 1, max: 3}, b: {values: [x, y]}, c: {distribution: q_uniform, min: 0, max: 0.3, q: 0.1}}\n"
    assert (plan(grid)["trials"], plan(grid + "run_cap: 7")["trials"]) == (18, 7)
    assert plan(grid)["parameters"]["c"] == "grid(0, 0.1, 0.2)"


def values_of(plan, parameter, method="grid"):
    sweep = f"command: [a, '${{args}}']\nmethod: {method}\nparameters:\n  p: {parameter}"
    return [words[1].removeprefix("--p=") for words in plan(sweep)["commands"]]


@pytest.mark.parametrize(
    ("parameter", "expected"),
    [
        ("{distribution: q_uniform, min: 0.1, max: 0.5, q: 0.2}", ["0.1", "0.3"]),
        ("{distribution: q_uniform, min: 3, max: 20, q: 8}", ["3", "11", "19"]),
        ("{distribution: q_uniform, min: 0.5, max: 2, q: 1}", ["0.5", "1.5"]),
        ("{min: '1', max: '3'}", ["1", "2", "3"]),
        ("{values: [1, 1.0, '1', 2, 2]}", ["1", "1", "2"]),
    ],
)
def test_a_grid_has_the_values_that_wandb_gives_it(plan, parameter, expected):
    assert values_of(plan, parameter) == expected


def test_scalars_mean_what_they_mean_to_pyyaml(plan):
    written = "[yes, No, ON, off, y, 'no', ~, 0x1F, 017, 08, 0b11, 1:30, -.inf, 1_000, !!float 1]"
    assert values_of(plan, f"{{value: {written}}}") == [str(yaml.safe_load(written))]
    written = "[0, -0x1f, 0x, 0x-1, 0b2, 0_7, 0.5, -1:30:00, 1:60, '1:30', 0:30, 1:2x, .NaN]"
    assert values_of(plan, f"{{value: {written}}}") == [str(yaml.safe_load(written))]
    text = "\N{GRINNING FACE}\N{NO-BREAK SPACE}\\ud83d\\ude00"
    sweep = {"command": ["a", "{p}"], "parameters": {"p": {"value": text}}}
    assert plan(json.dumps(sweep, ensure_ascii=False))["commands"] == [["a", text]]
    assert plan(json.dumps(sweep))["commands"] == [["a", text]]


def test_a_normal_in_whole_steps_gives_integers(plan):
    drawn = values_of(plan, "{distribution: q_normal, mu: 100, sigma: 10, q: 4}", "random")
    assert [int(value) % 4 for value in drawn] == [0] * 5


@pytest.mark.parametrize(
    ("rule", "rungs"),
    [
        ("max_iter: 27, s: 2", "[3, 9]"),
        ("max_iter: 100, s: 9", "[1, 3, 11, 33]"),
        ("max_iter: 10, s: 2, eta: 2, min_iter: 1", "[2, 5]"),
        ("min_iter: 1, eta: 2.5, max_iter: 20", "[1, 2, 6, 15]"),
    ],
)
def test_hyperband_has_wandbs_rungs(plan, rule, rungs):
    sweep = f"program: a\nmetric: {{name: b}}\nearly_terminate: {{type: hyperband, {rule}}}"
    assert f"rungs={rungs}" in plan(sweep)["scheduler"]


@pytest.mark.parametrize(("strict", "lengths"), [("true", [3, 2, 3, 2]), ("false", [3, 2, 3, 3])])
def test_hyperband_stops_the_trials_that_wandb_stops(command, strict, lengths):
    Path("sweep.yaml").write_text(f"""
        command: [sh, -c, "for loss in {{curve}}; do echo loss=$loss; done"]
        method: grid
        metric: {{name: loss}}
        parameters: {{curve: {{values: [9 1 1, 9 5 5, 9 2 2, 0 7 7]}}}}
        early_terminate: {{type: hyperband, min_iter: 2, strict: {strict}}}
    """)
    command("run", "sweep.yaml", "--name", "run", "--max-concurrent", 1)
    results = tune.ResultGrid.from_path("ray_results/run")
    assert [result.metrics["training_iteration"] for result in results] == lengths


@pytest.mark.parametrize(("impute", "aim"), [("best", 0.1), ("latest", 0.4)])
def test_bayes_learns_from_failed_trials_as_impute_says(command, impute, aim):
    # Only poor trials succeed, and the first loss of the others is their best.
    Path("train.awk").write_text("""BEGIN {
        if (x > 0.6) { print "loss=" x; exit }
        print "loss=" (x - 0.1)^2; print "loss=" 0.3 + (x - 0.4)^2; exit 1
    }""")
    Path("sweep.yaml").write_text(f"""
        command: [awk, -v, "x={{x}}", -f, train.awk]
        method: bayes
        metric: {{name: loss, impute: {impute}, impute_while_running: false}}
        parameters: {{x: {{min: 0.0, max: 1.0}}}}
        run_cap: 25
    """)
    command("run", "sweep.yaml", "--name", "run", "--max-concurrent", 1, "--seed", 0, status=1)
    drawn = [result.config["x"] for result in tune.ResultGrid.from_path("ray_results/run")]
    assert min(abs(x - aim) for x in drawn[-10:]) < 0.02


def test_a_parameter_that_the_command_lacks_is_named(command, plan):
    sweep = "command: [a, '{lr}', '{net}', $STRETTO_PARAM_N]\nparameters: {lr: 1, n: 2, lost: 3, net: {parameters: {a: 1}}}"
    assert plan(sweep)["not_in_command"] == ["lost"]
    assert "never mentions lost." in command("run", "sweep.yaml", "--dry-run")


@pytest.mark.servers
def test_macros_expand_as_wandb_expands_them(plan, scripts):
    need_root()
    config = {"a": 1e-05, "b": True, "c": False, "d": [1, "x y"], "e": {"f": None}}
    parameters = {name: {"value": value} for name, value in config.items()}
    source = f"""
        import json
        from wandb.sdk.launch.sweeps.utils import create_sweep_command_args
        print(json.dumps(create_sweep_command_args({{"args": {parameters}}})))
    """
    theirs = json.loads(scripts.run(source, prefix=ISOLATED).splitlines()[-1])
    parameters["e"] = {"parameters": {"f": {"value": None}}}
    for macro in theirs.keys() - {"args_dict"}:
        sweep = {"command": ["${env}", "A=1", "run", f"${{{macro}}}"], "parameters": parameters}
        assert plan(json.dumps(sweep))["commands"] == [["run", *theirs[macro]]]


def test_distributions_have_wandbs_meaning(command):
    Path("sweep.yaml").write_text("""
        command: ["true"]
        method: random
        run_cap: 1000
        seed: 0
        parameters:
          exponents: {distribution: log_uniform, min: -4, max: -2}
          inverse: {distribution: inv_log_uniform, min: 1, max: 2}
          batch: {distribution: q_log_uniform_values, min: 30, max: 256, q: 8}
          skewed: {distribution: log_normal, mu: 2, sigma: 0.5}
          weighted: {values: [a, b, c], probabilities: [0.1, 0.9, 0]}
          real: {min: 0, max: 1.0}
    """)
    command("run", "sweep.yaml", "--name", "run", "--quiet")
    drawn = (
        tune.ResultGrid.from_path("ray_results/run")
        .get_dataframe()
        .rename(columns=lambda name: name.removeprefix("config/"))
    )
    for name, bounds in {"exponents": (-4, -2), "inverse": (-2, -1)}.items():
        assert (math.log(drawn[name].min()), math.log(drawn[name].max())) == pytest.approx(
            bounds, abs=0.02
        )
    assert (drawn.batch.dtype.kind, set(drawn.batch)) == ("i", set(range(32, 257, 8)))
    assert statistics.mean(map(math.log, drawn.skewed)) == pytest.approx(2, abs=0.05)
    assert drawn.weighted.value_counts().to_dict() == pytest.approx({"a": 100, "b": 900}, abs=30)
    assert drawn.real.nunique() == 1000


BOMB = "a0: &a0 [x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 8}]\n" for n in range(20)
)
MISTAKES = {
    "Python would run it": "program: train.sh",
    "quote a word with braces": "command: [./train, --lr={lr}]",
    "line 8: There is no key named 'paramters'. The nearest is 'parameters'": SWEEP.replace(
        "parameters", "paramters"
    ),
    "line 12: There is no key named 'maxx'. The nearest is 'max'": SWEEP.replace(
        "max: 1e", "maxx: 1e"
    ),
    "line 9, lr: There is no distribution named 'loguniform_values'": SWEEP.replace(
        "log_u", "logu"
    ),
    "line 11, min: '0,0001' is not a number": SWEEP.replace("min: 1e-4", "min: 0,0001"),
    "line 9, lr: A grid needs values": SWEEP.replace("bayes", "grid"),
    "line 7, goal: There is no goal named 'minimise'": SWEEP.replace("minimize", "minimise"),
    "line 21, seed: This key is given twice": SWEEP + "seed: 2",
    "line 21, gpus: 'many' is not a number": SWEEP + "gpus: many",
    "line 15: It has a no-break space": SWEEP.replace("values: [", "values:\xa0["),
    r'after "\xa0\xa0name: loss"': SWEEP.replace("  name: loss", "\xa0\xa0name: loss"),
    r'line 6: It is not YAML or JSON: illegal map value in "\tname': SWEEP.replace("  ", "\t"),
    r'in "program: train.py\rmethod': SWEEP.replace("\n", "\r"),
    r'line 3: "caf\xe9" is not UTF-8': SWEEP.replace("first", "café").encode("cp1252"),
    "Write the character itself": json.dumps({"name": "\ud83d"}),
    'Write "{lr}", in quotes': "command: [a, {lr}]",
    "The nearest is '${args_no_hyphens}'": "command: [a, '${args_no_hyphen}']",
    'For that parameter write "{lr}"': "command: [a, '${lr}']\nparameters: {lr: 1}",
    "${args} must be a word of its own": "command: [sh, -c, 'a ${args}']",
    "needs the variable NOT_SET": "command: [echo, '${envvar:NOT_SET}']",
    "has no 'program' or 'command'": "method: grid",
    "min has no effect on categorical": "parameters: {a: {values: [1], min: 0}}",
    "it has no probabilities": "method: grid\nparameters: {a: {values: [1], probabilities: [1]}}",
    "There is no impute named 'mean'": "metric: {name: a, impute: mean}",
    "leaves no step": "early_terminate: {type: hyperband, max_iter: 2, s: 1}",
    "no shell reads it": "command: python train.py",
    "must hold one sweep, and it has 0": "# nothing\n",
    "1 MiB at most": "#" * (2 << 20),
    "nested more than 32": "[" * 500_000,
    "more than 32 levels": "a: &a [*a]",
    "nested too deeply": "- " * 400_000,
    "With its aliases expanded": BOMB,
}


@pytest.mark.parametrize("said", MISTAKES)
def test_a_mistake_gets_its_line_and_its_cause(command, said):
    contents = MISTAKES[said]
    Path("sweep.yaml").write_bytes(contents if isinstance(contents, bytes) else contents.encode())
    assert said in command("run", "sweep.yaml", status=2)
