"""Objectives that are evaluated once: the BBOB functions, and live scikit-learn models."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

# ("float" or "int", low, high, log), or a list of choices.
Domain = tuple[str, float, float, bool] | list[Any]


@dataclass
class Objective:
    name: str
    space: dict[str, Domain]
    loss: Callable[[dict[str, Any]], float]


def bbob(dimension: int, seed: int) -> list[Objective]:
    """All 24, as the `ioh` package has them. Each seed moves and turns them anew."""
    import ioh

    def objective(number: int) -> Objective:
        problem = ioh.get_problem(number, instance=seed + 1, dimension=dimension)
        space: dict[str, Domain] = {f"x{i}": ("float", -5, 5, False) for i in range(dimension)}
        return Objective(
            f"f{number}/{dimension}d",
            space,
            lambda config: problem([config[name] for name in space]) - problem.optimum.y,
        )

    return [objective(number) for number in range(1, 25)]


def live(seed: int) -> list[Objective]:
    """Models on scikit-learn's own small data sets, scored on a third that the seed holds out."""
    from sklearn import datasets, ensemble, linear_model, metrics, preprocessing, svm, tree
    from sklearn.model_selection import train_test_split

    def objective(
        name: str, load: Any, make: Any, score: Any, space: dict[str, Domain]
    ) -> Objective:
        features, targets = load(return_X_y=True)
        features = preprocessing.scale(features)
        x, x_held, y, y_held = train_test_split(
            features, targets, test_size=1 / 3, random_state=seed
        )
        return Objective(name, space, lambda c: float(score(make(**c).fit(x, y), x_held, y_held)))

    def squared(model: Any, x: Any, y: Any) -> Any:
        return metrics.mean_squared_error(y, model.predict(x))

    def brier(model: Any, x: Any, y: Any) -> Any:
        return metrics.brier_score_loss(y, model.predict_proba(x))

    return [
        objective(
            "SVR/diabetes",
            datasets.load_diabetes,
            lambda **config: svm.SVR(max_iter=20_000, **config),
            squared,
            {
                "C": ("float", 1e-2, 1e4, True),
                "gamma": ("float", 1e-5, 10, True),
                "epsilon": ("float", 1e-2, 100, True),
                "kernel": ["rbf", "sigmoid", "poly"],
            },
        ),
        objective(
            "boosting/diabetes",
            datasets.load_diabetes,
            lambda **c: ensemble.GradientBoostingRegressor(n_estimators=20, random_state=0, **c),
            squared,
            {
                "learning_rate": ("float", 1e-3, 1, True),
                "max_depth": ("int", 1, 8, False),
                "min_samples_leaf": ("int", 1, 64, True),
                "subsample": ("float", 0.2, 1, False),
                "max_features": ("float", 0.1, 1, False),
            },
        ),
        objective(
            "SGD/breast cancer",
            datasets.load_breast_cancer,
            lambda **config: linear_model.SGDClassifier(
                "log_loss", penalty="elasticnet", max_iter=20, tol=None, random_state=0, **config
            ),
            brier,
            {
                "alpha": ("float", 1e-7, 1, True),
                "l1_ratio": ("float", 0, 1, False),
                "eta0": ("float", 1e-5, 10, True),
                "power_t": ("float", 0.1, 0.9, False),
                "learning_rate": ["constant", "invscaling", "optimal"],
            },
        ),
        objective(
            "tree/digits",
            datasets.load_digits,
            lambda **config: tree.DecisionTreeClassifier(random_state=0, **config),
            brier,
            {
                "max_depth": ("int", 1, 20, False),
                "min_samples_leaf": ("int", 1, 64, True),
                "max_features": ("float", 0.05, 1, False),
                "ccp_alpha": ("float", 1e-5, 0.1, True),
                "criterion": ["gini", "entropy"],
            },
        ),
    ]
