"""`tune.track`, of Ray 0.8."""

from typing import Any

from stretto._api.retired import get_trial_dir as trial_dir
from stretto._api.retired import get_trial_id as trial_id
from stretto._api.retired import get_trial_name as trial_name
from stretto._api.session import report
from stretto.tune.analysis import DEFAULT_MODE_KEY

__all__ = ["log", "trial_dir", "trial_id", "trial_name"]


def log(**metrics: Any) -> None:
    """Scripts of that time name no mode when they want the highest value. The report says so."""
    report({**metrics, DEFAULT_MODE_KEY: "max"})
