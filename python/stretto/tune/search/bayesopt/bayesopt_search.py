"""Ray's name for a Gaussian process."""

from collections.abc import Mapping
from typing import Any

from stretto._shared import arguments as _arguments
from stretto.tune.search._foreign import from_bounds
from stretto.tune.search._native import Builtin, Points, warn_unused

__all__ = ["BayesOptSearch"]


class BayesOptSearch(Builtin):
    """`GPSearch`, with the arguments that scripts written for Ray give it.

    Args:
        space: The search space, in which a range may be a `(low, high)` pair. By default it is the
            run's `param_space`.
        metric: The name of the reported value to optimise. By default it is the run's.
        mode: `"min"` or `"max"`. By default it is the run's.
        points_to_evaluate: Configs that run first. The searcher fills in what they leave out.
        utility_kwargs: A dict with the `kind` and `kappa` of `GPSearch`.
        random_state: The seed of the suggestions.
        random_search_steps: How many trials are spread out before it learns.
        verbose: It has no effect.
        patience: It has no effect, since no duplicates are suggested.
        skip_duplicate: It has no effect, for the same reason.
        analysis: The `ExperimentAnalysis` of an earlier run, whose trials it learns from.
        repeat_float_precision: It has no effect, since no duplicates are suggested.
    """

    @_arguments.spell_checked
    def __init__(
        self,
        space: Mapping[str, Any] | None = None,
        metric: str | None = None,
        mode: str | None = None,
        points_to_evaluate: Points = None,
        utility_kwargs: Mapping[str, Any] | None = None,
        random_state: int | None = 42,
        random_search_steps: int = 10,
        verbose: int = 0,
        patience: int = 5,
        skip_duplicate: bool = True,
        analysis: Any = None,
        repeat_float_precision: int = 5,
    ) -> None:
        utility = dict(utility_kwargs or {})
        options = {
            "kind": utility.pop("kind", "ucb" if "kappa" in utility else "ei"),
            "kappa": utility.pop("kappa", None),
            "initial_trials": max(random_search_steps, 1),
        }
        if unused := [name for name, value in utility.items() if value]:
            warn_unused(self, ", ".join(unused), "of the utility, it takes only kind and kappa")
        if (patience, skip_duplicate, repeat_float_precision) != (5, True, 5):
            warn_unused(self, "the arguments about duplicates", "it suggests none")
        space = from_bounds(space, whole=False)
        super().__init__("gp", space, metric, mode, points_to_evaluate, random_state, **options)
        if analysis is not None:
            self.register_analysis(analysis)

    def register_analysis(self, analysis: Any) -> None:
        """Learns from the trials of an earlier run.

        Args:
            analysis: That run's `ExperimentAnalysis`.
        """
        self.add_evaluated_trials(analysis, self.metric or analysis.default_metric or "_metric")
