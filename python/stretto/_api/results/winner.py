"""What the reruns of a run's best configs have shown."""

from dataclasses import dataclass, field
from typing import Any

from stretto import _core
from stretto._api.results.result import Result
from stretto._api.results.run import Run


@dataclass(frozen=True)
class Winner:
    """The config with the best mean over the reruns of `TuneConfig(rerun_best=...)`.

    Attributes:
        config: The winning hyperparameters.
        mean: The mean of `values`.
        interval: The 95% confidence interval of that mean.
        values: The last value of each rerun. The value from the search is left out, since it was
            picked for being good.
        beats_start: Whether it is surely better than the first of `points_to_evaluate`. It is
            `None` without one.
        gain: By how much it is better than that first config, if it is another one.
        gain_interval: The 95% confidence interval of the gain.
    """

    config: dict[str, Any]
    mean: float
    interval: tuple[float, float]
    values: tuple[float, ...]
    beats_start: bool | None
    gain: float | None
    gain_interval: tuple[float, float] | None
    _text: str = field(repr=False)

    def __str__(self) -> str:
        return self._text


def winner_of(run: Run) -> Winner | None:
    found, text = _core.winner_of(run.view)
    if found is None:
        return None
    value, gain = found.value, found.gain
    return Winner(
        config=Result(run, found.first).config,
        mean=value.mean,
        interval=(value.low, value.high),
        values=tuple(found.values),
        beats_start=found.beats_starting_config if gain or found.is_starting_config else None,
        gain=gain.mean if gain else None,
        gain_interval=(gain.low, gain.high) if gain else None,
        _text=text,
    )
