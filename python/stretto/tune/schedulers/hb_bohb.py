"""BOHB's form of Hyperband."""

from stretto.tune.schedulers.hyperband import HyperBandScheduler

__all__ = ["HyperBandForBOHB"]


class HyperBandForBOHB(HyperBandScheduler):
    """Hyperband that starts with its largest bracket, so that a searcher soon has many results.

    See `HyperBandScheduler` for brackets and rungs. It is usually paired with `TuneBOHB`.

    Args:
        time_attr: The reported value that measures how far a trial has come. All times here are in
            its units. `training_iteration` counts reports, and `time_total_s` seconds.
        metric: The name of the reported value that ranks trials, if the run has no metric.
        mode: `"min"` or `"max"`, if the run has no mode.
        max_t: The most time that a trial gets.
        reduction_factor: One trial in this many passes a rung, which is a point at which trials are
            compared.
        stop_last_trials: Whether trials are stopped at `max_t`.
    """

    _algorithm = "hb_bohb"
