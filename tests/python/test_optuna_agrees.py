"""The same scripts on Optuna itself and on `stretto.optuna` must give the same."""

import math
import random
import warnings

import optuna as real
import pandas as pd
import pytest

import stretto
from stretto import optuna

TIMES = ["datetime_start", "datetime_complete", "duration"]


def records(study):
    def record(it):
        distributions = {name: vars(one) for name, one in it.distributions.items()}
        curve = repr(it.intermediate_values)
        return it.number, it.state.name, it.values, it.params, it.user_attrs, curve, distributions

    return list(map(record, study.trials))


def agree(script):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        ours, theirs = script(optuna), script(real)
    assert records(ours) == records(theirs)
    tables = [it.trials_dataframe() for it in (ours, theirs)]
    tables = [it.drop(columns=TIMES).filter(regex="^(?!system_attrs)") for it in tables]
    pd.testing.assert_frame_equal(*tables)
    return ours, theirs


PRUNERS = [
    lambda it: it.MedianPruner(),
    lambda it: it.MedianPruner(2, 3, 2, n_min_trials=3),
    lambda it: it.PercentilePruner(25, n_startup_trials=0, interval_steps=3),
    lambda it: it.ThresholdPruner(0.1, 0.95, 2, 2),
    lambda it: it.PatientPruner(None, 1),
    lambda it: it.PatientPruner(it.MedianPruner(2), 1, 0.05),
    lambda it: it.NopPruner(),
]


@pytest.mark.parametrize("direction", ["minimize", "maximize"])
@pytest.mark.parametrize("pruner", PRUNERS)
def test_pruners_decide_alike(pruner, direction):
    def script(library):
        def objective(trial):
            dice = random.Random(trial.number)
            for step in range(trial.number % 2, 12, 1 + trial.number % 3):
                trial.report(math.nan if dice.random() < 0.05 else round(dice.random(), 2), step)
                if trial.should_prune():
                    raise library.TrialPruned
            return dice.random()

        study = library.create_study(direction=direction, pruner=pruner(library.pruners))
        study.optimize(objective, n_trials=60)
        return study

    ours, theirs = agree(script)
    assert ours.best_trial.number == theirs.best_trial.number


def every_ending(library, trial):
    x = trial.suggest_float("x", 0, 1, step=0.3)
    trial.suggest_int("n", 1, 10, step=4)
    if trial.suggest_categorical("c", [None, True, "a", 2.5]) == "a":
        trial.suggest_float("rate", 1e-3, 1, log=True)
    trial.set_user_attr("double", [x, x])
    trial.report(x, 3)
    ending = trial.number % 6
    if ending < 2:
        raise [library.TrialPruned, KeyError][ending]
    return [math.nan, None, [1, 2], x][ending - 2]


def enqueue_twelve(study):
    for at in range(12):
        values = {
            "x": [0.3, 0.9, 5][at % 3],
            "n": 5,
            "c": [None, True, "a", 2.5][at % 4],
            "rate": 0.01,
        }
        study.enqueue_trial(values, {"at": at} if at % 2 else None)


@pytest.mark.parametrize("jobs", [1, 2])
def test_every_ending_is_recorded_alike(jobs):
    def script(library):
        study = library.create_study()
        enqueue_twelve(study)
        study.optimize(lambda it: every_ending(library, it), 11, n_jobs=jobs, catch=KeyError)
        return study

    stretto.init(num_cpus=2)
    ours, theirs = agree(script)
    assert (ours.best_value, ours.best_params) == (theirs.best_value, theirs.best_params)


def test_ask_and_tell_several_directions_and_constraints():
    def script(library):
        study, dice = library.create_study(directions=["minimize", "maximize"]), random.Random(0)
        study.set_metric_names(["size", "accuracy"])
        asked = [study.ask({"k": library.distributions.IntDistribution(4, 4)}) for _ in range(30)]
        for trial in asked:
            trial.set_constraint("memory", dice.choice([-1, 0, 1]))
            if trial.number % 7:
                study.tell(trial.number, [dice.randint(0, 5), dice.randint(0, 5)])
            elif trial.number:
                study.tell(trial, state=library.trial.TrialState.FAIL)
        assert study.tell(1, [0, 0], skip_if_finished=True).number == 1
        domain = {"k": library.distributions.IntDistribution(0, 9)}
        study.add_trial(library.create_trial(values=[9, 9], params={"k": 1}, distributions=domain))
        return study

    ours, theirs = agree(script)
    assert [it.number for it in ours.best_trials] == [it.number for it in theirs.best_trials]


@pytest.mark.parametrize(
    "misuse",
    [
        lambda study: study.best_value,
        lambda study: study.ask().suggest_float("x", 2, 1),
        lambda study: study.ask().suggest_float("x", 0, 1, log=True),
        lambda study: study.ask().suggest_int("x", 1, 9, step=2, log=True),
        lambda study: study.ask().suggest_categorical("x", []),
        lambda study: study.ask().report("fast", 1),
        lambda study: study.ask().report(1, -1),
        lambda study: [study.tell(study.ask(), 1), study.tell(0, 1)],
        lambda study: study.tell(4, 1),
        lambda study: [study.enqueue_trial({"x": "c"}), study.ask().suggest_categorical("x", "ab")],
        lambda study: study.optimize(lambda trial: study.optimize(id, 1), 1),
    ],
)
def test_misuse_raises_the_same_kind_of_error(misuse):
    with pytest.raises((ValueError, TypeError, RuntimeError)) as theirs:
        misuse(real.create_study())
    with pytest.raises(theirs.type):
        misuse(optuna.create_study())


@pytest.mark.filterwarnings("ignore")
def test_a_study_is_imported_goes_on_and_is_exported():
    theirs = real.create_study(study_name="old", storage="sqlite:///old.db", direction="maximize")
    theirs.set_user_attr("data", "iris")
    enqueue_twelve(theirs)
    theirs.optimize(lambda it: every_ending(real, it), n_trials=12, catch=KeyError)
    ours = optuna.create_study(study_name="old", storage="sqlite:///old.db", load_if_exists=True)
    assert records(ours) == records(theirs) and ours.user_attrs == {"data": "iris"}
    assert [it.duration for it in ours.trials] == [it.duration for it in theirs.trials]

    def objective(trial):
        return trial.suggest_float("a", 0, 1) * 9 + trial.suggest_float("b", 0, 1)

    ours = optuna.from_optuna(real.create_study())
    # A search that soon settles on the best "a" leaves it little to explain.
    ours.sampler = optuna.samplers.RandomSampler(seed=0)
    ours.optimize(objective, n_trials=30)
    assert records(ours.to_optuna("sqlite:///new.db")) == records(ours)
    assert list(optuna.importance.get_param_importances(ours)) == ["a", "b"]


SAMPLERS = [
    lambda it: it.TPESampler(seed=3, n_startup_trials=4, constraints_func=lambda trial: [0]),
    lambda it: it.RandomSampler(3),
    lambda it: it.GPSampler(seed=3),
    lambda it: it.CmaEsSampler(seed=3, popsize=4),
    lambda it: it.QMCSampler(seed=3, scramble=True),
    lambda it: it.NSGAIISampler(seed=3),
    lambda it: it.GridSampler({"x": [0.1, 0.5, 0.9], "y": [0.2, 0.4]}, seed=3),
]
HALVING = [lambda it: it.SuccessiveHalvingPruner(), lambda it: it.HyperbandPruner(1, 9)]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("sampler", "pruner"), list(zip(SAMPLERS * 2, PRUNERS + HALVING)))  # noqa: B905
def test_objects_imported_from_optuna_itself_act_as_ours(sampler, pruner):
    def objective(trial):
        x, y = trial.suggest_float("x", 0, 1), trial.suggest_float("y", 0, 1)
        for step in range(9):
            trial.report(x + y * math.sin(step), step)
            if trial.should_prune():
                raise real.TrialPruned
        return x

    def run(library):
        choices = {"sampler": sampler(library.samplers), "pruner": pruner(library.pruners)}
        study = optuna.create_study(**choices)
        study.optimize(objective, n_trials=15)
        return records(study)

    assert run(real) == run(optuna)


def test_an_unused_option_of_optunas_own_sampler_is_named():
    with pytest.warns(UserWarning, match="does not use sigma0=0.3") as said:
        optuna.create_study(sampler=real.samplers.CmaEsSampler(sigma0=0.3, seed=1))
    assert len([it for it in said if "does not use" in str(it.message)]) == 1


def test_storages_imported_from_optuna_itself_name_the_same_folders(tmp_path):
    backend = real.storages.journal.JournalFileBackend(str(tmp_path / "a.log"))
    database = real.storages.RDBStorage(f"sqlite:///{tmp_path}/a.db")
    for storage, file in ((real.storages.JournalStorage(backend), "a.log"), (database, "a.db")):
        study = optuna.create_study(study_name="s", storage=storage)
        assert study.path == f"{tmp_path}/{file}.stretto/s"
