"""Ray's name for TPE, and the way to Optuna itself."""

from collections.abc import Mapping, Sequence
from typing import Any

from stretto._shared import arguments as _arguments
from stretto.tune._driver.find_domains import undrawn_in
from stretto.tune.search._foreign import holds_objects_of
from stretto.tune.search._native import Forwarding, Names, Native, Points, warn_unused

__all__ = ["OptunaSearch"]


class OptunaSearch(Forwarding):
    """Stretto's TPE, under Optuna's arguments.

    It uses the installed Optuna instead if it is given a `sampler`, a `storage`, or a `space` that
    is a define-by-run function or holds Optuna's distributions.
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
        """The parts of a `param_space` that are searched, which `space` takes as they are."""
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
