"""Schedulers: they decide which trials go on."""

from stretto.tune.schedulers.async_hyperband import ASHAScheduler, AsyncHyperBandScheduler
from stretto.tune.schedulers.trial_scheduler import FIFOScheduler, TrialScheduler

__all__ = ["ASHAScheduler", "AsyncHyperBandScheduler", "FIFOScheduler", "TrialScheduler"]
