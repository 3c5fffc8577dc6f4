"""Runs one function on several workers at once."""

import contextlib
import dataclasses
import functools
import glob
import os
from collections.abc import Callable, Mapping
from typing import Any

import stretto.tune  # noqa: F401 (the driver imports it back, so it must come first)
from stretto import _core
from stretto._api import session as _session
from stretto._api.checkpoint import Checkpoint
from stretto._api.configs import RunConfig
from stretto._api.resources import ScalingConfig
from stretto._api.results.result import Result
from stretto._api.results.run import Run
from stretto._api.trainable import Bound
from stretto._api.training import nested
from stretto._api.training.configs import BackendConfig, DataConfig
from stretto._api.training.loop import TrainingLoop, request_for, takes_config
from stretto._shared import arguments as _arguments
from stretto._shared.storage.location import Location
from stretto.exceptions import TrainingFailedError
from stretto.tune._driver.destination import Destination, choose_destination
from stretto.tune._driver.execute import execute
from stretto.tune._driver.plan import Plan
from stretto.tune.integration.ray_train import TuneReportCallback

__all__ = ["DataParallelTrainer"]


def _earlier_run(location: Location) -> Run | None:
    if not _core.newest_run(location.folder):
        return None
    if not _core.Settings.read(location.run_path).training:
        raise ValueError(f"{location.folder} holds a Tuner's run. Choose another name.")
    return Run.open(location)


def _goes_on(earlier: Run) -> bool:
    """Whether it has nothing to lose, or a checkpoint that its loop would load."""
    return not earlier.indices() or earlier.view.would_resume(0)


def _raise_if_interrupted(run: Run, by_ctrl_c: bool) -> None:
    if by_ctrl_c:
        raise KeyboardInterrupt
    if run.view.state() == "interrupted":
        raise TrainingFailedError(
            f"Training was stopped before its end. The results so far are in "
            f"{run.location.address}; fit() under the same name goes on from there."
        )


def _raise_if_failed(run: Run) -> None:
    info, cause = run.view.info(0), run.error(0)
    if cause is None or info.failure is None:
        return
    rank = info.failure.rank
    error = TrainingFailedError(
        f"{'Training' if rank is None else f'Rank {rank}'} failed: {info.failure.summary}\n"
        f"The results so far are in {run.location.address}."
    )
    error.worker_failures = {rank or 0: cause}
    raise error from cause


def _refuse_unused_hooks(trainer: object, backend: BackendConfig | None) -> None:
    for owner, hook in (
        (trainer, "training_loop"),
        (backend, "backend_cls"),
        (backend, "train_func_context"),
    ):
        if hasattr(type(owner), hook):
            raise TypeError(
                f"Stretto would never use {type(owner).__name__}.{hook}, since it has no backend "
                "that the driver runs. Do that work in train_loop_per_worker."
            )


class DataParallelTrainer:
    """Runs one function in several worker processes, which start and stop together.

    It is the base of `TorchTrainer` and `XGBoostTrainer`, and serves for other libraries. You can
    call its `fit`, give it to a `Tuner`, or build and fit it inside a trial.

    Args:
        train_loop_per_worker: The function that each worker runs. It takes no argument, or the
            config.
        train_loop_config: The config that the function is given.
        backend_config: How the workers are connected before the function starts. By default they
            are not.
        scaling_config: How many workers there are, and what each needs. By default there is one.
        run_config: Where the results go, which checkpoints are kept, and whether failures are
            retried.
        datasets: Datasets from `stretto.data`, by name. A worker gets its part of each from
            `train.get_dataset_shard`.
        dataset_config: Which datasets are divided among the workers. By default all are.
        metadata: A dict that the workers can read with `train.get_context().get_metadata()`.
        resume_from_checkpoint: What `train.get_checkpoint()` returns until the run has saved its
            own.
    """

    @_arguments.spell_checked
    def __init__(
        self,
        train_loop_per_worker: Callable[..., Any],
        *,
        train_loop_config: Mapping[str, Any] | None = None,
        backend_config: BackendConfig | None = None,
        scaling_config: ScalingConfig | None = None,
        run_config: RunConfig | None = None,
        datasets: Mapping[str, Any] | None = None,
        dataset_config: DataConfig | None = None,
        metadata: Mapping[str, Any] | None = None,
        resume_from_checkpoint: Checkpoint | None = None,
    ) -> None:
        for name, value, kind in (
            ("train_loop_config", train_loop_config, Mapping),
            ("backend_config", backend_config, BackendConfig),
            ("scaling_config", scaling_config, ScalingConfig),
            ("run_config", run_config, RunConfig),
            ("datasets", datasets, Mapping),
            ("dataset_config", dataset_config, DataConfig),
            ("resume_from_checkpoint", resume_from_checkpoint, Checkpoint),
        ):
            _arguments.instance(
                name, value, kind, "a dict" if kind is Mapping else f"a {kind.__name__}"
            )
        _refuse_unused_hooks(self, backend_config)
        # It refuses a model, a string and the like in the words that a Tuner has for them.
        Bound(train_loop_per_worker)
        takes_config(train_loop_per_worker)
        self.scaling_config = scaling_config or ScalingConfig()
        self.run_config = run_config
        self.datasets = dict(datasets or {})
        self._loop = TrainingLoop(
            type(self).__name__,
            train_loop_per_worker,
            train_loop_config or {},
            backend_config or BackendConfig(),
            self.datasets,
            dataset_config or DataConfig(),
            metadata or {},
            resume_from_checkpoint,
        )
        self._check_datasets()

    @classmethod
    def can_restore(cls, path: "str | os.PathLike[str]", storage_filesystem: Any = None) -> bool:
        """Returns whether a folder holds a trainer's run.

        Args:
            path: The run's folder, which is `<storage_path>/<name>`.
            storage_filesystem: A `pyarrow.fs.FileSystem` that the path lies on. A local path or a
                URI such as `s3://bucket/runs` needs none.
        """
        found = Location.of(path, "path", storage_filesystem).fetched()
        return _core.newest_run(found.folder) > 0 and _core.Settings.read(found.run_path).training

    @classmethod
    def restore(
        cls,
        path: "str | os.PathLike[str]",
        *,
        train_loop_per_worker: Callable[..., Any] | None = None,
        scaling_config: ScalingConfig | None = None,
        run_config: RunConfig | None = None,
        storage_filesystem: Any = None,
        **arguments: Any,
    ) -> "DataParallelTrainer":
        """Returns a trainer whose `fit` goes on with a stored run.

        A run stores no code, so the trainer's arguments are needed again.

        Args:
            path: The run's folder, which is `<storage_path>/<name>`.
            train_loop_per_worker: The function that each worker runs. It is required.
            scaling_config: How many workers there are now, and what each needs. It is required.
            run_config: The run's other settings. Its name and storage are taken from `path`.
            storage_filesystem: A `pyarrow.fs.FileSystem` that the path lies on. A local path or a
                URI such as `s3://bucket/runs` needs none.
            **arguments: Any other arguments of this class's constructor, such as `datasets`.
        """
        location = Location.of(path, "path", storage_filesystem)
        if not cls.can_restore(path, storage_filesystem):
            raise ValueError(f"{location.address} holds no training run.")
        needed = {"scaling_config": scaling_config, "train_loop_per_worker": train_loop_per_worker}
        if missing := [name for name, value in needed.items() if value is None]:
            raise TypeError(f"A run stores no code, so restore needs {', '.join(missing)}=.")
        arguments.update(needed)
        storage, name = os.path.split(location.kept_at(location.folder))
        name += location.run_path.removeprefix(location.folder)
        config = run_config or RunConfig()
        return cls(
            run_config=dataclasses.replace(
                config, name=name, storage_path=storage, storage_filesystem=location.filesystem
            ),
            **arguments,
        )

    def fit(self) -> Result:
        """Runs the workers, and returns the result once all of them have returned.

        Under a name that has been used before, `get_checkpoint()` gives that run's newest
        checkpoint. A loop that loads none makes a new run, and the earlier one stays as it is.

        Raises:
            TrainingFailedError: A worker failed and no retry is left, or the run was stopped.
        """
        host, config = _session.running, self.run_config or RunConfig()
        destination = choose_destination(self._loop.name, config)
        if host:
            folder = nested.folder_for(host, config, destination.location.folder)
            destination.location = destination.location.at(folder).fetched(to_write=True)
        request = self.scaling_config._request()
        plan = self._plan(destination, _earlier_run(destination.location))
        with nested.borrowed(host, request) if host else contextlib.nullcontext() as runtime:
            run, by_ctrl_c = execute(plan, runtime=runtime)
            if run.view.started_afresh():
                destination.location = dataclasses.replace(destination.location, run=0)
                run, by_ctrl_c = execute(self._plan(destination, None), runtime=runtime)
        _raise_if_interrupted(run, by_ctrl_c)
        _raise_if_failed(run)
        return Result(run, 0)

    def _plan(self, destination: Destination, earlier: Run | None) -> Plan:
        config = self.run_config or RunConfig()
        trainable = self._as_trainable()
        # The config goes the way of a trial's, so that the results have it.
        trainable.target = loop = dataclasses.replace(self._loop, config={})
        trainable.resources = None
        options = dict(vars(config))
        if _session.running:
            options["verbose"] = config.verbose or 0
        plan = Plan.new(
            destination, trainable, {"train_loop_config": dict(self._loop.config)}, options
        )
        if plan.settings.space.varies:
            raise ValueError(
                "train_loop_config holds a search space. To tune it, write Tuner(trainer, "
                'param_space={"train_loop_config": ...}).'
            )
        plan.settings.request, plan.settings.training = self.scaling_config._request(), True
        if earlier and (destination.location.run or _goes_on(earlier)):
            stored = _core.Settings.read(destination.location.run_path)
            plan.settings.id_prefix, plan.settings.trial_seed = stored.id_prefix, stored.trial_seed
            plan.resume = (True, True, False)
        elif earlier:
            # The loop loaded none before, and may have been edited to.
            loop.start_from = earlier.newest_checkpoint(0) or loop.start_from
        for callback in config.callbacks or ():
            if isinstance(callback, TuneReportCallback) and (start := callback._start_from()):
                loop.start_from = start
                own = earlier.view.info(0).path if earlier and earlier.indices() else plan.folder
                loop.outdated = frozenset(glob.glob(f"{glob.escape(own)}/checkpoint_*"))
        return plan

    def _check_datasets(self) -> None:
        for name, dataset in self.datasets.items():
            from stretto.data import Dataset

            wanted = "a stretto.data.Dataset, such as from_torch(...) or from_pandas(...)"
            _arguments.instance(f"datasets[{name!r}]", dataset, Dataset, wanted)
        self._loop.data_config._check(self.datasets)

    def _as_trainable(self) -> Bound:
        for name, dataset in self.datasets.items():
            # Here once, and not in every rank of every trial.
            if self._loop.data_config._lists("datasets_to_split", name):
                dataset.count()
        bound = Bound(self._loop)
        bound.resources = functools.partial(request_for, self.scaling_config)
        return bound
