"""Values and types from the file to the batch, beside plain pyarrow and pandas."""

import datetime
import glob
import math

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from stretto import data

LARGE = st.integers(-(2**63), 2**63 - 1)
TIMES = st.integers(0, 2**61)
VALUES = {
    pa.int8(): st.integers(-128, 127),
    pa.int64(): LARGE,
    pa.uint64(): st.integers(0, 2**64 - 1),
    pa.float32(): st.floats(width=32),
    pa.float64(): st.floats(),
    pa.bool_(): st.booleans(),
    pa.string(): st.text(max_size=3),
    pa.large_string(): st.text(max_size=3),
    pa.binary(): st.binary(max_size=3),
    pa.date32(): st.dates(),
    pa.time64("us"): st.times(),
    pa.timestamp("ns"): TIMES,
    pa.timestamp("ns", "Asia/Tokyo"): TIMES,
    pa.duration("ns"): TIMES,
    pa.decimal128(9, 2): st.decimals(-999, 999, places=2),
    pa.dictionary(pa.int32(), pa.string()): st.sampled_from("abcde"),
    pa.list_(pa.int64()): st.lists(st.none() | LARGE, max_size=2),
    pa.list_(pa.list_(pa.uint8())): st.lists(st.lists(st.integers(0, 255), max_size=2), max_size=2),
    pa.list_(pa.string()): st.lists(st.none() | st.text(max_size=2), max_size=2),
    pa.map_(pa.string(), pa.int16()): st.dictionaries(st.text(max_size=1), st.integers(0, 9)),
    pa.struct({"a": pa.int64(), "b": pa.list_(pa.float32())}): st.fixed_dictionaries(
        {"a": st.none() | LARGE, "b": st.lists(st.floats(width=32), max_size=2)}
    ),
}
UNCHANGED = {
    "nothing": lambda rows: rows,
    "map": lambda rows: rows.map(lambda row: {**row}),
    "filter": lambda rows: rows.filter(lambda row: True),
    "processes": lambda rows: rows.map(lambda row: row, concurrency=(1, 2)),
    "materialize": lambda rows: rows.materialize(),
    **{
        name: lambda rows, name=name: rows.map_batches(lambda it: it, batch_format=name)
        for name in ("numpy", "pandas", "pyarrow")
    },
}


def text_of(table):
    """Tells NaN from a missing value, and takes it to equal itself."""
    return {name: repr(table[name].to_pylist()) for name in table.column_names}


def in_batches(dataset, **options):
    return list(dataset.iter_batches(batch_format="pyarrow", **options))


# Shrinking so wide a table would take minutes.
@settings(max_examples=12, phases=[Phase.generate])
@given(st.data())
def test_what_a_function_leaves_alone_is_what_pyarrow_reads(tmp_path_factory, draws):
    rows = draws.draw(st.integers(1, 6))
    columns = {"id": range(rows)}
    for kind, values in VALUES.items():
        some = values | st.none() if draws.draw(st.booleans()) else values
        columns[str(kind)] = pa.array(
            draws.draw(st.lists(some, min_size=rows, max_size=rows)), kind
        )
    path = tmp_path_factory.mktemp("types") / "all.parquet"
    pq.write_table(pa.table(columns), path, row_group_size=3)
    expected = pq.read_table(path)
    for name, change in UNCHANGED.items():
        dataset = change(data.read_parquet(path)).random_shuffle(seed=rows)
        got = pa.concat_tables(in_batches(dataset, batch_size=2))
        got = got.take(np.argsort(got["id"]))
        assert got.schema.types == expected.schema.types, name
        assert text_of(got) == text_of(expected), name


@given(st.lists(st.none() | LARGE | st.integers(0, 9), min_size=1, max_size=6))
def test_missing_values_round_no_integer(values):
    dataset = data.from_arrow(
        pa.table({"x": pa.array(values, pa.int64()), "in": [values] * len(values)})
    )
    for batch_format in ("numpy", "pandas"):
        batch = dataset.take_batch(batch_format=batch_format)
        for got in (batch["x"], batch["in"][0]):
            assert [None if pd.isna(it) else int(it) for it in got] == values


@given(
    values=st.lists(st.sampled_from([None, 1, 0.5]), min_size=3, max_size=24),
    group=st.integers(1, 5),
    batch_size=st.integers(1, 4),
    ranks=st.integers(1, 3),
    shuffled=st.booleans(),
)
def test_types_may_widen_at_any_row(tmp_path_factory, values, group, batch_size, ranks, shuffled):
    path = tmp_path_factory.mktemp("widen") / "ids.parquet"
    pq.write_table(pa.table({"id": range(len(values))}), path, row_group_size=group)

    def with_value(row):
        value = values[row["id"]]
        return row if value is None else {**row, "x": value, "text": str(value)}

    plain = data.read_parquet(path)
    plain = plain.random_shuffle(seed=1) if shuffled else plain
    seen = {}
    for ours, sizes in zip(
        *(it.streaming_split(ranks) for it in (plain.map(with_value), plain)), strict=True
    ):
        batches = in_batches(ours, batch_size=batch_size)
        assert [*map(len, batches)] == [*map(len, in_batches(sizes, batch_size=batch_size))]
        seen |= {row["id"]: row.get("x") for batch in batches for row in batch.to_pylist()}
    assert seen == dict(enumerate(values))


def test_global_batches_stay_whole_where_types_widen():
    dataset = data.range(50).map_batches(
        lambda it: {"x": it["id"] if it["id"][0] < 21 else it["id"] + 0.5}, batch_size=7
    )
    parts = [in_batches(it, global_batch_size=4) for it in dataset.streaming_split(2)]
    together = [
        sorted(a["x"].to_pylist() + b["x"].to_pylist()) for a, b in zip(*parts, strict=True)
    ]
    values = [it if it < 21 else it + 0.5 for it in range(48)]
    assert together == [values[at : at + 4] for at in range(0, 48, 4)]


@given(
    shapes=st.lists(st.none() | st.tuples(*[st.integers(1, 3)] * 3), min_size=1, max_size=6),
    dtype=st.sampled_from(["uint8", "float16", "float32", "bool", ">i2"]),
    block=st.integers(1, 3),
)
def test_arrays_keep_their_shapes_and_dtype(shapes, dtype, block):
    arrays = [it and np.arange(math.prod(it)).reshape(it).astype(dtype) for it in shapes]
    dataset = data.range(len(arrays)).map_batches(
        lambda it: {"x": [arrays[at] for at in it["id"]]}, batch_size=block
    )
    batches = dataset.iter_batches(batch_size=2)
    for rows in ([it["x"] for it in dataset.take_all()], [it for b in batches for it in b["x"]]):
        for got, array in zip(rows, arrays, strict=True):
            if array is None:
                assert got is None
            else:
                assert (got.dtype.name, got.tolist()) == (array.dtype.name, array.tolist())


@pytest.mark.parametrize("axes", [(0, 1, 2), (2, 0, 1)])
def test_arrows_tensors_keep_their_shape_in_parquet(axes):
    stored = np.arange(72, dtype=np.float32).reshape(3, 2, 3, 4)
    kind = pa.fixed_shape_tensor(pa.float32(), (2, 3, 4), permutation=list(axes))
    column = pa.ExtensionArray.from_storage(
        kind, pa.array(list(stored.reshape(3, 24)), kind.storage_type)
    )
    pq.write_table(pa.table({"x": column}), "tensors.parquet", row_group_size=2)
    (batch,) = data.read_parquet("tensors.parquet").iter_batches()
    expected = stored.transpose(0, *(axis + 1 for axis in axes))
    np.testing.assert_array_equal(batch["x"], expected, strict=True)
    rows = data.from_arrow(pa.table({"x": column.take([1, None])})).take_all()
    assert (rows[0]["x"].tolist(), rows[1]["x"]) == (expected[1].tolist(), None)


def test_rays_tensors_keep_their_shape_in_parquet():
    notes = {
        "ARROW:extension:name": "ray.data.arrow_tensor_v2",
        "ARROW:extension:metadata": "[2, 3]",
    }
    schema = pa.schema([pa.field("x", pa.large_list(pa.uint8()), metadata=notes)])
    pq.write_table(pa.table({"x": [range(6), range(6, 12)]}, schema), "ray.parquet")
    expected = np.arange(12, dtype=np.uint8).reshape(2, 2, 3)
    np.testing.assert_array_equal(
        data.read_parquet("ray.parquet").take_batch()["x"], expected, strict=True
    )


def test_categories_keep_their_order_and_their_unused_members():
    sizes = pd.CategoricalDtype(["small", "medium", "large", "huge"], ordered=True)
    frame = pd.DataFrame({"size": pd.Series(["large", None, "small", "large"] * 3, dtype=sizes)})
    frame.to_parquet("sizes.parquet", row_group_size=5)
    for dataset in (data.from_pandas(frame), data.read_parquet("sizes.parquet")):
        for name, change in UNCHANGED.items():
            pd.testing.assert_frame_equal(change(dataset).to_pandas(), frame, obj=name)
        batches = dataset.random_shuffle().iter_batches(batch_size=1, batch_format="pandas")
        assert {batch["size"].dtype for batch in batches} == {sizes}
        assert dataset.streaming_split(2)[0].materialize().to_pandas()["size"].dtype == sizes
        codes = dataset.map_batches(lambda it: {"x": it["size"].cat.codes}, batch_format="pandas")
        assert codes.take_batch(4)["x"].tolist() == [2, -1, 0, 2]
        assert dataset.take_batch(3)["size"].tolist() == ["large", None, "small"]
        assert dataset.unique("size") == ["large", None, "small"]


def test_categories_of_intervals_come_as_their_ends():
    dataset = data.from_pandas(pd.DataFrame({"x": pd.cut([1, 7], [0, 5, 9])}))
    (batch,) = dataset.iter_batches(batch_format="pandas")
    assert list(batch["x"]) == [{"left": 0, "right": 5}, {"left": 5, "right": 9}]


def test_a_category_has_one_code_in_all_files():
    names = [f"{at}" for at in range(300)]
    for at in range(3):
        kinds = pd.Categorical([*names[100 * at : 100 * at + 100], "all"])
        pd.DataFrame({"x": kinds}).to_parquet(f"{at}.parquet")
    batches = data.read_parquet(".").iter_batches(batch_size=7, batch_format="pandas")
    pairs = {pair for it in batches for pair in zip(it["x"], it["x"].cat.codes, strict=True)}
    assert len(pairs) == len({code for _, code in pairs}) == 301
    assert {name for name, _ in pairs} == {*names, "all"}


def test_what_a_function_writes_into_its_input_counts():
    dataset = data.from_items(
        [
            {"meta": {"a": 1}, "tokens": np.array([1, 2], np.int16), "x": None},
            {"meta": {"a": 2}, "tokens": np.array([3, 4], np.int16), "x": 1},
        ]
    )

    def in_row(row):
        row["meta"]["b"] = 0.5
        row["tokens"][0] = 7
        return row

    def in_batch(batch):
        for meta, tokens in zip(batch["meta"], batch["tokens"], strict=True):
            in_row({"meta": meta, "tokens": tokens})
        return batch

    changed = [dataset.map_batches(in_batch, batch_format=it) for it in ("numpy", "pandas")]
    for row in (it.take(1)[0] for it in (dataset.map(in_row), *changed)):
        assert (row["meta"], row["tokens"].tolist()) == ({"a": 1, "b": 0.5}, [7, 2])
    filled = dataset.map_batches(lambda it: {"x": np.nan_to_num(it["x"], copy=False)})
    assert filled.take_all() == [{"x": 0}, {"x": 1}]
    assert dataset.take(1)[0]["tokens"].tolist() == [1, 2]


def test_values_that_a_function_moves_are_exact():
    moment = pd.Timestamp("2020-01-02 03:04:05.000000006", tz="Asia/Tokyo")
    frame = pd.DataFrame({"at": [moment] * 2, "took": pd.Timedelta(7), "hash": 2**64 - 1})
    dataset = data.from_pandas(frame)
    (row,) = dataset.map(lambda row: {name.upper(): it for name, it in row.items()}).take(1)
    assert row == {"AT": moment, "TOOK": pd.Timedelta(7), "HASH": 2**64 - 1}
    (row,) = dataset.map_batches(lambda it: {"at": it["at"][1:]}).take_all()
    assert (row["at"], row["at"].utcoffset()) == (moment, datetime.timedelta(hours=9))


def test_a_column_that_comes_late_survives_a_change_of_the_others():
    dataset = data.range(1100).map(
        lambda it: {**it, "a": 0, **({"late": 1} if it["id"] > 1098 else {})}
    )
    last = list(dataset.drop_columns("a").rename_columns({"id": "n"}).iter_rows())[-1]
    assert last == {"n": 1099, "late": 1}


def test_values_that_no_type_holds_are_refused():
    for early, late, message in [
        (1, "one", "'x' is string in .*, but int64 in an earlier block"),
        (2**60 + 1, 0.5, "'x' is int64 .* cannot become double"),
    ]:
        dataset = data.range(1100).map(
            lambda row, a, b: {"x": a if row["id"] < 1024 else b}, fn_args=(early, late)
        )
        with pytest.raises(ValueError, match=message):
            list(dataset.iter_batches())
    with pytest.raises(ValueError, match="'x' of map_batches.*one str"):
        data.range(3).map_batches(lambda it: {**it, "x": "abc"}).take()


@pytest.mark.torch
def test_missing_values_that_come_first_reach_torch():
    import torch

    dataset = data.range(2000).map(
        lambda row: {"text": None, "x": None} if row["id"] < 1024 else {"text": "a", "x": 2**60}
    )
    batches = list(dataset.iter_torch_batches(batch_size=100, dtypes={"x": torch.float64}))
    assert [it for batch in batches for it in batch["text"]] == [None] * 1024 + ["a"] * 976
    numbers = torch.cat([batch["x"] for batch in batches])
    assert numbers.nan_to_num(0).tolist() == [0] * 1024 + [2**60] * 976
    with pytest.raises(ValueError, match="'x' .*missing values"):
        list(dataset.iter_torch_batches())


@settings(max_examples=15)
@given(
    st.lists(
        st.tuples(*[st.none() | st.text("a0/= %é", min_size=1, max_size=3)] * 2),
        min_size=1,
        max_size=5,
    )
)
def test_partitions_are_columns_however_the_paths_are_given(tmp_path_factory, keys):
    root = tmp_path_factory.mktemp("run") / "trial_0_lr=0.1_2020-01-02_03-04-05"
    text = pa.schema({"kind": pa.string(), "_day": pa.string()})
    rows = [{"id": at, "kind": kind, "_day": day} for at, (kind, day) in enumerate(keys)]
    table = pa.Table.from_pylist(rows, text.insert(0, pa.field("id", pa.int64())))
    pyarrow.dataset.write_dataset(
        table,
        root,
        format="parquet",
        partitioning=pyarrow.dataset.partitioning(text, flavor="hive"),
    )
    for paths in (root, f"{root}/*/*/*", glob.glob(f"{root}/*"), glob.glob(f"{root}/*/*/*")):
        assert sorted(data.read_parquet(paths).take_all(), key=lambda row: row["id"]) == rows
    assert set(data.read_parquet(root).unique("kind")) == {kind for kind, _ in keys}
