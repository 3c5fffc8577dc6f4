"""A CSV file, however it was saved, reads as the clean one does or names what is unclear."""

import gzip
import pickle
import re

import pyarrow as pa
import pyarrow.csv
import pyarrow.fs
import pytest

from stretto import data
from stretto.data._reader import csv

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

ROWS = [
    {"name": "Łódź", "price": 1.5, "count": 2},
    {"name": 'a, "b"; c', "price": 1234.25, "count": None},
    {"name": "two\nlines", "price": -3.0, "count": 4},
]
CLEAN = 'name,price,count\nŁódź,1.5,2\n"a, ""b""; c",1234.25,\n"two\nlines",-3,4\n'
BODY = CLEAN.partition("\n")[2]
SEMICOLONS = 'name;price;count\r\nŁódź;1.5;2\r\n"a, ""b""; c";1234.25;\r\n"two\nlines";-3;4\r\n'
POLISH = SEMICOLONS.replace(".", ",")
SAVED = {
    "clean": CLEAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "byte-order mark above a blank row": f",,\n{CLEAN}".encode("utf-8-sig"),
    "no last newline": CLEAN[:-1],
    "blank row and no last newline": CLEAN.replace(",4\n", ",4").replace(",\n", ",\n\n"),
    "semicolons": SEMICOLONS,
    "tabs": SEMICOLONS.replace(";", "\t").replace('"\t c', '"; c'),
    "Excel's sep line": f"sep=;\r\n{SEMICOLONS}".encode("utf-8-sig"),
    "quoted sep line": f'"sep=,"\n{CLEAN}',
    "old mac": SEMICOLONS.replace("\r\n", "\r"),
    "blank rows": "\n" + CLEAN.replace(",2\n", ",2\n\n,,\n  \n") + ",,\n\x1a",
    "trailing delimiter": SEMICOLONS.replace("\r\n", ";\r\n"),
    "spaced header": CLEAN.replace("name,price,count", "name, price,count "),
}
# The file, the error that it gets, and the arguments with which it reads as the clean one.
UNCLEAR = {
    "code page": (CLEAN.encode("cp1250"), "encoding=", {"encoding": "cp1250"}),
    "utf-16": (CLEAN.encode("utf-16"), "encoding=", {"encoding": "utf-16"}),
    "decimal commas": (POLISH, "'1,5'. Pass decimal=", {"decimal": ","}),
    "thousands": (
        POLISH.replace("1234", "1.234"),
        "thousands=",
        {"decimal": ",", "thousands": ".", "column_types": {"price": "float64"}},
    ),
    "no header": (BODY, "Line 1 looks like a row", {"column_names": ["name", "price", "count"]}),
    "wide title": (f"Prices, counts, names\n\n{CLEAN}", "line 1 or line 3", {"skip_rows": 2}),
    "padded title": (f"Ceny;;\r\nMaj;;\r\n;;\r\n{SEMICOLONS}", "skip_rows=", {"skip_rows": 3}),
    "a name twice": (
        f"a,a,b\n{BODY}",
        "two columns named 'a'",
        {"column_names": ["name", "price", "count"], "skip_rows": 1},
    ),
}


@pytest.fixture(params=[16, 1 << 20], ids=["small chunks", "one chunk"])
def any_chunks(request, monkeypatch):
    monkeypatch.setattr(csv, "BLOCK_BYTES", request.param)


@pytest.fixture
def read(tmp_path):
    def rows_of(contents, **options):
        path = tmp_path / "saved.csv"
        path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        return data.read_csv(path, **options).take_all()

    return rows_of


@pytest.mark.parametrize("how", SAVED)
def test_a_saved_file_reads_as_the_clean_one(read, any_chunks, how):
    assert read(SAVED[how]) == ROWS


@pytest.mark.parametrize("how", UNCLEAR)
def test_an_error_names_the_argument_that_makes_it_read_as_the_clean_one(read, any_chunks, how):
    contents, message, options = UNCLEAR[how]
    with pytest.raises(ValueError, match=rf"saved\.csv.*{message}"):
        read(contents)
    assert read(contents, **options) == ROWS


@pytest.mark.parametrize("top", ["Prices\n\n", "Prices, as of May\n\n"])
def test_a_title_is_skipped_and_said_to_be(read, top):
    with pytest.warns(match="skip_rows=2"):
        assert read(top + SEMICOLONS) == ROWS
    assert read(top + SEMICOLONS, skip_rows=2) == ROWS


@pytest.mark.parametrize(
    ("contents", "message", "options", "first"),
    [
        ("a,b;c\nx,y;z\n", "',' or ';'", {"delimiter": ";"}, {"a,b": "x,y", "c": "z"}),
        ("tags\na|b\nc|d\n", "',' or '\\|'", {"delimiter": ","}, {"tags": "a|b"}),
        ("Title\na;b\nx;y\n", "skip_rows=", {"skip_rows": 1}, {"a": "x", "b": "y"}),
        ("Title,\na,b\nx,y\n", "too few names", {"skip_rows": 1}, {"a": "x", "b": "y"}),
        ("x\n1,5\n2,5\n", "delimiter=", {"delimiter": ";", "decimal": ","}, {"x": 1.5}),
        ("a,2020\nx,1\n", "skip_rows=0", {"skip_rows": 0}, {"a": "x", "2020": 1}),
        (
            "a\tb\n128,256\t1\n",
            "column_types=",
            {"column_types": {"a": "string"}},
            {"a": "128,256", "b": 1},
        ),
        ("a,b\n1,2".encode("utf-16-le"), "NUL", {"encoding": "utf-16-le"}, {"a": 1, "b": 2}),
    ],
)
def test_an_ambiguity_is_named_with_what_decides_it(read, contents, message, options, first):
    with pytest.raises(ValueError, match=rf"(?s)saved\.csv.*{message}"):
        read(contents)
    assert read(contents, **options)[0] == first


BROKEN = {
    "Expected 2 columns, got 1: 5": "a,b\n1,2\n3,4\n5\n6,7\n",
    "Expected 2 columns, got 3: x,1,2": "a,b\nx,1,2\ny,3,4\n",
    "Expected 2 columns, got 3: q,r,s": "a,b\nx,y\nq,r,s\nt,u,v\n",
    "opens on line 3": 'a,b\n1,2\n"3,4\n5,6\n',
    "quote in its header": 'a,"b\n1,2\n',
    "looks like a row": "2020-01-01,x\n2020-01-02,y\n",
    "save it as CSV": b"PK\x03\x04\x14\x00 an Excel workbook",
    "not text in utf-8": b"a,b\n" + b"x" * 100_000 + ",1\né,2\n".encode("cp1252"),
}


@pytest.mark.parametrize("message", BROKEN)
def test_a_broken_file_is_named(read, any_chunks, message):
    with pytest.raises(ValueError, match=rf"saved\.csv.*{message}"):
        read(BROKEN[message])


@pytest.mark.parametrize(
    "values",
    [
        ["Ann Lee", "Bob; Ray", "x"],
        ["7", "00501"],
        ["1.5", "01.25"],
        ["1", "0x1F"],
        ["1", "12345678901234567890123"],
        [0, 10, -5, 2**62],
        [0.0, 0.05, 1e-05],
    ],
    ids=str,
)
def test_one_column_keeps_its_values(read, any_chunks, values):
    assert read("".join(f"{it}\n" for it in ["x", *values])) == [{"x": it} for it in values]


@pytest.mark.parametrize("cell", ["$3", "3%", "#DIV/0!", "128,256", "555 123 456"])
def test_numbers_that_stay_text_give_a_warning(read, cell):
    contents = f'a,b\n1,1\n2,2\n3,"{cell}"\n'
    with pytest.warns(match=f"column 'b' would be numbers.*{re.escape(cell)}"):
        assert read(contents)[2]["b"] == cell
    assert read(contents, column_types={"b": "string"})[2]["b"] == cell


@pytest.mark.parametrize(
    ("contents", "message", "last"),
    [("a,b\nx,y\nTotal,z\n", "like a sum", "z"), ("a, b\nx, y\n", "A space follows", " y")],
)
def test_what_may_not_be_meant_as_data_is_kept_with_a_warning(read, contents, message, last):
    with pytest.warns(match=message):
        assert read(contents)[-1]["b"] == last


def test_a_quote_that_joins_rows_gives_a_warning(read, any_chunks):
    with pytest.warns(match="On line 3, text follows a closing quote"):
        read('a\tb\n1\tx\n2\t"Hello\n3\tsaid "Ann"\n')


def test_a_type_holds_all_of_its_column(read, any_chunks):
    rows = read("n,code,size\n" + '1,A7,5" nail\n' + '1,7,5" nail\n' + "1,B,x\n" * 20 + "2.5,x7,\n")
    assert (rows[1], rows[-1]) == (
        {"n": 1, "code": "7", "size": '5" nail'},
        {"n": 2.5, "code": "x7", "size": ""},
    )


@pytest.mark.parametrize("in_store", [False, True])
def test_pieces_of_a_file_with_quoted_newlines_hold_each_row_once(tmp_path, monkeypatch, in_store):
    monkeypatch.setattr(csv, "BLOCK_BYTES", 10_000)
    rows = [{"id": at, "text": "żółć\n" * 9} for at in range(3000)]
    lines = "".join(f'{row["id"]};"{row["text"]}"\r\n' for row in rows)
    (tmp_path / "long.csv").write_bytes(f"id;text\r\n{lines}".encode("utf-8-sig"))
    store = pyarrow.fs.SubTreeFileSystem(str(tmp_path), pyarrow.fs.LocalFileSystem())
    dataset = data.read_csv("long.csv", filesystem=store) if in_store else data.read_csv(tmp_path)
    assert [row for part in dataset.split(3) for row in part.take_all()] == rows


def test_a_folder_may_mix_dialects_empty_files_and_compression(tmp_path):
    (tmp_path / "a.csv").write_bytes(SEMICOLONS.encode())
    (tmp_path / "b.csv.gz").write_bytes(gzip.compress(SAVED["byte-order mark"]))
    (tmp_path / "empty.csv").touch()
    (tmp_path / "header.csv").write_text("name,price,count\n")
    (tmp_path / "notes.txt").write_text("not data")
    assert data.read_csv(tmp_path).take_all() == ROWS * 2
    typed = pyarrow.csv.ConvertOptions(
        column_types={"count": pa.float32()}, include_columns=["count"]
    )
    assert data.read_csv(tmp_path, convert_options=typed).schema() == pa.schema(
        {"count": pa.float32()}
    )


def test_a_process_that_is_handed_a_dataset_does_not_import_duckdb(tmp_path, scripts):
    (tmp_path / "a.csv").write_text("a\n1\n")
    (tmp_path / "dataset").write_bytes(pickle.dumps(data.read_csv(tmp_path / "a.csv")))
    said = scripts.run(f"""
        import pickle, sys
        dataset = pickle.load(open({str(tmp_path / "dataset")!r}, "rb"))
        print(dataset.take(), "duckdb" in sys.modules)
    """)
    assert "[{'a': 1}] False" in said


@pytest.mark.slow
def test_a_process_exits_cleanly_straight_after_reading(tmp_path, scripts):
    (tmp_path / "a.csv").write_text("a,b\n1,2\n")
    said = scripts.run(f"""
        import gc, os, sys, duckdb, pandas
        from stretto import data
        gc.freeze()
        for _ in range(30):
            if not (child := os.fork()):
                data.read_csv({str(tmp_path / "a.csv")!r}).take_all()
                sys.exit()
            print("status", os.waitpid(child, 0)[1], flush=True)
    """)
    assert said.count("status 0\n") == 30
