"""The Python side of the searchers that are written in C++."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from stretto import _core
from stretto._shared import arguments as _arguments
from stretto._shared.dicts import merged
from stretto._shared.objects import stored_pickles
from stretto._shared.objects.opaque import Codec, encode_metric
from stretto.tune.search.sample import _drawn_seed
from stretto.tune.search.searcher import Searcher, _value_in

Names = str | Sequence[str] | None
Points = Sequence[Mapping[str, Any]] | None


def warn_unused(owner: object, argument: str, why: str) -> None:
    warnings.warn(f"{type(owner).__name__} does not use {argument}: {why}.", stacklevel=4)


class Native(Searcher):
    """Describes a searcher to a run, which builds its own. Called directly, it builds one too."""

    # The space, metric and mode that it last worked with, in a run or before a `save`. They serve
    # only where it is given none.
    former: tuple[Any, Names, Names] = (None, None, None)

    def __init__(
        self,
        name: str,
        space: Any,
        metric: Names,
        mode: Names,
        seed: Any,
        options: dict[str, Any],
    ) -> None:
        super().__init__(metric, mode)
        _arguments.instance("space", space, Mapping, "a dict of tune's domains")
        self.name, self.space, self.options = name, space, options
        self.seed = None if seed is None else _drawn_seed(seed)
        # The folder of the run that it was last given to.
        self.folder: str | None = None
        # Configs with their values, which are None for a failure.
        self._evaluated: list[tuple[Any, Any]] = []
        self._samples = -1
        self._built: tuple[_core.Searcher, Codec] | None = None
        self._count = 0
        # For each trial that has not ended: its number, its config and its reports so far.
        self._live: dict[str, tuple[int, Any, int]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_built": None, "_live": {}}

    def describe(self, metric: Names) -> dict[str, Any]:
        """The options of its Spec. `metric` is the run's."""
        metrics = self.metric or metric or "_metric"
        evaluated = []
        for config, value in self._evaluated:
            if value is None or isinstance(metrics, str):
                evaluated.append((config, None if value is None else {metrics: value}))
            else:
                evaluated.append((config, dict(zip(metrics, value, strict=True))))
        return {**self.options, "metric": self.metric, "mode": self.mode, "evaluated": evaluated}

    def set_search_properties(
        self, metric: str | None, mode: str | None, config: Mapping[str, Any], **spec: Any
    ) -> bool:
        self._metric, self._mode = self.metric or metric, self.mode or mode
        self.space = merged(config or {}, self.space or {})
        self._samples = spec.get("total_num_samples") or -1
        return True

    def take_former_objective(self) -> None:
        if not (self.metric or self.mode):
            _, self._metric, self._mode = self.former

    def _build(self) -> tuple[_core.Searcher, Codec]:
        from stretto.tune._driver.space import to_space

        self.space = self.space or self.former[0] or self.space
        self.take_former_objective()
        if self.space is None:
            raise RuntimeError("The searcher has no space. Pass space=, or give it to a Tuner.")
        settings, codec = _core.Settings(), Codec("")
        settings.space = to_space(self.space, codec)
        settings.searcher = _core.Spec(self.name, self.describe(None), codec.encode)
        settings.search_seed = _drawn_seed(None) if self.seed is None else self.seed
        settings.num_samples = self._samples
        self._count, self._live = 0, {}
        return _core.Searcher(settings), codec

    def suggest(self, trial_id: str) -> Any:
        searcher, codec = self._built = self._built or self._build()
        config = searcher.suggest(codec.decode)
        self._live[trial_id] = (self._count, config, 0)
        self._count += 1
        self.options["points_to_evaluate"] = list(self.options["points_to_evaluate"] or [])[1:]
        return config

    def on_trial_result(self, trial_id: str, result: dict[str, Any]) -> None:
        if self._built and trial_id in self._live:
            number, config, reports = self._live[trial_id]
            self._live[trial_id] = (number, config, reports + 1)
            metrics = {name: value for name, value in result.items() if name != "config"}
            self._built[0].on_result(number, reports + 1, metrics, encode_metric)

    def on_trial_complete(
        self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False
    ) -> None:
        if self._built and trial_id in self._live:
            self.on_trial_result(trial_id, result or {})
            number, config, _ = self._live.pop(trial_id)
            self._built[0].on_ended(number, error)
            value = None if error else _value_in(result, self.metric or "_metric")
            self._evaluated.append((config, value))

    def add_evaluated_point(
        self,
        parameters: dict[str, Any],
        value: Any,
        error: bool = False,
        pruned: bool = False,
        intermediate_values: Sequence[float] | None = None,
    ) -> None:
        if self._live:
            raise RuntimeError("Evaluated points can be added only while no trial is running.")
        if value is None and intermediate_values:
            value = intermediate_values[-1]
        self._evaluated.append((parameters, None if error else value))
        self._built = None

    def save(self, checkpoint_path: str) -> None:
        state = Native(self.name, None, self.metric, self.mode, None, {})
        state._evaluated = list(self._evaluated)
        if self.folder:
            state.restore_from_dir(self.folder)
        left = [] if self.folder else self.options["points_to_evaluate"]
        space, metric, mode = self.former
        space = (space or self.space) if self.folder else (self.space or space)
        former = space, self.metric or metric, self.mode or mode
        with open(checkpoint_path, "wb") as file:
            stored_pickles.dump((state._evaluated, left, former), file)

    def restore(self, checkpoint_path: str) -> None:
        with open(checkpoint_path, "rb") as file:
            state = stored_pickles.load(file)
        if not isinstance(state[0], list):
            raise ValueError(
                f"{checkpoint_path} holds one of Optuna's own studies. Make the OptunaSearch with "
                "the space or sampler that it had, and then restore it."
            )
        self._evaluated, self.options["points_to_evaluate"], *former = state
        self.former = former[0] if former else self.former
        self._built = self.folder = None


class Forwarding(Searcher):
    """Passes every call on to `_inner`."""

    def __init__(self, inner: Searcher) -> None:
        self._inner = inner

    @property
    def metric(self) -> Any:
        return self._inner.metric

    @property
    def mode(self) -> Any:
        return self._inner.mode

    def set_search_properties(
        self, metric: str | None, mode: str | None, config: Mapping[str, Any], **spec: Any
    ) -> bool:
        return self._inner.set_search_properties(metric, mode, config, **spec)

    def suggest(self, trial_id: str) -> Any:
        return self._inner.suggest(trial_id)

    def on_trial_result(self, trial_id: str, result: dict[str, Any]) -> None:
        self._inner.on_trial_result(trial_id, result)

    def on_trial_complete(
        self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False
    ) -> None:
        self._inner.on_trial_complete(trial_id, result, error)

    def add_evaluated_point(
        self,
        parameters: dict[str, Any],
        value: Any,
        error: bool = False,
        pruned: bool = False,
        intermediate_values: Sequence[float] | None = None,
    ) -> None:
        self._inner.add_evaluated_point(parameters, value, error, pruned, intermediate_values)

    def save(self, checkpoint_path: str) -> None:
        self._inner.save(checkpoint_path)

    def restore(self, checkpoint_path: str) -> None:
        self._inner.restore(checkpoint_path)

    def _add_rewards(self, points: Points, rewards: Sequence[Any]) -> None:
        if len(points or []) != len(rewards):
            raise ValueError(
                f"evaluated_rewards has {len(rewards)} values for {len(points or [])} "
                "points_to_evaluate. Give one for each."
            )
        for point, reward in zip(points or [], rewards, strict=True):
            self._inner.add_evaluated_point(dict(point), reward)


class Builtin(Forwarding):
    # For a class whose arguments are the options of the native searcher of this name.
    _algorithm = ""

    def __init__(
        self,
        name: str,
        space: Any,
        metric: Names,
        mode: Names,
        points: Points,
        seed: Any,
        **options: Any,
    ) -> None:
        options["points_to_evaluate"] = points
        super().__init__(Native(name, space, metric, mode, seed, options))

    def _describe(self, arguments: Mapping[str, Any]) -> None:
        options = {name: arguments[name] for name in _core.searcher_options(self._algorithm)}
        common = (arguments[it] for it in ("space", "metric", "mode", "points_to_evaluate", "seed"))
        Builtin.__init__(self, self._algorithm, *common, **options)
