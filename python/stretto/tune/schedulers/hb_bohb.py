"""BOHB's form of Hyperband."""

from stretto.tune.schedulers.hyperband import HyperBandScheduler

__all__ = ["HyperBandForBOHB"]


class HyperBandForBOHB(HyperBandScheduler):
    """Hyperband that starts with its largest bracket, so that a model soon has many results."""

    _algorithm = "hb_bohb"
