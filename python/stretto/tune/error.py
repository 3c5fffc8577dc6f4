"""Where Ray's scripts import TuneError from."""

from stretto.exceptions import TuneError

__all__ = ["TuneError"]
