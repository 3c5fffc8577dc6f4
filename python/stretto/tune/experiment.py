"""Trial, and Ray's oldest way to describe a run."""

from typing import Any

from stretto._api.results.trial import Trial

__all__ = ["Experiment", "Trial"]
# Lets _shared.ray_names give it submodules.
__path__: list[str] = []


class Experiment:
    """A trainable with arguments of `tune.run`."""

    def __init__(self, name: str, run: Any, **options: Any) -> None:
        self.name, self.run_identifier, self.spec = name, run, options
