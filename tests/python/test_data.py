"""stretto.data in one process; test_training.py reads it in ranks."""

import itertools
import os
import threading

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stretto import data


def write_files(folder, sizes, group=7):
    folder.mkdir(exist_ok=True)
    for index, (start, stop) in enumerate(itertools.pairwise([0, *itertools.accumulate(sizes)])):
        table = pa.table({"id": np.arange(start, stop)})
        pq.write_table(table, folder / f"{index:02}.parquet", row_group_size=group)
    return folder


def ids(batches):
    return [int(value) for batch in batches for value in batch["id"]]


@given(
    sizes=st.lists(st.integers(0, 60), min_size=1, max_size=5),
    ranks=st.integers(1, 5),
    batch_size=st.integers(1, 20),
    flags=st.tuples(*[st.booleans()] * 4),
    change=st.sampled_from(["none", "map", "filter"]),
)
def test_each_row_is_seen_once_an_epoch(tmp_path_factory, sizes, ranks, batch_size, flags, change):
    shuffled, equal, in_memory, drop_last = flags
    dataset = data.read_parquet(write_files(tmp_path_factory.mktemp("rows"), [*sizes, 9]))
    rows = list(range(sum(sizes) + 9))
    if change == "map":
        dataset = dataset.map(lambda row: row)
    elif change == "filter":
        dataset, rows = dataset.filter(lambda row: row["id"] % 3), [r for r in rows if r % 3]
    dataset = dataset.materialize() if in_memory else dataset
    dataset = dataset.random_shuffle(seed=1) if shuffled else dataset
    shards = dataset.streaming_split(ranks, equal=equal)
    streams = [shard.iter_batches(batch_size=batch_size, drop_last=drop_last) for shard in shards]
    for _ in range(2):
        epoch = [list(stream) for stream in streams]
        assert {len(batches) for batches in epoch} == {len(streams[0])}
        assert all(len(it["id"]) == batch_size for batches in epoch for it in batches[:-1])
        seen = ids(itertools.chain(*epoch))
        each = len(rows) // ranks
        expected = ranks * (each // batch_size * batch_size if drop_last else each)
        assert (
            len(seen)
            == len(set(seen) & set(rows))
            == (expected if equal or drop_last else len(rows))
        )


def test_small_windows_lose_no_row_and_keep_batches_whole(tmp_path):
    dataset = data.read_parquet(write_files(tmp_path / "many", [30_001, 20_000], group=1500))
    shards = dataset.random_shuffle().streaming_split(2)
    epoch = [list(shard.iter_batches(batch_size=1000, memory_budget=1 << 20)) for shard in shards]
    assert [[len(it["id"]) for it in batches] for batches in epoch] == [
        [1000] * 24 + [1001],
        [1000] * 25,
    ]
    assert sorted(ids(itertools.chain(*epoch))) == list(range(50_001))


@pytest.mark.parametrize("in_memory", [True, False])
def test_each_epoch_has_a_new_order_that_its_seed_repeats(tmp_path, in_memory):
    def epochs(seed):
        dataset = data.read_parquet(write_files(tmp_path / "rows", [100]))
        dataset = dataset.materialize() if in_memory else dataset
        stream = dataset.iter_batches(
            batch_size=8, local_shuffle_buffer_size=30, local_shuffle_seed=seed
        )
        assert ids(dataset.iter_batches()) == list(range(100))
        first = ids([next(iter(stream))])
        orders = [ids(stream) for _ in range(3)]
        assert orders[0][:8] == first, "a look at the first batch must not use an epoch up"
        dataset.set_epoch(1)
        assert ids(stream) == orders[0]
        return orders

    assert len({tuple(order) for order in epochs(1)}) == 3
    assert epochs(1) == epochs(1) != epochs(2)


def test_a_rank_decodes_only_its_own_part(tmp_path):
    decoded = []

    def record(batch):
        decoded.extend(batch["id"])
        return batch

    dataset = data.read_parquet(write_files(tmp_path / "rows", [70, 70])).map_batches(
        record, udf_modifying_row_count=False
    )
    assert ids(dataset.streaming_split(4)[1].iter_batches()) == decoded == list(range(35, 70))


VALUES = {
    pa.int8(): st.integers(-128, 127),
    pa.float32(): st.floats(width=32, allow_nan=False),
    pa.bool_(): st.booleans(),
    pa.string(): st.text(max_size=5),
    pa.large_binary(): st.binary(max_size=5),
    pa.date32(): st.dates(),
    pa.decimal128(5, 2): st.decimals(-9, 9, places=2),
    pa.null(): st.none(),
    pa.list_(pa.list_(pa.string())): st.lists(
        st.lists(st.none() | st.text(max_size=2), max_size=2), max_size=3
    ),
    pa.list_(pa.int64(), 2): st.lists(st.integers(0, 9), min_size=2, max_size=2),
    pa.struct({"a": pa.int16(), "b": pa.large_list(pa.bool_())}): st.fixed_dictionaries(
        {"a": st.none() | st.integers(0, 9), "b": st.lists(st.booleans(), max_size=3)}
    ),
}


@given(st.data())
def test_shuffling_moves_every_arrow_type_intact(draws):
    rows = draws.draw(st.integers(3, 20))
    columns = {
        str(kind): pa.array(
            draws.draw(st.lists(st.none() | values, min_size=rows, max_size=rows)), kind
        )
        for kind, values in VALUES.items()
    }
    table = pa.table({"id": range(rows), **columns})
    dataset = data.from_arrow([table[1:2], table[2:]]).random_shuffle()
    shuffled = pa.concat_tables(dataset.iter_batches(batch_size=4, batch_format="pyarrow"))
    shuffled.validate(full=True)
    assert sorted(shuffled.to_pylist(), key=lambda row: row["id"]) == table[1:].to_pylist()


@pytest.mark.torch
def test_torch_batches_hold_tensors_for_numbers_and_lists_for_the_rest(tmp_path):
    import torch

    table = pa.table(
        {
            "x": pa.array([0.5, None, 1.5], pa.float32()),
            "flag": [True, False, True],
            "embedding": [[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]],
            "tokens": [[1], [2, 3], []],
            "kind": pa.array(["a", None, "a"]).dictionary_encode(),
        }
    )
    pq.write_table(table, tmp_path / "a.parquet")
    (batch,) = data.read_parquet(tmp_path).iter_torch_batches(dtypes={"embedding": torch.float16})
    assert batch["x"].dtype == torch.float32 and batch["x"].isnan().tolist() == [False, True, False]
    assert batch["flag"].tolist() == [True, False, True]
    assert (
        batch["embedding"].dtype == torch.float16
        and batch["embedding"].tolist() == table["embedding"].to_pylist()
    )
    assert [row.tolist() for row in batch["tokens"]] == [[1], [2, 3], []]
    assert batch["kind"] == ["a", None, "a"]


@pytest.mark.torch
def test_batches_are_the_loops_own_to_keep_and_to_change():
    import torch

    images = np.arange(240, dtype=np.float32).reshape(10, 2, 3, 4)
    stream = data.from_numpy(images).iter_torch_batches(batch_size=4)
    kept = [batch["data"].neg_() for batch in stream]
    assert torch.equal(torch.cat([batch["data"] for batch in stream]), torch.from_numpy(images))
    assert torch.equal(torch.cat(kept), -torch.from_numpy(images))
    assert list(data.range(3).iter_torch_batches(collate_fn=lambda it: it["id"].sum())) == [3]


@pytest.mark.torch
def test_missing_whole_numbers_name_the_file_and_column(tmp_path):
    import torch

    pq.write_table(pa.table({"label": [1, 2]}), tmp_path / "a.parquet")
    pq.write_table(pa.table({"label": [3, None]}), tmp_path / "b.parquet")
    dataset = data.read_parquet(tmp_path)
    with pytest.raises(ValueError, match=r"'label'.*missing values in .*b\.parquet"):
        list(dataset.iter_torch_batches())
    (batch,) = dataset.iter_torch_batches(dtypes=torch.float32)
    assert batch["label"].nan_to_num(-1).tolist() == [1, 2, 3, -1]


def test_files_that_differ_are_joined_or_named(tmp_path):
    def write(name, **columns):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        pq.write_table(pa.table(columns), tmp_path / name)

    write("year=1/a.parquet", x=pa.array([1], pa.int32()), y=["a"])
    write("year=2/b.parquet", y=pa.nulls(1), x=[2.5])
    write("year=2/empty.parquet", other=pa.nulls(0))
    (tmp_path / "_SUCCESS").touch()
    assert data.read_parquet(tmp_path).take() == [
        {"x": 1, "y": "a", "year": "1"},
        {"x": 2.5, "y": None, "year": "2"},
    ]
    assert data.read_parquet(tmp_path / "*/empty.parquet").take() == []
    assert data.read_parquet([tmp_path / "*/a*", tmp_path / "year=2"], columns=["x"]).count() == 2
    with pytest.raises(ValueError, match=r"a\.parquet has no column 'xx'. Did you mean 'x'"):
        data.read_parquet(tmp_path, columns=["xx"])
    for columns, message in (
        ({"x": ["text"], "y": ["a"]}, r"'x' is string in .*c\.parquet"),
        ({"x": [1]}, r"c\.parquet has no column 'y'"),
    ):
        write("year=3/c.parquet", **columns)
        with pytest.raises(ValueError, match=message):
            data.read_parquet(tmp_path)
    for contents, message in ((b"", "0 bytes"), (b"a,b\n1,2\n" * 9, "magic")):
        (tmp_path / "year=3/c.parquet").write_bytes(contents)
        with pytest.raises(ValueError, match=rf"c\.parquet cannot be read.*{message}"):
            data.read_parquet(tmp_path)
    with pytest.raises(FileNotFoundError, match="nowhere"):
        data.read_parquet("nowhere/*.parquet")


def test_functions_run_lazily_in_every_format():
    class AddOne:
        def __init__(self, column):
            self.column = column

        def __call__(self, frame, amount):
            return frame.assign(**{self.column: frame["id"] + amount})

    calls = []
    dataset = (
        data.range(10)
        .map_batches(
            AddOne, batch_format="pandas", fn_constructor_args=["next"], fn_args=[1], concurrency=2
        )
        .filter(lambda row: calls.append(1) or row["id"] >= 4)
        .map_batches(
            lambda it: {**it, "wide": np.ones((len(it["id"]), len(it["id"])))}, batch_size=4
        )
        .map(lambda row: {"n": row["next"], "width": len(row["wide"])})
        .rename_columns({"n": "next"})
    )
    assert len(calls) == 10, "only rename_columns needed to see a block"
    assert dataset.to_pandas().to_dict("list") == {
        "next": [5, 6, 7, 8, 9, 10],
        "width": [4] * 4 + [2] * 2,
    }
    assert dataset.count() == 6 and dataset.drop_columns("next").schema().names == ["width"]
    assert dataset.limit(1).take_batch()["next"].tolist() == [5]
    with pytest.raises(ZeroDivisionError):
        list(
            data.range(50_000)
            .map_batches(lambda it: it if it["id"][0] == 0 else 1 / 0)
            .iter_batches()
        )
    with pytest.raises(TypeError, match="no argument 'batchsize'. Did you mean 'batch_size'"):
        dataset.map_batches(dict, batchsize=2)


def test_splits_are_disjoint_and_stay_so(tmp_path):
    dataset = data.read_parquet(write_files(tmp_path / "rows", [13, 37]))
    train, test = dataset.train_test_split(0.2)
    assert (ids(train.iter_batches()), ids(test.iter_batches())) == (
        list(range(40)),
        list(range(40, 50)),
    )
    train, test = dataset.random_shuffle().train_test_split(7)
    held_out = set(ids(test.iter_batches()))
    assert len(held_out) == 7 and held_out != set(range(43, 50))
    for _ in range(2):
        assert set(ids(train.iter_batches())) == set(range(50)) - held_out
    assert [part.count() for part in dataset.split(3)] == [17, 17, 16]


@pytest.mark.torch
def test_objects_become_rows():
    import torch

    frame = pd.DataFrame(
        {"a": [1, 2], "text": ["x", None], "kind": pd.Categorical(["u", "v"])}, index=[7, 9]
    )
    assert data.from_pandas(frame).take() == [
        {"a": 1, "text": "x", "kind": "u"},
        {"a": 2, "text": None, "kind": "v"},
    ]
    assert list(data.from_items([3, 4]).iter_rows()) == [{"item": 3}, {"item": 4}]
    pairs = torch.utils.data.TensorDataset(torch.ones(3, 2), torch.arange(3))
    batch = data.from_torch(pairs).take_batch()
    assert batch["item_0"].shape == (3, 2) and batch["item_1"].tolist() == [0, 1, 2]
    with pytest.raises(ValueError, match="column 'a' of from_items"):
        data.from_items([{"a": 1}, {"a": "one"}])


def test_an_abandoned_pass_leaves_no_thread():
    before = len(os.listdir("/proc/self/task")), threading.active_count()
    batches = iter(data.range(1_000_000).iter_batches(memory_budget=1 << 20))
    next(batches)
    del batches
    assert threading.active_count() == before[1] and len(os.listdir("/proc/self/task")) <= before[0]


def test_files_larger_than_the_budget_are_streamed_within_it(tmp_path, scripts):
    block = pa.table({f"c{index}": np.random.default_rng(0).random(100_000) for index in range(10)})
    with pq.ParquetWriter(
        tmp_path / "large.parquet", block.schema, use_dictionary=False, compression="none"
    ) as writer:
        writer.write_table(pa.concat_tables([block] * 50), row_group_size=2_500_000)
    printed = scripts.run("""
        import resource
        from stretto import data
        peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        dataset = data.read_parquet("large.parquet")
        list(dataset.limit(10).iter_batches())
        before = peak()
        batches = dataset.random_shuffle().iter_batches(memory_budget=128 << 20)
        print(sum(len(batch["c0"]) for batch in batches), peak() - before)
    """)
    rows, mebibytes = map(float, printed.split())
    assert rows == 5_000_000 and mebibytes < 128, "the file holds 380 MiB"


def batch_sizes(dataset, **options):
    sized = dataset.map_batches(lambda batch: {"rows": [len(batch["id"])]}, **options)
    return [row["rows"] for row in sized.take_all()]


def test_map_batches_gets_the_size_that_it_asks_for(tmp_path):
    assert batch_sizes(data.range(110_000), batch_size=50_000) == [50_000, 50_000, 10_000]
    assert batch_sizes(data.range(100_000).repartition(1)) == [100_000]
    assert batch_sizes(data.range(100_000).repartition(2).random_shuffle()) == [50_000] * 2
    for part in range(5):
        pq.write_table(pa.table({"id": range(10 * part, 10 * part + 10)}), f"{part}.parquet")
    files = data.read_parquet(tmp_path)
    assert batch_sizes(files, batch_size=20) == [20, 20, 10]
    assert batch_sizes(files.filter(lambda row: row["id"] % 2).repartition(1)) == [25]
    same = files.map_batches(lambda batch: batch, batch_size=20, udf_modifying_row_count=False)
    parts = [[row["id"] for row in part.iter_rows()] for part in same.streaming_split(2)]
    assert parts == [list(range(25)), list(range(25, 50))]


def test_the_test_part_keeps_its_order_and_a_local_seed_counts():
    shuffled = data.range(100).random_shuffle(seed=1)
    _, test = shuffled.train_test_split(0.5)
    assert list(test.iter_rows()) == list(test.iter_rows()) == test.take_all()

    def first_batch(seed):
        batches = shuffled.iter_batches(local_shuffle_buffer_size=10, local_shuffle_seed=seed)
        shuffled.set_epoch(0)
        return list(next(iter(batches))["id"])

    assert first_batch(1) == first_batch(1) != first_batch(2)
