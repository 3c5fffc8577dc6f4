"""Trial, and Ray's oldest way to describe a run."""

from collections.abc import Mapping, Sequence
from typing import Any

from stretto._api.results.trial import Trial

__all__ = ["Experiment", "Trial", "run_experiments"]
# Lets _shared.ray_names give it submodules.
__path__: list[str] = []


class Experiment:
    """A trainable with arguments of `tune.run`."""

    def __init__(self, name: str, run: Any, **options: Any) -> None:
        self.name, self.run_identifier, self.spec = name, run, options


def run_experiments(
    experiments: Experiment | Mapping[str, Mapping[str, Any]] | Sequence[Experiment],
    scheduler: Any = None,
    concurrent: bool = True,
    **options: Any,
) -> list[Trial]:
    """Runs them one after another, each with `tune.run`, and returns all their trials."""
    from stretto.tune.tune import run

    if isinstance(experiments, Mapping):
        experiments = [Experiment(name, **spec) for name, spec in experiments.items()]
    listed = [experiments] if isinstance(experiments, Experiment) else experiments
    return [trial for it in listed for trial in run(it, scheduler=scheduler, **options).trials]
