"""Where Ray's scripts import Trial from."""

from stretto._results.trial import Trial

__all__ = ["Trial"]
