"""What a trial, or one of a trainer's workers, can ask about itself."""

import os
import sys
from typing import Any

from stretto._api import session as _session
from stretto._api.resources import PlacementGroupFactory


def place() -> tuple[int, int]:
    """This process's rank, and how many there are, whoever started them."""
    trial = _session.running
    if trial and trial.launch.rank.world_size:
        return trial.launch.rank.index, trial.launch.rank.world_size
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    rank = os.environ.get("RANK") or os.environ.get("LOCAL_RANK")
    return (int(rank), int(os.environ.get("WORLD_SIZE", "1"))) if rank else (0, 1)


class TuneContext:
    """Facts about the running trial. Outside a trial each is None, and the rank is 0 of 1."""

    def get_experiment_name(self) -> str | None:
        return _session.running.job.experiment if _session.running else None

    def get_trial_id(self) -> str | None:
        return _session.running.launch.trial_id if _session.running else None

    def get_trial_name(self) -> str | None:
        return _session.running.launch.trial_name if _session.running else None

    def get_trial_dir(self) -> str | None:
        """The trial's results folder."""
        if _session.running is None:
            return None
        os.makedirs(_session.running.launch.trial_path, exist_ok=True)
        return _session.running.launch.trial_path

    def get_trial_resources(self) -> PlacementGroupFactory | None:
        if _session.running is None:
            return None
        launch = _session.running.launch
        return PlacementGroupFactory([launch.request.to_dict()] * max(launch.rank.world_size, 1))

    def get_world_rank(self) -> int:
        return place()[0]

    def get_world_size(self) -> int:
        return place()[1]

    def get_local_rank(self) -> int:
        return int(os.environ.get("LOCAL_RANK", "0"))

    def get_local_world_size(self) -> int:
        return int(os.environ.get("LOCAL_WORLD_SIZE") or self.get_world_size())

    def get_node_rank(self) -> int:
        return int(os.environ.get("NODE_RANK", "0"))

    def get_metadata(self) -> dict[str, Any]:
        """What the trainer was given as `metadata`."""
        return dict(_session.running.metadata) if _session.running else {}


def get_context() -> TuneContext:
    return TuneContext()
