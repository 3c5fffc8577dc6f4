"""Ask and tell, for a caller who runs the trials."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from stretto import _core
from stretto._api.settings import apply
from stretto._shared import arguments as _arguments
from stretto._shared.objects.opaque import Codec
from stretto.tune._driver import scheduling, searching
from stretto.tune._driver.preferences import Preferences
from stretto.tune._driver.space import to_space
from stretto.tune.search.sample import _drawn_seed

__all__ = ["Study", "Suggestion"]


class Suggestion(NamedTuple):
    """A config that a `Study` wants to have tried.

    Attributes:
        number: The trial's number, from 0.
        config: The values of the hyperparameters.
    """

    number: int
    config: dict[str, Any]


class Study:
    """Suggests configs and learns from their values, for a caller who runs the trials.

    It starts no process and stores nothing. Any number of suggestions may be open at once.

    Args:
        space: The search space, as `param_space` is for a `Tuner`, but without `sample_from`.
        mode: `"min"` if a lower value is better, and `"max"` if a higher one is.
        search_alg: One of Stretto's searchers, or its name.
        scheduler: One of Stretto's schedulers, or its name. It decides what `report` returns.
        num_samples: How many configs to suggest. By default only a grid has an end.
        seed: Makes the suggestions repeatable.

    Examples:
        ```python
        from stretto import tune

        study = tune.Study({"x": tune.uniform(-5, 5)}, num_samples=20)
        while trial := study.ask():
            study.tell(trial, (trial.config["x"] - 2) ** 2)
        print(study.best)
        ```
    """

    @_arguments.spell_checked
    def __init__(
        self,
        space: Mapping[str, Any],
        *,
        mode: str = "min",
        search_alg: Any = "auto",
        scheduler: Any = "fifo",
        num_samples: int | None = None,
        seed: int | None = None,
    ) -> None:
        settings, preferences, self._codec = _core.Settings(), Preferences(), Codec("")
        search = searching.Search(search_alg)
        settings.space = to_space(search.whole_space(space), self._codec)
        settings.search_seed = _drawn_seed(None)
        usual = 1 if settings.space.has_grid else -1
        samples = usual if num_samples is None else num_samples
        apply({"metric": "value", "mode": mode, "num_samples": samples, "seed": seed}, settings)
        search.apply(settings, preferences, self._codec, "", space)
        if scheduling.set_scheduler(settings, scheduler, self._codec) or preferences.searcher:
            raise TypeError(
                "A Study takes Stretto's own searchers and schedulers. Call yours directly."
            )
        if settings.space.has_computed:
            raise ValueError("A Study has no sample_from. Work that value out from the config.")
        self._study = _core.Study(settings)

    def _suggestion(self, number: int) -> Suggestion:
        return Suggestion(number, self._study.config(number, self._codec.decode))

    def ask(self) -> Suggestion | None:
        """Returns the next config to try, or `None` once the grid or the samples are used up."""
        number = self._study.ask()
        return None if number is None else self._suggestion(number)

    def report(self, trial: Suggestion, value: float) -> bool:
        """Records an intermediate value, and returns whether the trial should go on.

        Args:
            trial: What `ask` returned.
            value: Its value so far, such as the loss after an epoch.
        """
        return self._study.report(trial.number, float(value))

    def tell(self, trial: Suggestion, value: float | None = None) -> None:
        """Ends a trial.

        Args:
            trial: What `ask` returned.
            value: Its final value. By default it is the last one that was reported.
        """
        self._study.tell(trial.number, None if value is None else float(value))

    def fail(self, trial: Suggestion) -> None:
        """Ends a trial as failed, so that the searcher avoids such configs.

        Args:
            trial: What `ask` returned.
        """
        self._study.fail(trial.number)

    @property
    def best(self) -> tuple[Suggestion, float] | None:
        """The best trial that has ended, with its value, or `None` if there is none."""
        number = self._study.best()
        return None if number is None else (self._suggestion(number), self._study.value(number))
