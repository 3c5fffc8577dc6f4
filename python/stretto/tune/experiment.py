"""Trial, and Ray's oldest way to describe a run."""

from typing import Any

from stretto._api.results.trial import Trial

__all__ = ["Experiment", "Trial"]
# Lets _shared.ray_names give it submodules.
__path__: list[str] = []


class Experiment:
    """A trainable together with arguments of `run`, to give to `run` or `run_experiments`.

    Args:
        name: The name of the run's folder.
        run: The function or `Trainable` class.
        **options: Any arguments of `run`.
    """

    def __init__(self, name: str, run: Any, **options: Any) -> None:
        self.name, self.run_identifier, self.spec = name, run, options
