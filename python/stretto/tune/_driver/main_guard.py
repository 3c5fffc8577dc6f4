"""Refuses a run that an import starts, if its trials would make the same import."""

import traceback
from collections.abc import Collection

from stretto._api import runtime as _runtime


def refuse_run_on_import(imported_by_trials: Collection[str]) -> None:
    """Each trial would start the run again, and so would each of that run's trials."""
    is_in_trial = _runtime.inherited_resources is not None
    for frame, line in traceback.walk_stack(None):
        spec = frame.f_globals.get("__spec__")
        if frame.f_code.co_name != "<module>" or not getattr(spec, "_initializing", False):
            continue
        name = frame.f_globals["__name__"]
        if is_in_trial or any(f"{it}.".startswith(f"{name}.") for it in imported_by_trials):
            raise RuntimeError(
                f"Importing {name} starts a run, at line {line} of {frame.f_code.co_filename}. "
                f"Trials import {name} too, so each of them would start another. Put the code that "
                'starts the run under `if __name__ == "__main__":`.'
            )
