import collections
import itertools
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import stretto
from stretto import tune
from stretto.tune.search import BasicVariantGenerator


@pytest.fixture
def configs(sweep):
    """The configs that the trials received, in order."""

    def received(space, **options):
        def echo(config):
            return {"config_seen": [config]}

        results = sweep(echo, space, reuse_actors=True, verbose=0, **options)
        assert not results.errors
        assert [r.metrics["config_seen"][0] for r in results] == [r.config for r in results]
        return [result.config for result in results]

    return received


def draws(domain, size=2000):
    return domain.sample(size=size, random_state=0)


def test_quantised_floats_are_multiples_and_include_both_ends_at_half_weight():
    counts = collections.Counter(draws(tune.quniform(-10, 10, 1), 20_000))
    assert sorted(counts) == list(range(-10, 11))
    assert all(type(value) is float for value in counts)
    assert 400 < counts[10] < 600 and 850 < counts[0] < 1150
    assert set(draws(tune.quniform(0.1, 0.3, 0.1))) == {0.1, 0.2, 0.3}


def test_integer_bounds():
    assert set(draws(tune.randint(-1, 3))) == {-1, 0, 1, 2}
    assert set(draws(tune.lograndint(1, 5))) == {1, 2, 3, 4}
    assert set(draws(tune.qrandint(1, 4))) == {1, 2, 3}
    counts = collections.Counter(draws(tune.qrandint(1, 15, 5), 3000))
    assert sorted(counts) == [5, 10, 15] and min(counts.values()) > 900
    assert set(draws(tune.qlograndint(2, 8, 2))) == {2, 4, 6, 8}


def test_shapes_of_the_distributions():
    assert np.median(draws(tune.loguniform(1e-4, 1, base=2))) == pytest.approx(1e-2, rel=0.3)
    normal = draws(tune.randn(3, 2))
    assert (np.mean(normal), np.std(normal)) == pytest.approx((3, 2), abs=0.15)
    assert all(value % 0.5 == 0 for value in draws(tune.qrandn(0, 2, 0.5)))


@given(st.floats(1e-9, 1e9), st.floats(0, 1e9), st.booleans())
def test_draws_stay_within_bounds(lower, width, log):
    domain = (tune.loguniform if log else tune.uniform)(lower, lower + width)
    assert all(domain.lower <= value <= domain.upper for value in draws(domain, 20))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: tune.uniform(1, 0), r"tune.uniform\(1, 0\): the lower bound is above"),
        (lambda: tune.loguniform(-4, -1), "lower bound above 0"),
        (lambda: tune.quniform(0.05, 1, 0.1), "0.05 is not a multiple"),
        (lambda: tune.quniform(0, 1, 0), "q must be above 0"),
        (lambda: tune.randint(3, 3), "excluded"),
        (lambda: tune.randint(0.5, 3), "not a whole number"),
        (lambda: tune.uniform(0, float("inf")), "finite"),
        (lambda: tune.uniform("1e-4", 1), "must be a number, not str"),
        (lambda: tune.choice([]), "no values"),
        (lambda: tune.choice("adam"), "takes a list"),
        (lambda: tune.grid_search(3), "takes a list"),
        (lambda: tune.sample_from(3), "takes a function"),
    ],
)
def test_an_invalid_domain_is_refused_where_it_is_written(make, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make()


def test_grids_multiply_with_samples_and_the_first_sorted_key_varies_fastest(configs):
    space = {"b": tune.grid_search("xy"[i] for i in range(2)), "a": {"grid_search": [1, 2, 3]}}
    drawn = configs({**space, "r": tune.uniform(0, 1)}, num_samples=2)
    assert [(c["b"], c["a"]) for c in drawn] == 2 * list(itertools.product("xy", [1, 2, 3]))
    assert len({config["r"] for config in drawn}) == 12


def test_the_shape_of_a_space_is_kept(configs):
    (config,) = configs({"n": {"l": [tune.randint(0, 1), 5], "t": (tune.choice([None]), [1, 2])}})
    assert config == {"n": {"l": [0, 5], "t": (None, [1, 2])}}


def test_choice_gives_the_element_itself_and_samples_inside_it(configs):
    branches = [{"name": "sgd", "momentum": tune.uniform(0, 1)}, {"name": "adam"}]
    space = {"optimizer": tune.choice(branches), "kind": tune.choice([int, collections.Counter])}
    drawn = configs(space, num_samples=30, seed=0)
    assert {config["kind"] for config in drawn} == {int, collections.Counter}
    assert {tuple(c["optimizer"]) for c in drawn} == {("name",), ("name", "momentum")}
    assert all(0 <= c["optimizer"].get("momentum", 0) <= 1 for c in drawn)


def test_sample_from_reads_the_config_in_either_spelling_and_in_any_order(configs):
    space = {
        "first": tune.sample_from(lambda spec: spec.config.nested.last + 1),
        "a": tune.grid_search([1, 2]),
        "plain": tune.sample_from(lambda: tune.choice([7])),
        "nested": {"last": tune.sample_from(lambda config: config["a"] * 10)},
        "pair": (tune.sample_from(lambda config: config["first"]), 0),
    }
    assert configs(space) == [
        {"first": 11, "a": 1, "plain": 7, "nested": {"last": 10}, "pair": (11, 0)},
        {"first": 21, "a": 2, "plain": 7, "nested": {"last": 20}, "pair": (21, 0)},
    ]


def test_a_cycle_of_sample_from_is_named(configs):
    space = {"a": tune.sample_from(lambda c: c["b"]), "b": tune.sample_from(lambda c: c["a"])}
    with pytest.raises(ValueError, match="a -> b -> a"):
        configs(space)


def test_constants_may_be_any_object_and_a_reference_stays_one(sweep):
    reference = stretto.put(np.arange(100_000))

    def use(config):
        assert isinstance(config["data"], stretto.ObjectRef)
        config["array"][0] = 5
        return {"sum": stretto.get(config["data"]).sum() + config["f"](len(config["long"]))}

    space = {
        "data": reference,
        "f": lambda n: -n,
        "long": list(range(5000)),
        "array": np.ones(9999),
    }
    result = sweep(use, space)[0]
    assert result.metrics["sum"] == sum(range(100_000)) - 5000
    assert result.config["data"] == reference and result.config["array"][0] == 1


def test_a_seed_repeats_suggestions_and_the_random_state_of_trials(sweep):
    def draw(config):
        return {"python": random.random(), "numpy": np.random.rand()}

    def run(**options):
        space = {"x": tune.uniform(0, 1), "y": tune.sample_from(lambda: np.random.rand())}
        results = sweep(draw, space, num_samples=4, **options)
        return [(*r.config.values(), r.metrics["python"], r.metrics["numpy"]) for r in results]

    first = run(seed=1)
    assert run(seed=1, reuse_actors=True) == first
    everything = [*first, *run(seed=2), *run(), *run()]
    assert len(set(itertools.chain(*everything))) == 4 * 16


def test_numpys_global_seed_repeats_suggestions(configs):
    def seeded():
        np.random.seed(3)
        return configs({"x": tune.uniform(0, 1)}, num_samples=2)

    assert seeded() == seeded()


def test_preset_points_come_first_and_may_be_partial(configs):
    searcher = BasicVariantGenerator(points_to_evaluate=[{"x": 5, "y": 6}, {"x": 7}])
    space = {"x": tune.uniform(0, 1), "y": tune.uniform(0, 1)}
    drawn = configs(space, search_alg=searcher, num_samples=3)
    assert len(drawn) == 3 and drawn[0] == {"x": 5, "y": 6}
    assert drawn[1]["x"] == 7 and drawn[1]["y"] < 1 and drawn[2]["x"] < 1
