"""Searches with the installed Optuna."""

import math
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from stretto._shared.dicts import flattened, merged
from stretto._shared.objects import stored_pickles
from stretto.tune.search import sample
from stretto.tune.search._native import Names, Points
from stretto.tune.search.searcher import Searcher, _value_in

try:
    import optuna
except ImportError:
    raise ImportError(
        "A define-by-run space or a storage needs Optuna itself. Run: pip install optuna"
    ) from None

_State = optuna.trial.TrialState


def _is_plain(value: object) -> bool:
    return value is None or isinstance(value, bool | int | float | str)


def _number(trial: Any, name: str, domain: sample._Numeric) -> Any:
    lower, upper, step, log = domain.lower, domain.upper, domain._q, domain._log
    if domain._kind == "normal":
        raise ValueError(
            f"Optuna has no distribution like {domain!r}. Use tune.uniform for {name}."
        )
    if domain._kind == "real" and not (log and step):
        return trial.suggest_float(name, lower, upper, step=step, log=log)
    step = step or 1
    if domain._kind == "real":
        return step * round(trial.suggest_float(name, lower, upper, log=True) / step)
    first, last = math.ceil(lower / step), int(upper // step) - (step == 1)
    if not log:
        return trial.suggest_int(name, first * step, last * step, step=step)
    return step * trial.suggest_int(name, first, last, log=True)


def _suggested(trial: Any, name: str, space: Any) -> Any:
    """A parameter is named by its path, joined with "/". Objects are chosen by their position."""
    if isinstance(space, optuna.distributions.CategoricalDistribution):
        return trial.suggest_categorical(name, space.choices)
    if isinstance(space, optuna.distributions.FloatDistribution):
        return trial.suggest_float(name, space.low, space.high, step=space.step, log=space.log)
    if isinstance(space, optuna.distributions.IntDistribution):
        return trial.suggest_int(name, space.low, space.high, step=space.step, log=space.log)
    if isinstance(space, sample._Numeric):
        return _number(trial, name, space)
    if isinstance(space, sample.Categorical):
        if all(map(_is_plain, space.categories)):
            return trial.suggest_categorical(name, space.categories)
        position = trial.suggest_categorical(name, range(len(space)))
        return _suggested(trial, f"{name}/{position}", space[position])
    prefix = f"{name}/" if name else ""
    if type(space) is dict:
        return {key: _suggested(trial, f"{prefix}{key}", each) for key, each in space.items()}
    if type(space) in (list, tuple):
        return type(space)(_suggested(trial, f"{prefix}{at}", x) for at, x in enumerate(space))
    return space


class Study(Searcher):
    def __init__(
        self,
        space: Any,
        metric: Names,
        mode: Names,
        points: Points,
        seed: int | None,
        arguments: dict[str, Any],
    ) -> None:
        super().__init__(metric, mode)
        if arguments["sampler"] is None:
            arguments["sampler"] = optuna.samplers.TPESampler(seed=seed)
        self._space, self._points, self._arguments = space, points or [], arguments
        self._study: Any = None
        # Configs with their values, for a study that has yet to be made or told of them.
        self._untold: list[tuple[dict[str, Any], Any]] = []
        self._live: dict[str, Any] = {}

    def set_search_properties(
        self, metric: str | None, mode: str | None, config: Mapping[str, Any], **spec: Any
    ) -> bool:
        self._metric, self._mode = self.metric or metric or "_metric", self.mode or mode
        if not callable(self._space):
            self._space = merged(dict(config or {}), self._space or {})
        return True

    def _open(self) -> Any:
        if not self.mode:
            raise ValueError(
                'Optuna must know what to optimise. Set metric="loss", mode="min" in TuneConfig.'
            )
        modes = [self.mode] if isinstance(self.mode, str) else self.mode
        optuna.logging.set_verbosity(max(optuna.logging.get_verbosity(), optuna.logging.WARNING))
        directions: list[Any] = [f"{mode}imize" for mode in modes]
        study = optuna.create_study(directions=directions, load_if_exists=True, **self._arguments)
        for point in self._points:
            study.enqueue_trial(dict(flattened(point)))
        return study

    def _config_of(self, trial: Any) -> Any:
        if not callable(self._space):
            return _suggested(trial, "", self._space)
        constants = self._space(trial)
        if not isinstance(constants, dict | None):
            raise TypeError(
                "A define-by-run function returns None or a dict of further values, not "
                f"{constants!r:.60}. It only defines the space; the trainable does the training."
            )
        config: dict[str, Any] = {}
        for name, value in (*trial.params.items(), *(constants or {}).items()):
            for key in reversed(name.split("/") if isinstance(name, str) else [name]):
                value = {key: value}  # noqa: PLW2901
            config = merged(config, value)
        return config

    def suggest(self, trial_id: str) -> Any:
        self._study = self._study or self._open()
        for config, value in self._untold:
            self._add(config, value)
        self._untold.clear()
        trial = self._study.ask()
        self._live[trial_id] = trial.number
        return self._config_of(trial)

    def _add(self, config: dict[str, Any], value: Any) -> None:
        fixed = optuna.trial.FixedTrial(dict(flattened(config)))
        try:
            self._config_of(fixed)
        except ValueError as error:
            warnings.warn(f"Optuna is not told of {config!r:.200}. {error}", stacklevel=1)
            return
        values = None if value is None else list(value) if isinstance(value, Sequence) else [value]
        self._study.add_trial(
            optuna.trial.create_trial(
                state=_State.FAIL if values is None else _State.COMPLETE,
                values=values,
                params=fixed.params,
                distributions=fixed.distributions,
            )
        )

    def on_trial_complete(
        self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False
    ) -> None:
        value = None if error else _value_in(result, self.metric or "_metric")
        values: list[Any] = value if isinstance(value, list) else [value]
        failed = value is None or any(map(math.isnan, values))
        outcome = {"state": _State.FAIL} if failed else {"values": values}
        self._study.tell(self._live.pop(trial_id), skip_if_finished=True, **outcome)

    def add_evaluated_point(
        self,
        parameters: dict[str, Any],
        value: Any,
        error: bool = False,
        pruned: bool = False,
        intermediate_values: Sequence[float] | None = None,
    ) -> None:
        self._untold.append((parameters, None if error else value))

    def save(self, checkpoint_path: str) -> None:
        with open(checkpoint_path, "wb") as file:
            stored_pickles.dump((self._study, self._untold, self._live), file)

    def restore(self, checkpoint_path: str) -> None:
        with open(checkpoint_path, "rb") as file:
            self._study, self._untold, self._live = stored_pickles.load(file)
