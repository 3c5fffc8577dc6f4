"""What a training loop can ask about the checkpoints that it has reported."""

import enum
from dataclasses import dataclass
from typing import Any

from stretto._api import session as _session
from stretto._api.checkpoint import Checkpoint
from stretto.tune.result_grid import ResultGrid


class CheckpointConsistencyMode(enum.Enum):
    """Both are the same: a checkpoint is safe when `report` returns, and none awaits validation."""

    COMMITTED = "COMMITTED"
    VALIDATED = "VALIDATED"


class ReportedCheckpointStatus(enum.Enum):
    COMMITTED = "COMMITTED"


@dataclass
class ReportedCheckpoint:
    checkpoint: Checkpoint
    metrics: dict[str, Any]
    status: ReportedCheckpointStatus = ReportedCheckpointStatus.COMMITTED


def get_all_reported_checkpoints(
    consistency_mode: CheckpointConsistencyMode = CheckpointConsistencyMode.VALIDATED,
    timeout_s: float | None = None,
) -> list[ReportedCheckpoint]:
    """Those that are still kept, the oldest first. It never has to wait."""
    trial = _session.running
    if trial is None:
        return []
    if trial.launch.has_stand_in:
        raise RuntimeError(
            "get_all_reported_checkpoints reads the run's folder, which this node does not share."
        )
    for result in ResultGrid.from_path(trial.job.folder):
        if result.trial_id == trial.launch.trial_id:
            kept = sorted(result.best_checkpoints, key=lambda it: it[0].path)
            return [ReportedCheckpoint(*it) for it in kept]
    raise RuntimeError("get_all_reported_checkpoints works only in the newest run of a folder.")
