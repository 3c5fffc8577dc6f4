"""What the callbacks for XGBoost and LightGBM share."""

import os
import tempfile
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

from stretto._api import context as _context
from stretto._api import session as _session
from stretto._api.checkpoint import Checkpoint

Metrics = str | Sequence[str] | Mapping[str, str] | None
Postprocessing = Callable[[dict[str, Any]], dict[str, Any]] | None


class RoundReporter:
    CHECKPOINT_NAME: ClassVar[str]
    # The library's Booster class.
    _booster: ClassVar[Any]

    def __init__(
        self,
        metrics: Metrics = None,
        filename: str | None = None,
        frequency: int = 0,
        checkpoint_at_end: bool = True,
        results_postprocessing_fn: Postprocessing = None,
    ) -> None:
        names = [metrics] if isinstance(metrics, str) else metrics or []
        self._names = dict(names) if isinstance(names, Mapping) else {name: name for name in names}
        self._filename, self._frequency = filename or self.CHECKPOINT_NAME, frequency
        self._checkpoint_at_end, self._postprocess = checkpoint_at_end, results_postprocessing_fn

    @classmethod
    def get_model(cls, checkpoint: Checkpoint | None, filename: str | None = None) -> Any:
        """Loads the library's `Booster` from a checkpoint.

        Args:
            checkpoint: A checkpoint that this callback has saved.
            filename: The name of the model's file, if the callback was given one.
        """
        if checkpoint is None:
            raise ValueError(
                "That report has no checkpoint. The callback saves the last round, which "
                "get_best_result().checkpoint gives. With frequency=1 it saves every round."
            )
        with checkpoint.as_directory() as folder:
            return cls._booster(model_file=os.path.join(folder, filename or cls.CHECKPOINT_NAME))

    def _report(self, evaluated: dict[str, Any], model: Any, rounds: int, *, is_last: bool) -> None:
        """Cross-validation has a model for each fold, and saves none."""
        if missing := [name for name in self._names.values() if name not in evaluated]:
            raise KeyError(f"'{missing[0]}' is not evaluated; these are: {', '.join(evaluated)}.")
        metrics = {ours: evaluated[name] for ours, name in self._names.items()} or evaluated
        if self._postprocess:
            metrics = self._postprocess(metrics)
        is_due = self._frequency > 0 and rounds % self._frequency == 0
        saves = is_due or (is_last and self._checkpoint_at_end)
        if not saves or not isinstance(model, self._booster) or _context.place()[0] != 0:
            _session.report(metrics)
            return
        with tempfile.TemporaryDirectory() as folder:
            model.save_model(os.path.join(folder, self._filename))
            _session.report(metrics, Checkpoint(folder))
