"""The settings of a run that only the Python front end reads."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from stretto import _core
from stretto._api.configs import SyncConfig
from stretto._shared.objects.opaque import Codec, Unavailable


@dataclass
class Preferences:
    """The journal stores these by name, so a field is never renamed or removed."""

    reuse_actors: bool = False
    seeded: bool = False
    raise_first_error: bool = False
    checkpoint_frequency: int = 0
    checkpoint_at_end: bool = False
    # "scratch" is a folder of the trial's own, whose files are kept, and "temporary" one whose
    # files are not. The others are "results" and "driver".
    working_directory: str = "scratch"
    verbose: int = 1
    output_files: list[str] = field(default_factory=list)
    metric_columns: list[str] = field(default_factory=list)
    parameter_columns: list[str] = field(default_factory=list)
    status_interval_s: float = 30
    resized_by_scheduler: bool = False
    sync_period: float = SyncConfig.sync_period
    sync_timeout: float = SyncConfig.sync_timeout
    # The variables of worker_runtime_env. Their values may be secrets, and are not stored.
    variables: list[str] = field(default_factory=list)
    # What code each start of the run had; see users_code.py.
    code: list[dict[str, Any]] = field(default_factory=list)
    # The user's own objects.
    restore: Any = None
    callbacks: list[Any] = field(default_factory=list)
    stop: list[Any] = field(default_factory=list)
    scheduler: Any = None
    resources: Callable[..., Any] | None = None
    trial_name_creator: Callable[..., Any] | None = None
    trial_dirname_creator: Callable[..., Any] | None = None
    # A python_searcher.OwnSearcher.
    searcher: Any = None
    # A ResourceChangingScheduler whose function runs in Python.
    allocator: Any = None

    @classmethod
    def stored_in(cls, settings: _core.Settings, codec: Codec) -> "Preferences":
        return cls(**(settings.get_frontend(codec.decode_or_show) or {}))

    def store_in(self, settings: _core.Settings, codec: Codec) -> None:
        for name, value in vars(self).items():
            for item in value if isinstance(value, list) else [value]:
                if isinstance(item, Unavailable):
                    fix = "Wrap the trainable in tune.with_resources"
                    if name == "searcher":
                        fix = "Make its class importable, or start a new run"
                    elif name == "allocator":
                        fix = "Pass scheduler= to Tuner.restore"
                    elif name != "resources":
                        fix = f"Pass {name}= to Tuner.restore"
                    raise ValueError(
                        f"The run's {name} ({item:.80}) could not be stored, or cannot be loaded "
                        f"here. {fix}."
                    )
        stored = {**vars(self), "restore": self.restore and self.restore._without_credentials()}
        settings.set_frontend(stored, codec.encode_if_possible)
