"""FLAML's entry points. Some use no Ray, but take its classes once it looks new enough."""

import sys

import flaml
from flaml import tune


def loss(config):
    return {"loss": (config["x"] - 3) ** 2 + config["n"] / 100 + (config["kind"] == "bad")}


def space(domains):
    return {
        "x": domains.loguniform(0.1, 10),
        "n": domains.qrandint(2, 20, 2),
        "kind": domains.choice(["good", "bad"]),
    }


def check(analysis, count):
    losses = [trial.last_result["loss"] for trial in analysis.trials]
    assert len(losses) == count and len(set(losses)) > count / 2, losses
    assert analysis.best_result["loss"] == loss(analysis.best_config)["loss"] == min(losses)


def fit_automl(**options):
    from sklearn.datasets import load_iris

    rows, labels = load_iris(return_X_y=True)
    automl = flaml.AutoML()
    options |= {"estimator_list": ["rf", "extra_tree"], "eval_method": "holdout", "verbose": 0}
    automl.fit(rows, labels, task="classification", max_iter=6, n_jobs=1, **options)
    assert (automl.predict(rows) == labels).mean() > 0.8


def plain():
    for searcher in ("BlendSearch", "CFO", "RandomSearch"):
        analysis = tune.run(loss, space(tune), search_alg=searcher, num_samples=20, **GOAL)
        check(analysis, 20)
        assert len(analysis.results) == 20
    fit_automl()
    fit_automl(hpo_method="bs")


def plain_asha():
    steps = []

    def learn(config):
        steps.append(0)
        for step in range(1, 9):
            steps[-1] = step
            try:
                tune.report(step=step, **loss(config))
            except StopIteration:
                return

    limits = {"resource_attr": "step", "min_resource": 1, "max_resource": 8, "reduction_factor": 2}
    tune.run(learn, space(tune), scheduler="asha", num_samples=12, **limits, **GOAL)
    assert (min(steps), max(steps)) == (1, 8), steps


def use_ray():
    check(tune.run(loss, space(tune), num_samples=8, use_ray=True, **GOAL), 8)
    fit_automl(use_ray=True, n_concurrent_trials=2)


def blend_search():
    import ray.tune

    for own in (None, space(ray.tune)):
        searcher = flaml.BlendSearch(space=own, low_cost_partial_config={"n": 2}, **GOAL)
        config = None if own else space(ray.tune)
        check(ray.tune.run(loss, config=config, search_alg=searcher, num_samples=12, **GOAL), 12)


GOAL = {"metric": "loss", "mode": "min"}
globals()[sys.argv[1]]()
