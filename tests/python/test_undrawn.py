"""No domain or grid reaches a trial undrawn."""

import collections
import dataclasses
import functools
import types

import pytest

from stretto import train, tune
from stretto.train.data_parallel_trainer import DataParallelTrainer
from stretto.tune.search import Searcher


@dataclasses.dataclass
class Settings:
    width: object


def echo(config):
    return {"got": repr(config["x"])}


def got(results):
    return [result.metrics["got"] for result in results]


def test_any_mapping_or_sequence_is_searched(sweep):
    inner = collections.UserDict(
        a=tune.grid_search([1, 2]), b=collections.deque([tune.choice([3])])
    )
    results = sweep(echo, {"x": types.MappingProxyType({"in": inner})})
    assert got(results) == [repr({"in": {"a": a, "b": [3]}}) for a in (1, 2)]


@pytest.mark.parametrize(
    "domain", [tune.uniform(0, 1), tune.grid_search([1]), tune.sample_from(int)]
)
@pytest.mark.parametrize(
    "hold",
    [
        Settings,
        lambda it: types.SimpleNamespace(deep=[{"er": it}]),
        lambda it: functools.partial(print, end=it),
        lambda it: tune.choice([[Settings(it)]]),
    ],
)
def test_an_object_that_holds_one_is_refused(sweep, hold, domain):
    with pytest.raises(TypeError, match=r"param_space\['x'\].* which a trial would get undrawn"):
        sweep(echo, {"x": hold(domain)})


def test_sets_keys_and_parameters_are_refused(sweep):
    for value in ({tune.uniform(0, 1)}, {tune.uniform(0, 1): 1}):
        with pytest.raises(TypeError, match="undrawn"):
            sweep(echo, {"x": value})
    with pytest.raises(TypeError, match="Put it in param_space"):
        sweep(tune.with_parameters(lambda config, lr: 1, lr=tune.uniform(0, 1)))


def test_a_function_that_only_names_a_space_is_a_constant(sweep):
    domain = tune.uniform(0, 1)
    results = sweep(lambda config: config["f"](), {"f": lambda: domain.upper})
    assert results[0].metrics["_metric"] == 1


def test_what_a_function_returns_is_drawn_anew_for_each_trial(sweep):
    shared = collections.OrderedDict(a=[tune.uniform(0, 1)])
    results = sweep(echo, {"x": tune.sample_from(lambda: shared)}, num_samples=3)
    assert len({float(result.config["x"]["a"][0]) for result in results}) == 3


@pytest.mark.parametrize(
    ("value", "message"),
    [(tune.grid_search([1, 2]), "return a tune.choice"), (Settings(tune.randn()), "undrawn")],
)
def test_what_a_function_returns_and_cannot_be_drawn_is_refused(sweep, value, message):
    with pytest.raises((TypeError, ValueError), match=message):
        sweep(echo, {"x": tune.sample_from(lambda: [value])})


def test_a_domain_that_a_searcher_suggests_is_drawn(sweep):
    class Lazy(Searcher):
        def suggest(self, trial_id):
            return {"x": tune.choice([7])}

        def on_trial_complete(self, trial_id, result=None, error=False):
            pass

    assert got(sweep(echo, search_alg=Lazy())) == ["7"]


def test_a_tuner_searches_its_trainers_own_config(sweep):
    trainer = DataParallelTrainer(
        lambda config: train.report({"got": config}),
        train_loop_config={"a": tune.grid_search([{"n": 1}, {"n": 2}]), "b": tune.randn(), "c": 3},
        scaling_config=train.ScalingConfig(num_workers=1),
    )
    results = sweep(trainer, {"train_loop_config": {"b": 0}})
    assert got(results) == [{"a": {"n": n}, "b": 0, "c": 3} for n in (1, 2)]


def test_the_limits_are_the_documented_ones(sweep):
    results = sweep(lambda config: len(config["text"]), {"text": "x" * (17 << 20)})
    assert results[0].metrics["_metric"] == 17 << 20
    with pytest.raises(ValueError, match="more than 4294967295 trials"):
        sweep(echo, {"x": tune.grid_search([1, 2])}, num_samples=2**31)
