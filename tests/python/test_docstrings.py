"""`help()` describes all that is public, and its examples run as they are written."""

import dataclasses
import enum
import functools
import importlib
import inspect
import re
import textwrap
from pathlib import Path

import pytest

from stretto import _core, tune
from stretto._shared.arguments import class_for
from stretto.tune.search._native import Builtin
from support import ROOT

PACKAGE = Path(ROOT, "python", "stretto")
NEEDS_A_FRAMEWORK = re.compile("torch|lightning|xgboost|lightgbm|huggingface")
# Users get these from Stretto, and never call their constructors.
MADE_BY_STRETTO = {
    *("ObjectRef", "Result", "ResultGrid", "Diagnosis", "Winner", "ReplayResult", "Suggestion"),
    *("CodeRecord", "Trial", "Dataset", "DataIterator"),
    "stretto.optuna._study.Study",
}
# Other libraries call these, and document them.
HOOKS = {
    *("before_iteration", "after_training", "on_evaluate", "on_save", "on_train_epoch_end"),
    *("root_device", "distributed_sampler_kwargs", "teardown"),
    *("world_size", "global_rank", "set_world_size", "set_global_rank"),
}
WITH_EXAMPLES = """init cache put Tuner Tuner.restore TuneConfig RunConfig CheckpointConfig report
    Checkpoint get_checkpoint uniform loguniform randint choice grid_search sample_from Trainable
    with_resources with_parameters ResultGrid RunHandle AsyncHyperBandScheduler ScalingConfig
    read_parquet Dataset create_study TorchTrainer XGBoostTrainer""".split()  # noqa: SIM905


def public_modules():
    for path in sorted(PACKAGE.rglob("*.py")):
        parts = path.relative_to(PACKAGE.parent).with_suffix("").parts
        name = ".".join(parts).removesuffix(".__init__")
        if "._" not in name:
            yield name


def marked(module, *marks):
    if NEEDS_A_FRAMEWORK.search(module):
        marks = (*marks, pytest.mark.torch)
    return pytest.param(module, marks=marks)


MODULES = [marked(it) for it in public_modules()]


def is_ours(value):
    return str(getattr(value, "__module__", "")).startswith("stretto")


def members_of(kind):
    """Its methods and properties, also those that it inherits from a class of ours."""
    for name in sorted({name for base in kind.__mro__ if is_ours(base) for name in vars(base)}):
        if (name.startswith("_") and name != "__call__") or name in HOOKS:
            continue
        member = getattr(kind, name, None)
        is_property = isinstance(member, property | functools.cached_property)
        if is_property or (inspect.isroutine(member) and is_ours(member)):
            yield f"{kind.__name__}.{name}", member


def offered_by(name):
    """Each public class, function, method and property of a module, with its name."""
    module = importlib.import_module(name)
    own = (key for key, it in vars(module).items() if getattr(it, "__module__", "") == name)
    for key in vars(module).get("__all__") or [key for key in own if not key.startswith("_")]:
        value = getattr(module, key)
        if is_ours(value) and (inspect.isclass(value) or inspect.isroutine(value)):
            yield value.__name__, value
            yield from members_of(value) if inspect.isclass(value) else ()


def docstring_of(value):
    if not inspect.isclass(value):
        return inspect.getdoc(value) or ""
    # A dataclass makes one up from its signature.
    own = vars(value).get("__doc__") or ""
    return "" if own.startswith(f"{value.__name__}(") else inspect.cleandoc(own)


def section(value, title):
    """The entries under a heading such as "Args:", by name."""
    found = re.search(rf"^{title}:\n((?:    .*\n?)+)", docstring_of(value), re.MULTILINE)
    entries = re.findall(r"^    (\S+): (.+(?:\n        .+)*)", found[1] if found else "", re.M)
    return {name: " ".join(text.split()) for name, text in entries}


def parameters_of(value):
    if inspect.isclass(value):
        names = {value.__name__, f"{value.__module__}.{value.__name__}"}
        if names & MADE_BY_STRETTO or issubclass(value, enum.Enum) or not is_ours(value.__init__):
            return []
        value = value.__init__
    if not callable(value):
        return []
    stars = {inspect.Parameter.VAR_POSITIONAL: "*", inspect.Parameter.VAR_KEYWORD: "**"}
    return [
        stars.get(parameter.kind, "") + name
        for name, parameter in inspect.signature(value).parameters.items()
        if name != "self" and not name.startswith("_")
    ]


def faults_of(name, value):
    if not docstring_of(value):
        yield f"{name} has no docstring"
    taken, described = parameters_of(value), list(section(value, "Args"))
    yield from (f"{name} does not describe {it}" for it in taken if it not in described)
    yield from (f"{name} describes {it}, but lacks it" for it in described if it not in taken)
    if dataclasses.is_dataclass(value) and not taken:
        fields = [it.name for it in dataclasses.fields(value) if not it.name.startswith("_")]
        if fields != list(section(value, "Attributes")):
            yield f"{name} must describe the attributes {fields}"


def examples_in(text):
    found = re.findall(r"```python\n(.*?)\n *```", text, re.DOTALL)
    return [textwrap.dedent(code) for code in found]


@pytest.mark.parametrize("module", MODULES)
def test_all_that_is_public_is_described_with_exactly_its_parameters(module):
    assert [fault for it in offered_by(module) for fault in faults_of(*it)] == []


def test_a_missing_and_a_stale_entry_are_both_found():
    def function(kept, added):
        """Does something.

        Args:
            kept: It is described,
                over two lines.
            removed: It is gone.
        """

    assert list(faults_of("f", function)) == [
        "f does not describe added",
        "f describes removed, but lacks it",
    ]


@pytest.mark.parametrize("module", MODULES)
def test_no_argument_is_read_by_name_from_keywords(module):
    # One is Ray's private spelling of `memory`, and the other is only refused.
    allowed = {("init", "_memory"), ("report", "validation")}
    for name, value in offered_by(module):
        for keywords in (it[2:] for it in parameters_of(value) if it.startswith("**")):
            source = inspect.getsource(value.__init__ if inspect.isclass(value) else value)
            read = re.findall(rf'\b{keywords}(?:\[|\.get\(|\.pop\()"(\w+)"', source)
            assert {(name, key) for key in read} <= allowed


def options_in_the_reference():
    page = Path(ROOT, "docs", "reference.md").read_text()
    parts = re.split("## Searchers|## Schedulers", page)[1:]
    for base, part in zip((Builtin, tune.schedulers.TrialScheduler), parts, strict=True):
        for name, table in re.findall(r"### `(\w+)`(.*?)(?=###|\Z)", part, re.DOTALL):
            rows = re.findall(r"^\| `(\w+)` \|[^|]*\| (.*) \|$", table, re.MULTILINE)
            if kind := class_for(name, base):
                yield from ((kind, option, meaning) for option, meaning in rows)


def test_an_algorithms_options_mean_what_the_registry_says():
    options = list(options_in_the_reference())
    assert len(options) > len(_core.scheduler_options("asha"))
    for kind, option, meaning in options:
        said = re.sub('[`"]', "", section(kind, "Args")[option])
        assert said.startswith(meaning), f"{kind.__name__}({option}=) must begin with: {meaning}"


@pytest.mark.torch
def test_the_main_classes_and_functions_have_examples():
    offered = (it for module in public_modules() for it in offered_by(module))
    found = {name for name, value in offered if examples_in(docstring_of(value))}
    assert set(WITH_EXAMPLES) <= found


def files_with_examples():
    files = (it for it in sorted(PACKAGE.rglob("*.py")) if "```python" in it.read_text())
    return [marked(str(it.relative_to(PACKAGE)), pytest.mark.examples) for it in files]


@pytest.mark.parametrize("file", files_with_examples())
def test_the_examples_run(file, scripts):
    """Each is a script of its own, on two CPUs whatever the machine has."""
    for code in examples_in((PACKAGE / file).read_text()):
        hardware = "" if "stretto.init(" in code else "__import__('stretto').init(num_cpus=2)\n"
        printed = scripts.run(hardware + code)
        assert not re.search("Traceback|Warning|[1-9][0-9]* failed", printed), printed
        for expected in re.findall(r"^print\(.*\)  # (.*)", code, re.MULTILINE):
            assert expected in printed.splitlines(), printed
