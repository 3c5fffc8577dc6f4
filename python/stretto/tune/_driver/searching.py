"""Turns the user's searcher into a native one, or into one that calls it."""

from collections.abc import Mapping
from typing import Any

from stretto import _core
from stretto._shared import arguments as _arguments
from stretto._shared.dicts import merged
from stretto._shared.objects.opaque import Codec
from stretto.tune._driver.preferences import Preferences
from stretto.tune.search import BasicVariantGenerator, ConcurrencyLimiter, Repeater, Searcher
from stretto.tune.search._names import by_name
from stretto.tune.search._native import Forwarding, Native
from stretto.tune.search._wrapper import Wrapper
from stretto.tune.search.sample import _drawn_seed

_CALLS = ("set_search_properties", "suggest", "on_trial_result", "on_trial_complete")


def _is_ours(searcher: Any) -> bool:
    """Whether no subclass has changed what it does in a run."""
    methods = (getattr(searcher, call) for call in _CALLS)
    ours = (Forwarding.__module__, Wrapper.__module__, ConcurrencyLimiter.__module__)
    return all(getattr(method, "__module__", "") in ours for method in methods)


class Search:
    """A `search_alg`, taken apart into the searcher itself and the rules around it."""

    def __init__(self, given: Any) -> None:
        searcher = by_name(given)
        self._options: dict[str, Any] = {}
        self._limits: list[int] = []
        while isinstance(searcher, Forwarding) and _is_ours(searcher):
            self._note_rules(searcher)
            searcher = searcher._inner
        wanted = "one of stretto.tune.search, or a tune.search.Searcher"
        _arguments.instance("search_alg", searcher, (BasicVariantGenerator, Searcher), wanted)
        if isinstance(searcher, BasicVariantGenerator):
            self._note_rules(searcher)
        self._searcher = searcher

    def _note_rules(self, searcher: Any) -> None:
        if isinstance(searcher, Repeater):
            if "repeat" in self._options:
                raise ValueError("A Repeater is inside another. Use one, with the product of both.")
            self._options.update(repeat=searcher.repeat, set_index=searcher._set_index)
        if limit := getattr(searcher, "max_concurrent", 0):
            # Inside a Repeater, it counts configs.
            trials = _arguments.whole("max_concurrent", limit) * self._options.get("repeat", 1)
            self._limits.append(trials)
            if isinstance(searcher, ConcurrencyLimiter) and searcher.batch:
                self._options["batch"] = trials

    def whole_space(self, param_space: Any) -> Any:
        """With the parameters that the searcher was given itself."""
        if not isinstance(self._searcher, Native):
            return param_space
        own = self._searcher.space or (None if param_space else self._searcher.former[0])
        return merged(param_space, own) if own and isinstance(param_space, Mapping) else param_space

    def apply(
        self,
        settings: _core.Settings,
        preferences: Preferences,
        codec: Codec,
        folder: str,
        space: Any,
        more: Mapping[str, Any] | None = None,
    ) -> None:
        """`more` are the options that TuneConfig gives to any searcher."""
        searcher, seed = self._searcher, None
        if isinstance(searcher, BasicVariantGenerator):
            name, options = "random", searcher._options
            if searcher._random_state is not None:
                seed = _drawn_seed(searcher._random_state)
        elif isinstance(searcher, Native):
            metric = settings.objective.metric or (settings.scheduler.options or {}).get("metric")
            if not metric:
                searcher.take_former_objective()
            mode = settings.objective.mode or (settings.scheduler.options or {}).get("mode")
            searcher.former = self.whole_space(space), metric or None, mode or None
            name, options, seed = searcher.name, searcher.describe(metric), searcher.seed
            searcher.folder = folder
        else:
            from stretto.tune._driver.python_searcher import OwnSearcher

            name, options = (
                _core.FRONTEND_ALGORITHM,
                {"metric": searcher.metric, "mode": searcher.mode},
            )
            preferences.searcher = OwnSearcher(searcher, space)
        options = {**options, **self._options}
        for option, value in (more or {}).items():
            if preferences.searcher:
                raise ValueError(
                    f"TuneConfig cannot pass {option}={value!r:.60} on to "
                    f"{type(searcher).__name__}. Give it to the searcher itself."
                )
            if options.get(option) not in (None, [], value):
                raise ValueError(f"Both TuneConfig and the searcher set {option}. Remove one.")
            options[option] = value
        settings.searcher = _core.Spec(name, options, codec.encode)
        if seed is not None:
            settings.search_seed = seed
        if self._limits:
            settings.max_concurrent = min(*self._limits, settings.max_concurrent or 2**62)
