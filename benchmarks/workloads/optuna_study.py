"""Prints the trials a second of one stored study."""

import sys
import time

LIBRARY, OBJECTIVE, TRIALS = sys.argv[1], sys.argv[2], int(sys.argv[3])
if LIBRARY == "stretto":
    from stretto import optuna
else:
    import optuna
if OBJECTIVE == "sklearn":
    from sklearn.datasets import load_breast_cancer
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.model_selection import cross_val_score

    DATA = load_breast_cancer(return_X_y=True)


def cheap(trial):
    return sum(trial.suggest_float(f"x{at}", -5, 5) ** 2 for at in range(5))


def python(trial):
    """Keeps the interpreter busy for 50 ms of its own thread's time."""
    until = time.thread_time() + 0.05
    while time.thread_time() < until:
        sum(range(1000))
    return cheap(trial)


def sklearn(trial):
    forest = RandomForestClassifier(
        n_estimators=10,
        max_depth=trial.suggest_int("max_depth", 2, 16),
        max_features=trial.suggest_float("max_features", 0.1, 0.3),
        criterion=trial.suggest_categorical("criterion", ["gini", "entropy"]),
    )
    return -cross_val_score(forest, *DATA, cv=3).mean()


optuna.logging.set_verbosity(optuna.logging.WARNING)
storage = "sqlite:///study.db"
if LIBRARY == "journal":
    storage = optuna.storages.JournalStorage(
        optuna.storages.journal.JournalFileBackend("study.log")
    )
study = optuna.create_study(storage=storage)
started = time.perf_counter()
study.optimize(globals()[OBJECTIVE], n_trials=TRIALS, n_jobs=2)
print(len(study.trials) / (time.perf_counter() - started))
