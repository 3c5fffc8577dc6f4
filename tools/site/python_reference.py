"""The pages of the Python reference. They are made from the source, and import none of it."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import griffe
from mkdocs.exceptions import PluginError

# Each page, and what lies on it, in order. A name is where an object is defined, below `stretto`,
# or the start of that. The longest one that fits an object decides.
TOPICS = {
    "Starting a run": "tune.tuner _api.configs.TuneConfig _api.configs.RunConfig _api.configs "
    "tune.tune.run",
    "Search spaces": "tune.search.sample",
    "Inside a trial": "_api.session _api.checkpoint _api.context _api.trainable.Trainable",
    "Resources and shared data": "_api.trainable _api.cache _shared.objects.store _api.runtime "
    "_api.resources",
    "Results": "tune.result_grid _api.results.result _api.results tune.analysis tune.provenance",
    "Steering and replaying": "tune.run_handle tune.replays",
    "Searchers": "tune.search._models tune.search.basic_variant tune.search",
    "Schedulers": "tune.schedulers.auto tune.schedulers.async_hyperband tune.schedulers",
    "Stoppers": "tune.stopper",
    "Callbacks and trackers": "tune.callback tune.logger air.integrations tune.progress_reporter",
    "Ask and tell": "tune.study",
    "Training": "train.torch._trainer.TorchTrainer _api.resources.ScalingConfig train.torch "
    "_api.training train",
    "Lightning, Transformers and boosting": "train.lightning train.huggingface train.xgboost "
    "tune.integration",
    "Data": "data.read_api data.dataset data",
    "Optuna's API": "optuna.study optuna._study _api.asking.trial optuna.trial optuna.samplers "
    "optuna.pruners optuna _api.asking",
    "Errors": "exceptions",
    "Older forms and helpers": "tune.tune tune.experiment _api.retired tune.utils data.context "
    "_api.trainable.register_trainable tune.search.variant_generator ray_lightning",
}
# An object that several modules offer is shown under the first of these, or else the shortest.
PREFERRED = ("stretto", "stretto.exceptions", "stretto.tune", "stretto.train")
# These come before any other name.
SHOWN_AS = ("stretto.train.ScalingConfig", "stretto.tune.schedulers.ASHAScheduler")
# The methods of these are shown once, and not again under each of their many subclasses.
PLUG_IN_BASES = """BasePruner Callback Domain LoggerCallback Searcher Stopper Tracker
    TrialScheduler""".split()  # noqa: SIM905
# A search puts the first this many pages before the others.
MAIN_TOPICS = 5


@dataclass
class Entry:
    definition: griffe.Object
    # The public names that lead to it. It is shown under the first.
    names: list[str] = field(default_factory=list)

    @property
    def anchor(self) -> str:
        """A name that is only assigned, as ASHAScheduler is, would be shown as a variable."""
        objects = self.definition.modules_collection
        real = (name for name in self.names if not objects[name].is_attribute)
        return next(real, self.definition.path)

    @property
    def text(self) -> str:
        return self.definition.docstring.value if self.definition.docstring else ""

    def summary(self) -> str:
        return re.split(r"(?<=\.)\s+(?=[A-Z`])", " ".join(self.text.split("\n\n")[0].split()))[0]

    def markdown(self) -> str:
        name = self.names[0]
        options: dict[str, object] = {"heading": name, "toc_label": name.rpartition(".")[2]}
        if isinstance(self.definition, griffe.Class):
            # A class that users never construct describes no arguments, and shows none.
            options["merge_init_into_class"] = "Args:" in self.text
            members = described_members(self.definition)
            options["members"] = options["inherited_members"] = members or False
        block = f"::: {self.anchor}\n    options: {json.dumps(options)}"
        others = " and ".join(f"`{it}`" for it in self.other_names())
        return f"{block}\n\n`{name}` is also called {others}." if others else block

    def other_names(self) -> Iterator[str]:
        """Those in `tune` and `train`, and the shortest with each other spelling."""
        spellings = {self.names[0].rpartition(".")[2]}
        for name in self.names[1:]:
            module, _, spelling = name.rpartition(".")
            if module in PREFERRED or spelling not in spellings:
                yield name
            spellings.add(spelling)


@dataclass
class Topic:
    title: str
    entries: list[Entry] = field(default_factory=list)

    @property
    def address(self) -> str:
        words = re.findall("[a-z]+", self.title.lower().replace("'", ""))
        return f"api/{'-'.join(words)}.md"

    def markdown(self) -> str:
        rows = (
            f"| [`{it.names[0].removeprefix('stretto.')}`][{it.anchor}] | {it.summary()} |"
            for it in self.entries
        )
        table = "\n".join(["| Name | Purpose |", "| --- | --- |", *rows])
        boost = 3 if self.title in list(TOPICS)[:MAIN_TOPICS] else 1
        head = f"---\nsearch:\n  boost: {boost}\n---\n# {self.title}"
        return "\n\n".join([head, table, *(it.markdown() for it in self.entries)])


def described_members(kind: griffe.Class) -> list[str]:
    """Its own members come first. An override with no docstring is left to its base's entry."""
    return [
        name
        for name, member in {**kind.members, **kind.all_members}.items()
        if (not name.startswith("_") or name == "__call__") and member.docstring
        if name in kind.members or member.final_target.parent.name not in PLUG_IN_BASES
    ]


def public_modules(module: griffe.Module) -> Iterator[griffe.Module]:
    yield module
    for name, below in module.members.items():
        if not below.is_alias and isinstance(below, griffe.Module) and not name.startswith("_"):
            yield from public_modules(below)


def offered_by(module: griffe.Module) -> Iterator[tuple[str, griffe.Object]]:
    """Each public name of a class or a function, with its definition."""
    own = [name for name, it in module.members.items() if not it.is_alias and name[0] != "_"]
    for name in map(str, module.exports or own):
        member = module.members.get(name)
        try:
            found = member.final_target if isinstance(member, griffe.Alias) else member
            # As in `ASHAScheduler = AsyncHyperBandScheduler`.
            if isinstance(found, griffe.Attribute) and isinstance(found.value, griffe.ExprName):
                found = module.modules_collection[found.value.canonical_path]
        except (griffe.AliasResolutionError, KeyError):
            # It is another package's, such as `logging.INFO`.
            continue
        if isinstance(found, griffe.Class | griffe.Function):
            yield f"{module.path}.{name}", found


def rank_of(name: str) -> tuple[bool, int, int]:
    module = name.rpartition(".")[0]
    place = PREFERRED.index(module) if module in PREFERRED else len(PREFERRED)
    return name not in SHOWN_AS, place, name.count(".")


def pages(source: Path) -> list[Topic]:
    package = griffe.load("stretto", search_paths=[source], allow_inspection=False)
    assert isinstance(package, griffe.Module)
    entries: dict[str, Entry] = {}
    for module in public_modules(package):
        for name, definition in offered_by(module):
            entries.setdefault(definition.path, Entry(definition)).names.append(name)

    topics = {title: Topic(title) for title in TOPICS}
    starts = {f"stretto.{it}.": title for title, names in TOPICS.items() for it in names.split()}
    placed = []
    for path, entry in entries.items():
        if not (fitting := [start for start in starts if f"{path}.".startswith(start)]):
            raise PluginError(f"{path} is on no page. Add it to TOPICS in {__file__}.")
        entry.names.sort(key=rank_of)
        start, definition = max(fitting, key=len), entry.definition
        # Within a module, the order is the source's, but with the names of a package first.
        order = entry.names[0].count("."), definition.module.path, definition.lineno
        placed.append(((list(starts).index(start), *order), starts[start], entry))
    for _, title, entry in sorted(placed, key=lambda it: it[0]):
        topics[title].entries.append(entry)
    return list(topics.values())


def overview(topics: list[Topic]) -> str:
    rows = ["| Page | Begins with |", "| --- | --- |"]
    for topic in topics:
        first = topic.entries[:4]
        links = ", ".join(f"[`{it.names[0].rpartition('.')[2]}`][{it.anchor}]" for it in first)
        rows.append(f"| [{topic.title}]({topic.address}) | {links} |")
    return "\n".join(rows)
