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
    #: From 0.
    number: int
    config: dict[str, Any]


class Study:
    """Suggests configs and learns from their values. It starts no process and stores nothing.

    Any number of suggestions may be open at once. Without `num_samples` only a grid has an end.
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
        """None once the grid or the samples are used up."""
        number = self._study.ask()
        return None if number is None else self._suggestion(number)

    def report(self, trial: Suggestion, value: float) -> bool:
        """An intermediate value. False if the scheduler wants the trial stopped."""
        return self._study.report(trial.number, float(value))

    def tell(self, trial: Suggestion, value: float | None = None) -> None:
        """Ends the trial. Without a value, the last one that was reported counts."""
        self._study.tell(trial.number, None if value is None else float(value))

    def fail(self, trial: Suggestion) -> None:
        self._study.fail(trial.number)

    @property
    def best(self) -> tuple[Suggestion, float] | None:
        """Of the trials that have ended, with its value."""
        number = self._study.best()
        return None if number is None else (self._suggestion(number), self._study.value(number))
