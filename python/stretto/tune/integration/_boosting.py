"""What the callbacks for XGBoost and LightGBM share."""

import os
import tempfile
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from stretto._api import context as _context
from stretto._api import session as _session
from stretto._api.checkpoint import Checkpoint

Metrics = str | Sequence[str] | Mapping[str, str] | None
Postprocessing = Callable[[dict[str, Any]], dict[str, Any]] | None


class RoundReporter:
    def __init__(
        self,
        metrics: Metrics,
        filename: str,
        frequency: int,
        checkpoint_at_end: bool,
        postprocess: Postprocessing,
    ) -> None:
        names = [metrics] if isinstance(metrics, str) else metrics or []
        self._names = dict(names) if isinstance(names, Mapping) else {name: name for name in names}
        self._filename, self._frequency = filename, frequency
        self._checkpoint_at_end, self._postprocess = checkpoint_at_end, postprocess

    def _is_due(self, rounds_done: int) -> bool:
        return self._frequency > 0 and rounds_done % self._frequency == 0

    def _report(self, evaluated: dict[str, Any], model: Any = None) -> None:
        """With the model as a checkpoint, if one is given. That of cross-validation is many."""
        if missing := [name for name in self._names.values() if name not in evaluated]:
            raise KeyError(f"'{missing[0]}' is not evaluated; these are: {', '.join(evaluated)}.")
        metrics = {ours: evaluated[name] for ours, name in self._names.items()} or evaluated
        if self._postprocess:
            metrics = self._postprocess(metrics)
        if not hasattr(model, "save_model") or _context.place()[0] != 0:
            _session.report(metrics)
            return
        with tempfile.TemporaryDirectory() as folder:
            model.save_model(os.path.join(folder, self._filename))
            _session.report(metrics, Checkpoint(folder))
