"""Ray's name for TPE, and the way to Optuna itself."""

from collections.abc import Mapping, Sequence
from typing import Any

from stretto._shared import arguments as _arguments
from stretto.tune._driver.find_domains import undrawn_in
from stretto.tune.search._foreign import holds_objects_of
from stretto.tune.search._native import Forwarding, Names, Native, Points, warn_unused

__all__ = ["OptunaSearch"]


class OptunaSearch(Forwarding):
    """`TPESearch`, or the installed Optuna if an argument needs that.

    Args:
        space: The search space. By default it is the run's `param_space`. Optuna itself is used if
            it holds Optuna's distributions, or is a function that asks a trial for its parameters.
        metric: The name of the reported value to optimise, or a list of names to search for the
            best trade-offs. By default it is the run's.
        mode: `"min"` or `"max"`, or a list with one for each metric. By default it is the run's.
        points_to_evaluate: Configs that run first. The searcher fills in what they leave out.
        sampler: One of Optuna's samplers. With it, Optuna itself is used.
        study_name: The name of Optuna's study, if Optuna is used.
        storage: One of Optuna's storages. With it, Optuna itself is used.
        seed: Makes the suggestions repeatable. With a `sampler`, give the seed to that instead.
        evaluated_rewards: The known value of each of `points_to_evaluate`. The searcher then learns
            from those configs without running them.
    """

    @_arguments.spell_checked
    def __init__(
        self,
        space: Any = None,
        metric: Names = None,
        mode: Names = None,
        points_to_evaluate: Points = None,
        sampler: Any = None,
        study_name: str | None = None,
        storage: Any = None,
        seed: int | None = None,
        evaluated_rewards: Sequence[Any] | None = None,
    ) -> None:
        points = None if evaluated_rewards else points_to_evaluate
        own_objects = sampler is not None or storage is not None
        if own_objects or callable(space) or holds_objects_of("optuna", space):
            from stretto.tune.search.optuna._study import Study

            if sampler is not None and seed is not None:
                warn_unused(self, "seed", "give it to the sampler")
            study = {"sampler": sampler, "study_name": study_name, "storage": storage}
            super().__init__(Study(space, metric, mode, points, seed, study))
        else:
            super().__init__(
                Native("tpe", space, metric, mode, seed, {"points_to_evaluate": points})
            )
        if evaluated_rewards:
            self._add_rewards(points_to_evaluate, evaluated_rewards)

    @staticmethod
    def convert_search_space(spec: Mapping[str, Any]) -> dict[str, Any]:
        """Returns the searched parts of a space, which `space` takes as they are.

        Args:
            spec: A `param_space`.
        """
        return {key: value for key, value in spec.items() if undrawn_in(value)}

    # FLAML's BlendSearch reads these three.
    @property
    def _space(self) -> Any:
        inner: Any = self._inner
        return inner.space if isinstance(inner, Native) else inner._space

    @property
    def _ot_trials(self) -> Any:
        return vars(self._inner)["_live"]

    @property
    def _sampler(self) -> Any:
        return vars(self._inner).get("_arguments", {}).get("sampler")
