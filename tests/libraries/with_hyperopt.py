"""Spaces that are written with hyperopt's `hp`."""

import math

import pytest
from hyperopt import hp
from hyperopt.pyll import scope
from ray import tune
from ray.tune.search.hyperopt import HyperOptSearch

space = {
    "lr": hp.loguniform("lr", math.log(1e-4), math.log(1e-2)),
    "depth": scope.int(hp.quniform("depth", 2, 6, 2)),
    "leaves": hp.uniformint("leaves", 1, 3),
    "seed": hp.randint("seed", 2),
    "model": hp.choice("model", [None, {"widths": (hp.uniform("width", 5, 6), 7)}]),
    "fixed": [1, 2],
}
searcher = HyperOptSearch(space, "loss", "min", n_initial_points=200, random_state_seed=0)
configs = [searcher.suggest(str(number)) for number in range(100)]
assert all(1e-4 <= it["lr"] <= 1e-2 and it["fixed"] == [1, 2] for it in configs)
assert 30 < sum(it["lr"] < 1e-3 for it in configs) < 70
for name, values in {"depth": "2 4 6", "leaves": "1 2 3", "seed": "0 1"}.items():
    assert {repr(it[name]) for it in configs} == set(values.split()), name
assert {it["model"] and int(it["model"]["widths"][0]) for it in configs} == {None, 5}

searcher = HyperOptSearch(space, "loss", "min")
assert len(tune.run(lambda it: {"loss": it["lr"]}, search_alg=searcher, num_samples=2).trials) == 2

shared = hp.uniform("x", 0, 1)
for unread, said in (
    ({"x": hp.lognormal("x", 0, 1)}, "lognormal"),
    ({"x": 1 + shared}, "add"),
    ({"x": shared, "y": shared}, "twice"),
):
    with pytest.raises(TypeError, match=said):
        HyperOptSearch(unread)
