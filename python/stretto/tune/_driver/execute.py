"""Runs a plan."""

import contextlib
import functools
import importlib.util
import linecache
import os
import signal
import sys
from collections.abc import Callable

from stretto import _core
from stretto._api import runtime as _runtime
from stretto._api import session as _session
from stretto._api.results.run import Run
from stretto._shared import as_ray
from stretto._shared.arguments import refuse_ray_modules
from stretto._shared.cluster import agent
from stretto._shared.job import Job
from stretto._shared.objects import store
from stretto._shared.objects.blob import Blob
from stretto._shared.objects.logs import LoggingSetup
from stretto._shared.objects.pickle_errors import pickled
from stretto._standalone.code import never_reads_first_argument
from stretto._standalone.installed import is_library, is_users_file
from stretto._standalone.packages import HEAVY_PACKAGES
from stretto.tune._driver import kept_python
from stretto.tune._driver.callbacks import Callbacks
from stretto.tune._driver.display import Display, choose_display
from stretto.tune._driver.hooks import Hooks
from stretto.tune._driver.interrupts import Interrupts
from stretto.tune._driver.main_guard import refuse_run_on_import
from stretto.tune._driver.plan import Plan
from stretto.tune._driver.preload import modules_to_preload, named_by, not_yet_imported
from stretto.tune._driver.users_code import UsersCode, keep_record, records_in
from stretto.tune.logger import TBXLoggerCallback

_START_WORKER = (
    "import sys; sys.path[:] = dict.fromkeys(sys.argv[4:] + sys.path[1:]); "
    "from stretto._worker.warm import main; main(*sys.argv[1:4])"
)


def _pickled_trainable(plan: Plan) -> Blob:
    target, parameters = plan.trainable.target, plan.trainable.parameters
    try:
        blob = Blob((target, parameters, plan.definitions))
    except Exception:
        for name, value in parameters.items():
            pickled(value, name)
        pickled(target, plan.trainable.__name__)
        raise
    refuse_ray_modules(plan.trainable.__name__, blob.modules)
    return blob


def _sources_in_memory(blob: Blob) -> dict[str, list[str]]:
    names = {function.__code__.co_filename for function in blob.functions}
    return {name: linecache.getlines(name) for name in names if not os.path.exists(name)}


def _import_path(runtime: _runtime.Runtime) -> list[str]:
    # Absolute, because a trial works in another folder.
    return [os.path.abspath(path) for path in (*runtime._import_paths, *sys.path)]


def _packed_modules(runtime: _runtime.Runtime) -> store.ObjectRef | None:
    if not runtime._platform.spans_machines:
        return None
    roots = list(filter(is_users_file, dict.fromkeys(_import_path(runtime))))
    return store.put(
        _core.pack_modules(roots, runtime._shipped, runtime._excludes, set(sys.modules))
    )


def _copy_and_record(plan: Plan, code: UsersCode) -> store.ObjectRef:
    earlier = (
        records_in(_core.Settings.read(plan.destination.location.run_path)) if plan.resume else []
    )
    keep_record(code.record(), earlier, plan.settings)
    return store.put(code.sources)


def _job(plan: Plan, runtime: _runtime.Runtime) -> Job:
    trainable, preferences = _pickled_trainable(plan), plan.preferences
    blobs, outer = [trainable, *plan.codec.blobs], _session.running and _session.running.job
    refuse_run_on_import({name for blob in blobs for name in blob.imported})
    preload = modules_to_preload(blobs, runtime._preload, runtime._no_preload)
    if outer:
        # A run inside a trial is a part of the outer one, whose code it keeps.
        code, variables = outer.code, outer.variables_set
    else:
        own = UsersCode(_import_path(runtime), [*named_by(blobs), *runtime._preload])
        code = _copy_and_record(plan, own)
        variables = own.variables_set(blobs)
    hook = runtime._setup_hook
    with_care = not_yet_imported(preload) if variables else []
    return Job(
        trainable=store.own_store().add(trainable),
        trainable_needs=trainable.imported if trainable.is_inert else None,
        experiment=plan.settings.name,
        folder=plan.folder,
        argv=list(sys.argv),
        driver_directory=runtime._working_dir or os.getcwd(),
        directory_is_packed=bool(runtime._working_dir),
        working_directory=preferences.working_directory,
        preload=[name for name in preload if name not in with_care],
        preload_with_care=with_care,
        variables_set=variables,
        heavy=HEAVY_PACKAGES.difference(["stretto"], runtime._no_preload),
        code=code,
        logging=LoggingSetup(functools.cache(is_library)),
        sources=_sources_in_memory(trainable),
        rebound=plan.codec.rebound,
        resources=runtime._total(),
        gpus_declared=_session.running.job.gpus_declared
        if _session.running
        else runtime._gpus_declared,
        sees_gangs_gpus=plan.trainable.is_gang and plan.trainable.target.backend._sees_gangs_gpus,
        reuse=preferences.reuse_actors,
        seeded=preferences.seeded,
        checkpoint_frequency=preferences.checkpoint_frequency,
        checkpoint_at_end=preferences.checkpoint_at_end,
        may_pause=plan.settings.may_pause() or preferences.allocator is not None,
        outer_stores=store.addresses() if _session.running else {},
        retired=plan.trainable.retired_parameters(),
        as_ray=as_ray.is_on(),
        start_from=preferences.restore,
        setup_hook=store.put(hook) if hook else outer.setup_hook if outer else None,
        modules=_packed_modules(runtime),
        python=sys.version_info[:2],
    )


def _python() -> list[str]:
    return [sys.executable, *["-O"] * sys.flags.optimize, *["-B"] * sys.dont_write_bytecode]


def _fork_command(folder: str, job: store.ObjectRef, runtime: _runtime.Runtime) -> list[str]:
    """Has the warm Python forked by the one that takes requests in the folder."""
    server = [_core.NESTED_SERVER, folder, str(os.getpid()), store.addresses()[job._place[0]]]
    return [*server, *map(str, job._place), *_import_path(runtime)]


def _worker_command(job: store.ObjectRef, runtime: _runtime.Runtime) -> list[str]:
    if runtime._is_borrowed and not runtime._platform.spans_machines:
        return _fork_command(os.environ["STRETTO_NODE_FOLDER"], job, runtime)
    return [*_python(), "-c", _START_WORKER, *map(str, job._place), *_import_path(runtime)]


def _variables(plan: Plan, runtime: _runtime.Runtime) -> dict[str, str]:
    environment = {**runtime._environment, **plan.environment}
    if "PYTHONHASHSEED" not in os.environ:
        # A set must have the same order after a restore, and on every node.
        hash_seed = 0 if plan.preferences.seeded else plan.settings.trial_seed % 2**32
        environment.setdefault("PYTHONHASHSEED", str(hash_seed))
    return environment


def _kept_python(
    plan: Plan, runtime: _runtime.Runtime, job: Job
) -> contextlib.AbstractContextManager[str]:
    if runtime._platform.spans_machines or _session.running:
        return contextlib.nullcontext("")
    return kept_python.serving(job, _python(), _import_path(runtime), _variables(plan, runtime))


def _has_package(name: str) -> bool:
    return name in sys.modules or importlib.util.find_spec(name) is not None


def _needs_are_known(plan: Plan) -> bool:
    # A trial that starts a trainer takes more than it has asked for.
    may_borrow = "stretto.train.data_parallel_trainer" in sys.modules and not plan.trainable.is_gang
    varies = plan.preferences.resources is not None or plan.preferences.allocator is not None
    return not (may_borrow or varies)


def _options(
    plan: Plan, runtime: _runtime.Runtime, display: Display, job: store.ObjectRef, kept_folder: str
) -> _core.RunOptions:
    preferences = plan.preferences
    options = _core.RunOptions()
    options.folder = plan.destination.location.run_path
    options.set_fleet(
        agent.PROGRAM,
        _worker_command(job, runtime),
        _fork_command(kept_folder, job, runtime) if kept_folder else [],
        [f"{name}={value}" for name, value in _variables(plan, runtime).items()],
        store.own_store().fd,
        preferences.reuse_actors,
        _needs_are_known(plan),
    )
    options.platform = runtime._platform
    location = plan.destination.location
    if location.is_copy:
        patience_s = preferences.sync_timeout
        options.set_store(location.store, location.address, preferences.sync_period, patience_s)
    options.ignores_config = never_reads_first_argument(plan.trainable.target)
    if plan.resume:
        options.set_resume(*plan.resume)
    if plan.most_trials is not None:
        options.most_trials = plan.most_trials
    if plan.change:
        options.change = plan.change
    out, err = preferences.output_files or ("stdout", "stderr")
    asked_for = any(isinstance(it, TBXLoggerCallback) for it in preferences.callbacks)
    tensorboard = asked_for or _has_package("tensorboardX") or _has_package("tensorboard")
    options.set_files(tensorboard, out, err, bool(preferences.output_files))
    options.set_console(
        display.style,
        display.colour,
        runtime._log_to_driver,
        preferences.metric_columns,
        preferences.parameter_columns,
        preferences.status_interval_s,
    )
    return options


def execute(
    plan: Plan,
    on_start: Callable[[Run], None] = lambda run: None,
    runtime: _runtime.Runtime | None = None,
) -> tuple[Run, bool]:
    """Returns the run, and whether Ctrl-C stopped it. `on_start` is given it while it is live."""
    if _core.REPLAY_VARIABLE in os.environ:
        from stretto.tune._driver.replay import replay_in_place_of

        replay_in_place_of(plan)
    runtime = runtime or _runtime.current()
    plan.settings.check(runtime._platform)
    if runtime._platform.spans_machines and _has_package("_ssl"):
        # A process has one libssl, the first that is loaded, and Python may need its own.
        importlib.import_module("_ssl")
    # These references keep the objects in shared memory until the run is over.
    job = _job(plan, runtime)
    job_reference = store.put(job)

    display, interrupts = choose_display(plan.preferences.verbose), Interrupts()
    location = plan.destination.location
    hooks = Hooks(plan, display, interrupts)
    callbacks = Callbacks(plan.preferences.callbacks)
    if plan.preferences.callbacks:
        hooks.observe = callbacks.observe

    location.require_writable()
    with _kept_python(plan, runtime, job) as kept, interrupts, display:
        options = _options(plan, runtime, display, job_reference, kept)
        controller = _core.Controller(plan.settings, options, hooks)
        try:
            plan.codec.start_writing()
            run = Run(controller.view(), plan.codec, location)
            if plan.destination.chosen:
                plan.destination.chosen.write_note(location.folder, run.view.run)
            on_start(run)
            runtime._available = run.view.available
            about = {
                "stop": plan.preferences.stop,
                "num_samples": plan.settings.num_samples,
                "total_num_samples": plan.settings.planned_trials(),
            }
            callbacks.begin(run, **about)
            if hooks.allocate:
                hooks.allocate.run = run
            if hooks.scheduler:
                hooks.scheduler.begin(run, plan.settings.objective, **about)
            controller.run()
        finally:
            runtime._available = lambda: None
            controller.close()
        if hooks.searcher:
            hooks.searcher.save()
        callbacks.end()
        if location.is_copy and hooks.observe:
            run.view.drop_checkpoints()

    if run.view.ran_out_of_time():
        raise SystemExit(128 + signal.SIGTERM)
    if plan.preferences.raise_first_error:
        for error in filter(None, map(run.error, run.view.failed_trials())):
            raise error
    return run, interrupts.received is not None
