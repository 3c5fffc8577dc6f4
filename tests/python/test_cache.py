"""@stretto.cache."""

import argparse
import multiprocessing
import os
import pickle
import random
import signal
import threading

import numpy as np
import pytest

import stretto
from stretto import tune
from support import codes, first_time, note, notes, wait_until

MIB = 2**20
settings = argparse.Namespace(length=0)


def values(results, name="value"):
    assert results.num_errors == 0, results.errors[0]
    return [result.metrics[name] for result in results]


def mapped_file(address):
    with open("/proc/self/maps") as lines:
        for line in lines:
            span, _, _, _, inode, *name = line.split()
            start, end = (int(it, 16) for it in span.split("-"))
            if start <= address < end:
                return inode if "memfd" in "".join(name) else None
    return None


@stretto.cache
def in_a_module(log, size):
    note(log, size)
    return np.zeros(size)


def sum_in_a_child(log):
    return float(in_a_module(log, MIB).sum())


def test_outside_a_run_it_remembers():
    calls = []

    @stretto.cache
    def double(items, times=2):
        """Its own docstring."""
        calls.append(items)
        return items * times

    assert double([1]) is double(items=[1], times=2)
    assert (double((1,)), double(1), double(1.0), double(1)) == ((1, 1), 2, 2.0, 2)
    assert len(calls) == 4
    assert (double.__name__, double.__doc__) == ("double", "Its own docstring.")
    assert pickle.loads(pickle.dumps(in_a_module)) is in_a_module
    with pytest.raises(TypeError, match="no brackets"):
        stretto.cache(128)


@pytest.mark.parametrize("reuse", [False, True])
def test_each_result_is_computed_once_and_writes_stay_private(sweep, tmp_path, capsys, reuse):
    @stretto.cache
    def load(size):
        note(tmp_path / "computed", size)
        # The other slot's trial has to wait for it.
        wait_until(lambda: len(notes(tmp_path / "started")) > 1)
        return {"numbers": np.zeros(size), "names": []}

    def train(config):
        note(tmp_path / "started", 1)
        data = load(config["size"])
        before = data["numbers"].sum() + len(data["names"])
        file = mapped_file(data["numbers"].ctypes.data)
        data["numbers"] += 1
        data["names"].append("mine")
        assert load(config["size"]) is data
        return {"value": before, "file": file}

    space = {"size": tune.grid_search([MIB] * 3 + [3] * 3)}
    results = sweep(train, space, reuse_actors=reuse, verbose=1)
    assert values(results) == [0] * 6
    assert sorted(notes(tmp_path / "computed")) == [(str(MIB),), ("3",)]
    assert len({*values(results, "file")[:3]} - {None}) == 1
    assert "Cache: 2 calls computed, 4 shared; at most 8 MiB" in capsys.readouterr().out


def test_arrow_and_strided_arrays_are_not_copied(sweep):
    import pyarrow

    @stretto.cache
    def load():
        return pyarrow.table({"x": np.arange(MIB)}), np.ones((MIB, 4))[:, ::2]

    def train(config):
        table, array = load()
        addresses = [table["x"].chunk(0).buffers()[1].address, array.ctypes.data]
        return {"value": all(map(mapped_file, addresses)), "sum": array.sum()}

    results = sweep(train, num_samples=2)
    assert values(results) == [True, True]
    assert values(results, "sum") == [2 * MIB] * 2


@pytest.mark.torch
def test_a_model_keeps_its_ties_and_marks_and_is_not_copied(sweep):
    import torch

    @stretto.cache
    def load():
        model = torch.nn.Sequential(torch.nn.Linear(256, 256), torch.nn.Linear(256, 256))
        model[1].weight = model[0].weight
        model[0].weight.is_marked = True
        return model, torch.arange(2.0**16).reshape(4, 64, 256).permute(2, 0, 1), torch.tensor(3)

    def train(config):
        model, turned, scalar = load()
        weight = model[0].weight
        assert weight is model[1].weight
        assert weight.is_marked
        assert torch.equal(turned, torch.arange(2.0**16).reshape(4, 64, 256).permute(2, 0, 1))
        assert (turned.stride(), scalar.shape, scalar.item()) == ((1, 2**14, 256), (), 3)
        assert mapped_file(weight.data_ptr())
        assert mapped_file(turned.data_ptr())
        before = weight.sum().item()
        model(torch.ones(256)).sum().backward()
        torch.optim.SGD(model.parameters(), lr=1).step()
        assert weight.sum().item() != before
        return {"value": before}

    assert len(set(values(sweep(train, num_samples=3)))) == 1


@pytest.mark.parametrize("fate", ["raises", "is killed", "is suspended"])
def test_the_next_trial_computes_if_the_first_does_not(sweep, tmp_path, fate):
    @stretto.cache
    def load():
        if first_time(tmp_path / "first"):
            wait_until(lambda: len(notes(tmp_path / "started")) > 1)
            if fate == "raises":
                raise KeyError
            if fate == "is killed":
                os.kill(os.getpid(), signal.SIGKILL)
            tune.report({"value": 0})
        return 7

    def train(config):
        note(tmp_path / "started", 1)
        return {"value": load()}

    scheduler = "asha(promote=true,max_t=2)" if fate == "is suspended" else None
    results = sweep(train, num_samples=2, scheduler=scheduler, metric="value", mode="max")
    assert results.get_best_result().metrics["value"] == 7
    assert results.num_errors == (fate == "raises") or fate == "is killed"


def test_what_a_function_reads_from_around_it_is_part_of_the_key(sweep):
    def length():
        return settings.length

    @stretto.cache
    def from_a_global():
        return length()

    def train(config):
        @stretto.cache
        def from_a_closure():
            return config["x"]

        settings.length = config["x"]
        return {"value": [from_a_global(), from_a_closure()]}

    results = sweep(train, {"x": tune.grid_search([1, 2, 1])})
    assert values(results) == [[1, 1], [2, 2], [1, 1]]


def test_no_draw_depends_on_which_trial_computes(sweep):
    @stretto.cache
    def split():
        return random.random(), np.random.rand()

    def train(config):
        return {
            "value": split() if config["splits"] else None,
            "own": [random.random(), np.random.rand()],
        }

    runs = [
        sweep(train, {"splits": tune.grid_search(splits)}, seed=1, cpus=1, name=f"run{at}")
        for at, splits in enumerate([[True, True], [False, True]])
    ]
    assert values(runs[0])[0] == values(runs[1])[1]
    assert values(runs[0], "own") == values(runs[1], "own")


def test_a_trials_children_share_it(sweep, tmp_path):
    def train(config):
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            return {"value": pool.apply(sum_in_a_child, [tmp_path / "log"])}

    assert values(sweep(train, num_samples=2)) == [0, 0]
    assert len(notes(tmp_path / "log")) == 1


def test_its_memory_is_bounded(sweep, tmp_path):
    def train(config):
        return {"value": len(in_a_module(tmp_path / "log", config["size"]))}

    one, other, large = MIB, MIB + 1, 4 * MIB
    sizes = [one, other, one, MIB + 2, one, other, large, large, one]
    # A trial that has asked for memory is gone, with its locks, before the next starts.
    train = tune.with_resources(train, {"cpu": 1, "memory": 500 * MIB})
    results = sweep(train, {"size": tune.grid_search(sizes)}, cpus=1, cache_memory=20 * MIB)
    assert values(results) == sizes
    assert [int(size) for (size,) in notes(tmp_path / "log")] == [
        one,
        other,
        MIB + 2,
        other,
        large,
        large,
    ]
    assert codes(results) == ["cache-full"]
    assert "in_a_module takes 32 MiB" in results.diagnoses[0].evidence


def test_a_result_that_is_in_use_is_not_dropped(sweep, tmp_path):
    def train(config):
        return {"value": [len(in_a_module(tmp_path / "log", size)) for size in (MIB, MIB + 1)]}

    results = sweep(train, cache_memory=10 * MIB)
    assert values(results) == [[MIB, MIB + 1]]
    assert codes(results) == ["cache-full"]


def test_what_cannot_be_shared_or_compared_is_named(sweep):
    @stretto.cache
    def load(guard=None):
        return {"data": [1], "parts": [argparse.Namespace(lock=threading.Lock())]}

    def train(config):
        load(threading.Lock()) if config["passes"] else load()

    errors = sweep(train, {"passes": tune.grid_search([False, True])}).errors
    assert "load() cannot be shared" in str(errors[0])
    assert "result['parts'][0].lock" in str(errors[0])
    assert "cached by its 'guard'" in str(errors[1])


def test_a_program_shares_it_unless_its_arguments_matter(command, tmp_path):
    (tmp_path / "train.py").write_text(
        """import argparse, stretto
parser = argparse.ArgumentParser()
parser.add_argument("length", type=int)
args = parser.parse_args()

@stretto.cache
def load():
    print(args.length, file=open("log", "a"), flush=True)
    return args.length

assert load() == args.length
print("loss=1")
"""
    )
    command("run", "--param", "x=grid(1,2)", "--samples", 3, "--", "python", "train.py", "{x}")
    assert sorted(notes("log")) == [("1",), ("2",)]
