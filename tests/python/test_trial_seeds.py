"""Each start of a trial draws the same set-up, and then goes on to new numbers."""

import random
from pathlib import Path

import numpy as np
import pytest

import stretto
from stretto import train, tune
from stretto.train.data_parallel_trainer import DataParallelTrainer
from support import epochs_left, first_time, note, notes, report_with_state, state_in

RETRY = tune.FailureConfig(max_failures=1)


def draw():
    return f"{random.random()},{np.random.random()}"


def one_epoch(log, epoch):
    note(log, "epoch", draw())
    if epoch == 3 and first_time(f"{log}.failed"):
        raise KeyError
    report_with_state({"epoch": epoch}, epoch)


def split_first(log):
    note(log, "split", draw())
    for epoch in epochs_left(4):
        one_epoch(log, epoch)


def checkpoint_first(log):
    epochs = epochs_left(4)
    for _ in range(2):
        split = draw()
    note(log, "split", split)
    for epoch in epochs:
        one_epoch(log, epoch)


def fit_from(epoch, log):
    note(log, "split", draw())
    while (epoch := epoch + 1) <= 4:
        one_epoch(log, epoch)


def loop_in_a_helper(log):
    fit_from(state_in(tune.get_checkpoint(), 0), log)


def drawn(log, kind):
    return [value for what, value in notes(log) if what == kind]


def assert_same_split_and_new_epochs(log):
    first, second = drawn(log, "split")
    assert first == second
    numbers = ",".join(drawn(log, "epoch")).split(",")
    assert len(set(numbers)) == len(numbers) == 10


@pytest.mark.parametrize("options", [{}, {"seed": 1}, {"reuse_actors": True}])
@pytest.mark.parametrize("work", [split_first, checkpoint_first, loop_in_a_helper])
def test_a_function_keeps_its_split_and_repeats_no_epoch(sweep, tmp_path, work, options):
    assert not sweep(lambda _: work(tmp_path / "log"), failure_config=RETRY, **options).errors
    assert_same_split_and_new_epochs(tmp_path / "log")


def test_a_generator_keeps_its_split_and_repeats_no_epoch(sweep, tmp_path):
    log = tmp_path / "log"

    def work(config):
        epochs = epochs_left(4)
        note(log, "split", draw())
        for epoch in epochs:
            note(log, "epoch", draw())
            if epoch == 3 and first_time(f"{log}.failed"):
                raise KeyError
            with tune.checkpoint_dir() as folder:
                Path(folder, "state.json").write_text(str(epoch))
            yield {"epoch": epoch}

    assert not sweep(work, failure_config=RETRY).errors
    assert_same_split_and_new_epochs(log)


def test_a_class_keeps_its_split_and_repeats_no_epoch(sweep, tmp_path):
    log = tmp_path / "log"

    class Model(tune.Trainable):
        def setup(self, config):
            note(log, "split", draw())

        def step(self):
            note(log, "epoch", draw())
            if self.iteration == 2 and first_time(f"{log}.failed"):
                raise KeyError
            return {"should_checkpoint": True, "done": self.iteration == 3}

        def save_checkpoint(self, folder):
            return {}

        def load_checkpoint(self, state):
            pass

    assert not sweep(Model, failure_config=RETRY).errors
    assert_same_split_and_new_epochs(log)


def test_a_rank_keeps_its_split_and_repeats_no_epoch(tmp_path):
    DataParallelTrainer(
        lambda: checkpoint_first(tmp_path / "log"),
        scaling_config=train.ScalingConfig(num_workers=1),
        run_config=train.RunConfig(storage_path=tmp_path, failure_config=RETRY),
    ).fit()
    assert_same_split_and_new_epochs(tmp_path / "log")


def test_a_state_that_the_trial_restores_is_left_to_it(sweep, tmp_path):
    def work(config):
        done, state = state_in(tune.get_checkpoint(), (0, None))
        if state:
            random.setstate((state[0], tuple(state[1]), state[2]))
        for epoch in range(done + 1, 3):
            note(tmp_path / "log", "epoch", random.random())
            if epoch == 2 and first_time(tmp_path / "failed"):
                raise KeyError
            report_with_state({}, (epoch, random.getstate()))

    assert not sweep(work, failure_config=RETRY).errors
    _, failed, repeated = drawn(tmp_path / "log", "epoch")
    assert failed == repeated


def test_functions_taken_from_random_use_the_trials_generator(sweep):
    uniform, normal = random.uniform, np.random.normal
    results = sweep(lambda _: {"a": uniform(0, 1), "b": normal()}, num_samples=2)
    assert len({result.metrics[key] for result in results for key in "ab"}) == 4


def test_a_library_that_the_trial_imports_itself_is_seeded(sweep):
    def work(config):
        import numpy

        return {"drawn": numpy.random.random()}

    stretto.init(num_cpus=1, no_preload=["numpy"])
    first, second = (
        [it.metrics["drawn"] for it in sweep(work, seed=3, num_samples=2)] for _ in range(2)
    )
    assert first == second and first[0] != first[1]


@pytest.mark.torch
def test_torch_keeps_its_split_and_a_seed_reaches_a_prepared_loader(scripts):
    scripts.run(
        """
        import collections, torch
        from torch.utils.data import DataLoader
        from stretto import train, tune
        from stretto.train.torch import TorchTrainer, prepare_data_loader
        from support import *

        def loop():
            epochs = epochs_left(2)
            split = torch.randperm(30).tolist()
            loader = DataLoader(range(30), batch_size=30, shuffle=True)
            prepared = prepare_data_loader(loader, global_batch_size=30)

            def one_epoch(epoch):
                orders = [next(iter(it)).tolist() for it in (loader, prepared)]
                report_with_state({"split": split, "own": orders[0], "shared": orders[1]}, epoch)
                if epoch == 1:
                    raise KeyError

            # As in Lightning, the loop is not in the user's code.
            collections.deque(map(one_epoch, epochs))

        results = tune.Tuner(
            TorchTrainer(loop, scaling_config=train.ScalingConfig(num_workers=1)),
            tune_config=tune.TuneConfig(seed=1, num_samples=2),
            run_config=tune.RunConfig(storage_path=".", failure_config=tune.FailureConfig(1)),
        ).fit()
        (first, resumed), (other, _) = map(rows_on_disk, results)
        assert first["split"] == resumed["split"] != other["split"]
        assert first["own"] != resumed["own"]
        assert resumed["shared"] != first["shared"] != other["shared"]
        """
    )


def test_a_program_gets_the_same_seed_when_it_resumes(command, tmp_path):
    (tmp_path / "job.sh").write_text(
        f"""echo $STRETTO_SEED >> {tmp_path}/seeds
        [ -e {tmp_path}/failed ] && echo loss=0 && exit 0
        touch {tmp_path}/failed $STRETTO_CHECKPOINT_DIR/state
        echo loss=1 checkpoint=state
        exit 1
        """
    )
    command(
        "run", "--metric", "loss", "--mode", "min", "--retries", 1, "--", "sh", tmp_path / "job.sh"
    )
    first, second = notes(tmp_path / "seeds")
    assert first == second
