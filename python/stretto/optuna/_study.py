"""A study: its trials, and the ways to add more."""

import enum
import functools
import logging
import math
import tempfile
import time
import warnings
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from stretto import _core
from stretto._api.asking.distributions import own_distribution
from stretto._api.asking.objective import Evaluation, InWorker, lost_writes_text
from stretto._api.asking.trial import Trial
from stretto._api.trainable import Bound
from stretto._shared import arguments as _arguments
from stretto.optuna import _exchange, _table, pruners, samplers
from stretto.optuna._folder import TRAINABLE, StudyFolder, metric_names
from stretto.optuna._processes import Limits, run_in_processes
from stretto.optuna._session import Session, as_frozen, set_constraints
from stretto.optuna._theirs import own_algorithm
from stretto.optuna.logging import get_logger
from stretto.optuna.trial import FrozenTrial, TrialState
from stretto.tune.run_handle import RunHandle

if TYPE_CHECKING:
    import pandas

Callback = Callable[["Study", FrozenTrial], None]


class StudyDirection(enum.IntEnum):
    """Whether a study wants its objective to be low or high."""

    NOT_SET = 0
    MINIMIZE = 1
    MAXIMIZE = 2


def checked_choices(sampler: Any, pruner: Any) -> tuple[Any, Any]:
    """Each may be given by the name of one of Stretto's algorithms, or as an object of Optuna's."""
    sampler, pruner = own_algorithm(sampler, samplers), own_algorithm(pruner, pruners)
    sampler = samplers.BaseSampler(sampler) if isinstance(sampler, str) else sampler
    pruner = pruners._named(pruner) if isinstance(pruner, str) else pruner
    _arguments.instance("sampler", sampler, samplers.BaseSampler, "one of stretto.optuna.samplers")
    _arguments.instance("pruner", pruner, pruners.BasePruner, "one of stretto.optuna.pruners")
    return sampler, pruner


class Study:
    """A search with its trials. Make one with `create_study` or `load_study`.

    Attributes:
        study_name: Its name.
        sampler: What chooses the parameters.
        pruner: What `Trial.should_prune` asks.
    """

    def __init__(self, folder: StudyFolder, sampler: Any = None, pruner: Any = None) -> None:
        notes = folder.read_notes()
        self._folder, self._modes = folder, notes["modes"]
        self._metrics = metric_names(len(self._modes))
        self.study_name: str = notes["name"]
        self.sampler, self.pruner = sampler, pruner or pruners.MedianPruner()
        self._is_driving = False

    def __reduce__(self) -> tuple[Any, ...]:
        if not self._folder.is_temporary:
            return _at, (self.path, self.sampler, self.pruner)
        about = self._folder.read_notes()
        return _rebuilt, (about, self.get_trials(deepcopy=False), self.sampler, self.pruner)

    @property
    def path(self) -> str:
        """The run's folder, for `stretto dashboard` and the other commands."""
        return self._folder.path

    @property
    def directions(self) -> list[StudyDirection]:
        """For each of the objective's values, whether it is minimized or maximized."""
        return [StudyDirection[f"{mode.upper()}IMIZE"] for mode in self._modes]

    @property
    def direction(self) -> StudyDirection:
        """Whether the objective's one value is minimized or maximized."""
        self._require_one_direction("directions")
        return self.directions[0]

    @property
    def user_attrs(self) -> dict[str, Any]:
        """What `set_user_attr` has stored."""
        return dict(self._folder.read_notes()["user_attrs"])

    def set_user_attr(self, key: str, value: Any) -> None:
        """Keeps a value of your own with the study.

        Args:
            key: Its name in `user_attrs`.
            value: The value to store.
        """
        self._folder.write_notes(user_attrs={**self.user_attrs, key: value})

    @property
    def metric_names(self) -> list[str] | None:
        """What `set_metric_names` has stored, if anything."""
        return self._folder.read_notes()["metric_names"]  # type: ignore[no-any-return]

    def set_metric_names(self, metric_names: Sequence[str]) -> None:
        """Names the columns of values in `trials_dataframe`.

        Args:
            metric_names: A name for each direction.
        """
        if len(metric_names) != len(self._modes):
            raise ValueError(f"The study has {len(self._modes)} directions; give a name for each.")
        self._folder.write_notes(metric_names=list(metric_names))

    @property
    def trials(self) -> list[FrozenTrial]:
        """The records of all the trials, by number."""
        return self.get_trials()

    def get_trials(
        self, deepcopy: bool = True, states: Container[TrialState] | None = None
    ) -> list[FrozenTrial]:
        """Returns the records of the trials, by number.

        Args:
            deepcopy: `False` is quicker, and returns records that you must not change.
            states: The states of the trials that count. With `None`, all do.
        """
        trials = list(self._folder.trials(self._metrics))
        for number, running in self._folder.running.items():
            trials[number] = as_frozen(running)
        chosen = [it for it in trials if states is None or it.state in states]
        return [it._copy() for it in chosen] if deepcopy else chosen

    @property
    def best_trials(self) -> list[FrozenTrial]:
        """The trials that meet their constraints, and that no other beats in every direction."""
        trials = self._feasible_trials()
        signs = [1 if mode == "min" else -1 for mode in self._modes]
        losses = [[s * v for s, v in zip(signs, it.values or (), strict=True)] for it in trials]
        return [trials[at]._copy() for at in sorted(_core.pareto_front(losses))]

    @property
    def best_trial(self) -> FrozenTrial:
        """The completed trial with the best value, among those that meet their constraints."""
        self._require_one_direction("best_trials")
        if not (trials := self._feasible_trials()):
            raise ValueError("No trial has completed yet, or none that meets its constraints.")
        return (min if self._modes[0] == "min" else max)(trials, key=lambda it: it.values)._copy()  # type: ignore[arg-type,return-value]

    @property
    def best_params(self) -> dict[str, Any]:
        """The parameters of the best trial."""
        return self.best_trial.params

    @property
    def best_value(self) -> float:
        """The value of the best trial."""
        return self.best_trial.value  # type: ignore[return-value]

    def trials_dataframe(
        self, attrs: Sequence[str] = _table.COLUMNS, multi_index: bool = False
    ) -> "pandas.DataFrame":
        """Returns a pandas DataFrame with a row for each trial.

        Args:
            attrs: The attributes of a `FrozenTrial` that become columns.
            multi_index: If true, a column is named by a pair, such as `("params", "lr")`, and not
                `params_lr`.
        """
        names = self.metric_names or (range(len(self._modes)) if self._modes[1:] else [""])
        return _table.trials_table(self.get_trials(deepcopy=False), attrs, names, multi_index)

    def to_optuna(self, storage: Any = None) -> Any:
        """Returns a copy as a study of Optuna itself, which must be installed.

        Args:
            storage: One of Optuna's storages, to keep the copy in. By default it is in memory.
        """
        return _exchange.exported(self, self.get_trials(), storage)

    def optimize(
        self,
        func: Callable[[Trial], Any],
        n_trials: int | None = None,
        timeout: float | None = None,
        n_jobs: int = 1,
        catch: Iterable[type[BaseException]] | type[BaseException] = (),
        callbacks: Iterable[Callback] | None = None,
        gc_after_trial: bool = False,
        show_progress_bar: bool = False,
    ) -> None:
        """Runs more trials of an objective.

        Args:
            func: The objective. It takes a `Trial`, and returns a number, or one for each
                direction.
            n_trials: How many more trials to run. By default there is no limit.
            timeout: No trial is started after this many seconds.
            n_jobs: With 1, trials run in this process. Otherwise this many run at once, each in a
                process of its own with a share of the CPUs and GPUs. -1 fills the machine.
            catch: The exceptions that only fail their trial. Any other is also raised here.
            callbacks: Functions that are given the study and the record of each trial that has
                ended.
            gc_after_trial: Whether Python's garbage is collected after each trial.
            show_progress_bar: It has no effect.
        """
        if self._is_driving:
            raise RuntimeError("optimize() was called inside this study's optimize().")
        if (jobs := _arguments.whole("n_jobs", n_jobs)) < 1 and jobs != -1:
            raise ValueError(f"n_jobs must be at least 1, or -1 for all, not {jobs}.")
        limits = Limits(
            n_trials, time.monotonic() + (math.inf if timeout is None else timeout), jobs
        )
        evaluation = self._evaluation(func, (catch,) if isinstance(catch, type) else tuple(catch))
        evaluation.collects_garbage = gc_after_trial
        is_here = jobs == 1 and not (isinstance(func, Bound) and func.resources)
        self._folder.ask_to_stop(False)
        self._is_driving = True
        try:
            (self._run_here if is_here else self._run_apart)(
                evaluation, limits, list(callbacks or ())
            )
        finally:
            self._is_driving = False

    def stop(self) -> None:
        """Makes `optimize` start no further trial. Call it from a callback or the objective."""
        self._folder.ask_to_stop(True)

    def ask(self, fixed_distributions: Mapping[str, Any] | None = None) -> Trial:
        """Starts a trial that you run yourself, and end with `tell`.

        Args:
            fixed_distributions: Distributions by name. The trial has values for these in its
                `params` at once.
        """
        if (trial := self._session().ask(by_user=True)) is None:
            raise RuntimeError("The study has tried every point of its grid.")
        for name, distribution in (fixed_distributions or {}).items():
            trial._suggest(name, own_distribution(distribution))
        return trial

    def tell(
        self,
        trial: Trial | int,
        values: float | Sequence[float] | None = None,
        state: TrialState | None = None,
        skip_if_finished: bool = False,
    ) -> FrozenTrial:
        """Ends a trial from `ask`, and returns its record.

        Args:
            trial: The trial, or its number.
            values: Its value, or one for each direction.
            state: `TrialState.PRUNED` or `TrialState.FAIL`, in place of values.
            skip_if_finished: If true, a trial that has already ended is no error.
        """
        number = trial if isinstance(trial, int) else trial.number
        if not 0 <= number < len(self._folder.trials(self._metrics)):
            raise ValueError(f"The study has no trial {number}.")
        if self._record(number).state.is_finished():
            if skip_if_finished:
                return self._record(number)
            raise ValueError(f"Trial {number} has already ended.")
        state = TrialState[state.name] if state is not None else None
        if state is not None and (
            not state.is_finished() or (state is TrialState.COMPLETE) == (values is None)
        ):
            raise ValueError("Tell values, or else the state PRUNED or FAIL.")
        session = self._session()
        running = self._folder.running.get(number) or session.take_up(
            self._folder.as_left(number, self._metrics), number
        )
        session.tell(running, state or TrialState.COMPLETE, values, self._evaluation())
        return self._announced(number)

    def enqueue_trial(
        self,
        params: Mapping[str, Any],
        user_attrs: Mapping[str, Any] | None = None,
        skip_if_exists: bool = False,
    ) -> None:
        """Makes the next trial use given values.

        Args:
            params: Values for some or all of the parameters. The sampler chooses the others.
            user_attrs: Values of your own to keep with that trial.
            skip_if_exists: If true, nothing is added when a trial has had these values already.
        """
        _arguments.instance("params", params, Mapping, "a dict")
        earlier = self.get_trials(deepcopy=False) if skip_if_exists else []
        had = (it.system_attrs.get("fixed_params", it.params) for it in earlier)
        if any(all(k in it and it[k] == v for k, v in params.items()) for it in had):
            return
        if not self._folder.has_driver:
            self._session().enqueue(params, user_attrs or {})
        elif user_attrs:
            raise ValueError(
                "While trials run in other processes, enqueue_trial takes no user_attrs."
            )
        else:
            RunHandle(self.path).add(params)

    def add_trial(self, trial: FrozenTrial) -> None:
        """Adds a trial that ran elsewhere. The sampler learns from it.

        Args:
            trial: A record from `create_trial`, or from another study.
        """
        self._session().add(trial)

    def add_trials(self, trials: Iterable[FrozenTrial]) -> None:
        """Adds several trials, as `add_trial` does.

        Args:
            trials: Their records.
        """
        for trial in trials:
            self.add_trial(trial)

    def _require_one_direction(self, plural: str) -> None:
        if len(self._modes) > 1:
            raise RuntimeError(f"The study has several directions. Use {plural}.")

    def _feasible_trials(self) -> list[FrozenTrial]:
        trials = self._folder.trials(self._metrics)
        return [
            it
            for it in trials
            if it.state is TrialState.COMPLETE
            and not (it.constraints and max(it.constraints.values()) > 0)
        ]

    def _record(self, number: int) -> FrozenTrial:
        return self._folder.trials(self._metrics)[number]._copy()

    def _checked_choices(self) -> tuple[Any, Any]:
        self.sampler, self.pruner = checked_choices(self.sampler, self.pruner)
        return self.sampler, self.pruner

    def _session(self) -> Session:
        sampler, pruner = self._checked_choices()
        writer = functools.partial(self._folder.writer, sampler, pruner)
        writer()
        return Session(self._folder, writer, self._metrics, pruner._prunes, lambda: self)

    def _evaluation(
        self, func: Any = None, catch: tuple[type[BaseException], ...] = ()
    ) -> Evaluation:
        constraints = getattr(self.sampler, "_constraints", None)
        return Evaluation(
            func, catch, constraints and functools.partial(set_constraints, constraints)
        )

    def _announced(self, number: int) -> FrozenTrial:
        trial = self._record(number)
        if trial.state is TrialState.PRUNED:
            get_logger().info("Trial %d was pruned.", number)
        elif trial.state is TrialState.COMPLETE:
            values = ", ".join(f"{it:.6g}" for it in trial.values or ())
            get_logger().info("Trial %d gave %s, with %s.", number, values, trial.params)
        return trial

    def _run_here(self, evaluation: Evaluation, limits: Limits, callbacks: list[Callback]) -> None:
        session, done = self._session(), 0
        try:
            while limits.trials is None or done < limits.trials:
                if time.monotonic() >= limits.deadline or self._folder.is_asked_to_stop():
                    break
                if (trial := session.ask(by_user=False)) is None:
                    break
                session.finish(trial, functools.partial(evaluation.run, trial), evaluation.catch)
                done += 1
                if callbacks or get_logger().isEnabledFor(logging.INFO):
                    record = self._announced(trial.number)
                    for callback in callbacks:
                        callback(self, record)
        finally:
            session.writer().rest()

    def _run_apart(self, evaluation: Evaluation, limits: Limits, callbacks: list[Callback]) -> None:
        if self._folder.running:
            raise RuntimeError(
                f"Trial {min(self._folder.running)} was asked for and is still open. Tell its end "
                "before trials run in other processes."
            )
        sampler, pruner = self._checked_choices()
        given = evaluation.objective
        study = functools.partial(_at, self.path, None, pruner)
        trainable = Bound(InWorker(evaluation, TRAINABLE, self._metrics, 0, pruner._prunes, study))
        if isinstance(given, Bound):
            evaluation.objective = given.target
            trainable.parameters, trainable.resources = given.parameters, given.resources

        def on_end(number: int) -> None:
            for callback in callbacks:
                callback(self, self._record(number))

        due = [it.number for it in self.get_trials(False) if not it.state.is_finished()]
        known = len(self._folder.trials(self._metrics))
        configure = functools.partial(
            self._folder.apply, modes=self._modes, sampler=sampler, pruner=pruner
        )
        run = run_in_processes(
            self._folder, trainable, limits, configure, on_end if callbacks else None
        )
        notes = {
            it: self._folder.notes_of(it) for it in [*due, *range(known, run.view.trial_count())]
        }
        if lost := sorted({name for it in notes.values() for name in it.get("lost_writes", ())}):
            warnings.warn(lost_writes_text(lost), stacklevel=3)
        for number in run.view.failed_trials():
            if (
                number in notes
                and not notes[number].get("is_caught")
                and (error := run.error(number))
            ):
                raise error


def _at(path: str, sampler: Any, pruner: Any) -> Study:
    return Study(StudyFolder.at(path), sampler, pruner)


def new_study(
    path: str | None, name: str, modes: Sequence[str], sampler: Any, pruner: Any
) -> Study:
    """Without a path, it lies in a temporary folder."""
    folder = StudyFolder.at(
        path or tempfile.mkdtemp(prefix="stretto-study-"), is_temporary=not path
    )
    sampler, pruner = checked_choices(
        sampler or samplers.TPESampler(), pruner or pruners.MedianPruner()
    )
    folder.create(name, modes, sampler, pruner)
    return Study(folder, sampler, pruner)


def _rebuilt(notes: dict[str, Any], trials: list[FrozenTrial], sampler: Any, pruner: Any) -> Study:
    study = new_study(None, notes["name"], notes["modes"], sampler, pruner)
    study._folder.write_notes(**notes)
    study.add_trials(trials)
    return study
