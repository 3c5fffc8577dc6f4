from dataclasses import dataclass
from typing import TYPE_CHECKING

from stretto._shared.objects.logs import LoggingSetup
from stretto._shared.objects.store import ObjectRef

if TYPE_CHECKING:
    from stretto._api.checkpoint import Checkpoint


@dataclass
class Job:
    """What the workers of a run are told. It holds none of the user's objects."""

    # The function or class, its parameters, and the script's definitions that configs name.
    trainable: ObjectRef
    # What loading it imports, if that is all that loading it does.
    trainable_needs: set[str] | None
    experiment: str
    folder: str
    argv: list[str]
    driver_directory: str
    # Whether all of it is sent to other nodes, and not only its modules.
    directory_is_packed: bool
    # As in Preferences.
    working_directory: str
    preload: list[str]
    # More to preload, unless they read one of the variables that a trial may set.
    preload_with_care: list[str]
    variables_set: set[str]
    # The packages from which later trials get preloaded what the first ones import.
    heavy: frozenset[str]
    # The text of the user's modules when the run began, by their paths.
    code: ObjectRef
    logging: LoggingSetup
    # The lines of code that is in no file, such as a notebook's cells, for tracebacks.
    sources: dict[str, list[str]]
    rebound: dict[bytes, bytes]
    resources: dict[str, float]
    # Whether the user has declared the GPUs, which then need not exist.
    gpus_declared: bool
    # Whether a rank sees all of its gang's GPUs on its node.
    sees_gangs_gpus: bool
    reuse: bool
    seeded: bool
    checkpoint_frequency: int
    checkpoint_at_end: bool
    # Whether the scheduler has a use for checkpoints.
    may_pause: bool
    # Those of the runs that this one is nested in.
    outer_stores: dict[str, str]
    # Parameters of a function of the retired form.
    retired: list[str]
    # Whether `import ray` gives Stretto.
    as_ray: bool
    # What a trial starts from until it has a checkpoint of its own.
    start_from: "Checkpoint | None"
    # The `worker_process_setup_hook` of a runtime_env.
    setup_hook: ObjectRef | None = None
    # On a cluster: the user's modules, and the version of the Python that has pickled the rest.
    modules: ObjectRef | None = None
    python: tuple[int, int] = (0, 0)
    # On a cluster, `folder` may be a node's stand-in for this one.
    drivers_folder: str = ""
