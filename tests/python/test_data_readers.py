"""read_json, read_images, from_huggingface, and conditions on rows."""

import gzip
import json
import math
import pickle
import subprocess
import sys
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.fs
import pyarrow.json
import pyarrow.parquet as pq
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from PIL import Image

from stretto import data
from support import ISOLATED, need_root


def rows_of(*parts):
    batches = (it for part in parts for it in part.iter_batches(batch_format="pyarrow"))
    return [row for batch in batches for row in batch.to_pylist()]


def without_gaps(value):
    if isinstance(value, dict):
        return {key: without_gaps(it) for key, it in value.items() if it is not None}
    return [without_gaps(it) for it in value] if isinstance(value, list) else value


TEXT = st.text(max_size=3) | st.sampled_from(["2020-01-02", "2020-01-02T03:04:05+02:00", "}\n{"])
NUMBERS = st.integers(-9, 9) | st.floats(allow_nan=False, allow_infinity=False)
OBJECTS = st.fixed_dictionaries(
    {"id": st.integers(-(2**63), 2**63 - 1)},
    optional={
        "text": st.none() | TEXT,
        "x": st.none() | NUMBERS,
        "list": st.none() | st.lists(st.none() | NUMBERS, max_size=3),
        "inner": st.none() | st.fixed_dictionaries({}, optional={"a": TEXT, "b": st.lists(TEXT)}),
    },
)
LAYOUTS = {
    "jsonl": lambda rows: "\n".join(map(json.dumps, rows)).encode(),
    "windows.jsonl": lambda rows: "".join(f"{json.dumps(it)}\r\n\r\n" for it in rows).encode(
        "utf-8-sig"
    ),
    "jsonl.gz": lambda rows: gzip.compress(LAYOUTS["jsonl"](rows)),
    "array.json": lambda rows: json.dumps(rows, indent=1, ensure_ascii=False).encode(),
    "indented.json": lambda rows: "\n".join(json.dumps(it, indent=1) for it in rows).encode(),
}


@given(
    st.lists(
        st.tuples(st.sampled_from([*LAYOUTS]), st.lists(OBJECTS, max_size=6)),
        min_size=1,
        max_size=3,
    )
)
def test_json_gives_what_was_written(tmp_path_factory, files):
    folder = tmp_path_factory.mktemp("json")
    for at, (layout, rows) in enumerate(files):
        (folder / f"{at}.{layout}").write_bytes(LAYOUTS[layout](rows))
    expected = without_gaps([row for _, rows in files for row in rows])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("stretto.data._reader.json.BLOCK_BYTES", 60)
        dataset = data.read_json(folder)
        assert dataset.count() == len(expected)
        parts = dataset.streaming_split(2 if len(expected) > 1 else 1)
        assert without_gaps(rows_of(*parts)) == expected


@pytest.mark.parametrize("layout", ["jsonl", "array.json"])
@pytest.mark.parametrize("items", [[None, None], [None, 1], [None, "a"], [None, {"a": [None] * 3}]])
def test_a_json_list_may_begin_with_null(layout, items):
    rows = [{"list": items}, {"list": None}, {"list": []}]
    Path(f"rows.{layout}").write_bytes(LAYOUTS[layout](rows))
    assert rows_of(data.read_json(f"rows.{layout}")) == rows


def test_json_from_pandas_and_duckdb():
    frame = pd.DataFrame({"n": [1, 2], "x": [0.5, None], "text": ["é/\n", "2020-01-02"]})
    Path("day=1").mkdir()
    frame.to_json("day=1/a.json", orient="records")
    frame.to_json("day=1/b.jsonl.bz2", orient="records", lines=True)
    with duckdb.connect() as connection:
        connection.execute("COPY (FROM 'day=1/a.json') TO 'day=1/c.ndjson'")
        connection.execute("COPY (FROM 'day=1/a.json') TO 'day=1/d.json' (ARRAY true)")
    # DuckDB has written the folder's day into its files, as a number.
    expected = pd.concat([frame] * 4, ignore_index=True).assign(day=1)
    pd.testing.assert_frame_equal(data.read_json("day=1", lines=True).to_pandas(), expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"a": 1}\n{"a": "one"}', r"/a\) changed from number to string"),
        ('{"a": 1}\n{"a": ', "JSON parse error"),
        ("[1, 2]", "must hold objects"),
        ('{"a": 18446744073709551615}', "'a' would round 18446744073709551615"),
        ('[{"a": [0.5, 9007199254740993]}]', "'a' would round 9007199254740993"),
    ],
)
def test_bad_json_names_its_file_and_the_cause(text, message):
    Path("bad.json").write_text(text)
    with pytest.raises(ValueError, match=rf"(?s)bad\.json cannot be read.*{message}"):
        data.read_json("bad.json")


def test_json_takes_declared_types():
    Path("a.jsonl").write_text('{"hash": 18446744073709551615, "at": "2020-01-02", "x": 1e300}')
    declared = pa.schema({"hash": pa.uint64(), "at": pa.timestamp("s")})
    dataset = data.read_json("a.jsonl", parse_options=pyarrow.json.ParseOptions(declared))
    assert dataset.take() == [{"hash": 2**64 - 1, "at": pd.Timestamp("2020-01-02"), "x": 1e300}]


def write_image(name, shape, seed=0):
    Path(name).parent.mkdir(exist_ok=True)
    Image.fromarray(np.random.default_rng(seed).integers(0, 256, shape, np.uint8)).save(name)


@pytest.mark.parametrize("on_a_store", [False, True])
def test_images_are_what_pillow_decodes(tmp_path, on_a_store):
    names = sorted(["_DSC1.JPG", "a.png", "b.bmp", "c.tiff", "d.webp"])
    for at, name in enumerate(names):
        write_image(f"pets/{name}", (4 + at, 5, 3), at)
    Path("pets/._a.png").write_text("macOS leaves these.")
    Path("pets/labels.txt").touch()
    store = pyarrow.fs.SubTreeFileSystem(str(tmp_path), pyarrow.fs.LocalFileSystem())
    where = {"filesystem": store} if on_a_store else {}
    rows = data.read_images("pets", include_paths=True, **where).take_all()
    assert [Path(row["path"]).name for row in rows] == names
    for row in rows:
        np.testing.assert_array_equal(
            row["image"], np.asarray(Image.open(row["path"])), strict=True
        )
    (batch,) = data.read_images("pets", size=(2, 3), mode="L", **where).iter_batches()
    small = [Image.open(f"pets/{it}").convert("L").resize((3, 2), Image.BILINEAR) for it in names]
    assert list(batch) == ["image"]
    np.testing.assert_array_equal(batch["image"], np.array(small), strict=True)


def test_bad_images_are_named():
    write_image("pets/a.png", (40, 40, 3))
    whole = Path("pets/a.png").read_bytes()
    for contents, message in ((b"text", "is none of PNG"), (whole[:999], "cannot.*truncated")):
        Path("pets/b.png").write_bytes(contents)
        with pytest.raises(ValueError, match=rf"b\.png {message}"):
            data.read_images("pets").take_all()
    write_image("pets/b.png", (4, 4))
    with pytest.raises(ValueError, match=r'b\.png and .*a\.png have different.*mode="RGB"'):
        data.read_images("pets").take_all()
    for wrong in ({"size": 3}, {"size": (0, 1)}, {"mode": "rgb"}):
        with pytest.raises(ValueError, match=f"{next(iter(wrong))} must be"):
            data.read_images("pets", **wrong)


def test_images_that_are_sorted_by_class_are_shuffled_as_a_whole(monkeypatch):
    monkeypatch.setattr("stretto.data._reader.images._MOST_FILES_IN_A_PIECE", 10)
    for at in range(60):
        write_image(f"{at // 30}/{at:02}.png", (2, 2))
    dataset = data.read_images(".", include_paths=True).map(
        lambda it: {"n": int(Path(it["path"]).stem)}
    )

    def numbers(*parts):
        return [row["n"] for row in rows_of(*parts)]

    assert numbers(dataset) == list(range(60))
    shuffled = dataset.random_shuffle(seed=1)
    shards = shuffled.streaming_split(2)
    first, second = numbers(*shards), numbers(*shards)
    assert first != second and sorted(first) == sorted(second) == list(range(60))
    assert all({n // 30 for n in first[at : at + 15]} == {0, 1} for at in range(0, 60, 15))
    train, test = shuffled.train_test_split(20)
    assert sorted(numbers(train, test)) == list(range(60))
    assert {n // 30 for n in numbers(test)} == {0, 1}
    odd = dataset.filter(lambda row: row["n"] % 2).random_shuffle(seed=1).streaming_split(2)
    assert sorted(numbers(*odd)) == list(range(1, 60, 2))


def test_trials_read_what_a_run_has_stored(sweep):
    write_image("a.png", (2, 2))
    Path("a.json").write_text('[{"n": 1}, {"n": 2}]')
    space = {"images": data.read_images("."), "rows": data.read_json(".").filter(expr="n > 1")}
    results = sweep(lambda config: {name: len(it.take()) for name, it in config.items()}, space)
    assert (results[0].metrics["images"], results[0].metrics["rows"]) == (1, 1)
    stored = Path(results[0].path, "params.pkl").read_bytes()
    assert b"_reader" not in stored and pickle.loads(stored)["rows"].take() == [{"n": 2}]


@pytest.mark.servers
def test_a_hugging_face_dataset_keeps_its_rows_and_its_view():
    need_root()
    program = """if True:
        import pickle, datasets, numpy as np, pytest
        from stretto import data
        features = datasets.Features(
            id=datasets.Value("int32"),
            label=datasets.ClassLabel(names=["no", "yes"]),
            grid=datasets.Array2D((2, 3), "uint8"),
        )
        grids = np.arange(6000).reshape(1000, 2, 3).astype("uint8")
        columns = {"id": range(1000), "label": [0, 1] * 500, "grid": grids}
        datasets.Dataset.from_dict(columns, features).save_to_disk("saved")
        whole = datasets.load_from_disk("saved")
        assert len(pickle.dumps(data.from_huggingface(whole)._source)) < 5000
        view = whole.shuffle(seed=1).select(range(7))
        (batch,) = data.from_huggingface(view).iter_batches()
        assert (batch["id"].dtype, batch["id"].tolist()) == ("int32", view[:]["id"])
        np.testing.assert_array_equal(batch["grid"], grids[batch["id"]], strict=True)
        assert data.from_huggingface(view.with_format("numpy", ["label"])).columns() == ["label"]
        for wrong, message in [
            (whole.train_test_split(), "one split"),
            (whole.to_iterable_dataset(), "streaming"),
            (whole.with_transform(dict), "transform"),
        ]:
            with pytest.raises((TypeError, ValueError), match=message):
                data.from_huggingface(wrong)
    """
    subprocess.run([*ISOLATED, sys.executable, "-c", program], check=True)


N, X, KIND = pc.field("n"), pc.field("x"), pc.field("kind")
CONDITIONS = {
    "n > 1": N > 1,
    "-1 <= n < 2": (N >= -1) & (N < 2),
    "n in [0, 3] or x < 0.5": N.isin([0, 3]) | (X < 0.5),
    "x != 1": X != 1,
    "x >= 1": X >= 1,
    "not x > 0": ~(X > 0),
    "is_nan(x)": X.is_nan(),
    "is_null(n) and kind == 'a'": N.is_null() & (KIND == "a"),
    "is_null(kind) or n == x": KIND.is_null() | (N == X),
    "kind not in ['a']": ~KIND.isin(["a"]),
    "n not in [1]": ~N.isin([1]),
}
ROWS = st.tuples(
    st.none() | st.integers(-2, 3),
    st.sampled_from([None, math.nan, 0.0, 1.0]),
    st.sampled_from([None, "a", "b"]),
)


@settings(max_examples=20, phases=[Phase.generate])
@given(st.lists(ROWS, min_size=1, max_size=12), st.integers(1, 3))
def test_a_condition_keeps_the_rows_that_it_keeps_in_memory(tmp_path_factory, rows, group):
    schema = pa.schema({"n": pa.int32(), "x": pa.float64(), "kind": pa.string()})
    table = pa.table([*zip(*rows, strict=True)], schema=schema)
    table = table.append_column("id", pa.array(range(len(rows))))
    folder = tmp_path_factory.mktemp("conditions")
    pq.write_to_dataset(table, folder, ["kind"], row_group_size=group)
    files = data.read_parquet(folder)
    for text, condition in CONDITIONS.items():
        expected = table.filter(condition)["id"].to_pylist()
        assert sorted(row["id"] for row in files.filter(expr=text).take_all()) == expected, text
    text = list(CONDITIONS)[len(rows) % len(CONDITIONS)]
    expected = table.filter(CONDITIONS[text]).select(["id"]).to_pylist()
    for dataset in (
        data.read_parquet(folder, ["id"], filter=CONDITIONS[text]),
        data.from_arrow(table).filter(expr=text).select_columns("id"),
        files.map(lambda row: row).filter(expr=text).filter(expr="id >= 0").select_columns("id"),
    ):
        parts = dataset.streaming_split(2 if dataset.count() > 1 else 1)
        assert sorted(rows_of(*parts), key=lambda row: row["id"]) == expected, text


def test_row_groups_that_cannot_match_are_not_read():
    pq.write_table(pa.table({"n": range(30), "x": np.arange(30.0)}), "a.parquet", row_group_size=10)
    damaged = bytearray(Path("a.parquet").read_bytes())
    for column in range(2):
        start = pq.read_metadata("a.parquet").row_group(0).column(column).dictionary_page_offset
        damaged[start : start + 20] = b"\xff" * 20
    Path("a.parquet").write_bytes(damaged)
    dataset = data.read_parquet("a.parquet")
    with pytest.raises(ValueError, match=r"a\.parquet cannot be read"):
        dataset.take_all()
    assert dataset.filter(expr="x > 14").filter(expr="x < 17").unique("n") == [15, 16]
    assert data.read_parquet("a.parquet", ["x"], filter="n == 25").take_all() == [{"x": 25}]
    assert data.read_parquet("a.parquet", filter="n > 99").to_pandas().shape == (0, 2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"expr": "y > 1"}, r"which has id: int64.*No match.*\(y\)"),
        ({"expr": "id == 'one'"}, "does not fit range"),
        ({"expr": "id"}, "does not fit range"),
        ({"expr": "id >"}, r"invalid syntax.*filter\(function\)"),
        ({"expr": "id % 2 == 0"}, "'id % 2' is not"),
        ({"expr": "id == None"}, "is_null"),
        ({"expr": 3}, "a string or a pyarrow expression"),
        ({"fn": "id > 1"}, "expr='id > 1'"),
        ({}, "either a function"),
    ],
)
def test_a_bad_condition_is_explained(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        data.range(3).filter(**arguments)
