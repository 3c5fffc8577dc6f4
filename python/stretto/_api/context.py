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
    """Facts about the running trial or worker. `get_context` returns it.

    A worker's rank is its number among the processes that train one model together. Outside a
    trial, the names and folders are `None`, and the rank is 0 of 1.
    """

    def get_experiment_name(self) -> str | None:
        """Returns the name of the run."""
        return _session.running.job.experiment if _session.running else None

    def get_trial_id(self) -> str | None:
        """Returns the trial's id, such as `3f9a2_00017`."""
        return _session.running.launch.trial_id if _session.running else None

    def get_trial_name(self) -> str | None:
        """Returns the name that is shown for the trial."""
        return _session.running.launch.trial_name if _session.running else None

    def get_trial_dir(self) -> str | None:
        """Returns the folder that holds the trial's results."""
        if _session.running is None:
            return None
        os.makedirs(_session.running.launch.trial_path, exist_ok=True)
        return _session.running.launch.trial_path

    def get_trial_resources(self) -> PlacementGroupFactory | None:
        """Returns the resources that the trial holds now, with a bundle for each worker."""
        if _session.running is None:
            return None
        launch = _session.running.launch
        return PlacementGroupFactory([launch.request.to_dict()] * max(launch.rank.world_size, 1))

    def get_world_rank(self) -> int:
        """Returns this worker's number among all the workers, from 0."""
        return place()[0]

    def get_world_size(self) -> int:
        """Returns the number of workers."""
        return place()[1]

    def get_local_rank(self) -> int:
        """Returns this worker's number among the workers on its machine, from 0."""
        return int(os.environ.get("LOCAL_RANK", "0"))

    def get_local_world_size(self) -> int:
        """Returns the number of workers on this machine."""
        return int(os.environ.get("LOCAL_WORLD_SIZE") or self.get_world_size())

    def get_node_rank(self) -> int:
        """Returns this machine's number among those that the workers run on, from 0."""
        return int(os.environ.get("NODE_RANK", "0"))

    def get_metadata(self) -> dict[str, Any]:
        """Returns what the trainer was given as `metadata`."""
        return dict(_session.running.metadata) if _session.running else {}


def get_context() -> TuneContext:
    """Returns an object that tells a trial its id, folder, resources and rank.

    Examples:
        ```python
        from stretto import tune

        def train(config):
            context = tune.get_context()
            print(context.get_trial_id(), context.get_trial_dir())

        tune.Tuner(train).fit()
        ```
    """
    return TuneContext()
