"""A CSV file, however it was saved, reads as the clean one does or names what is unclear."""

import gzip
import re

import pyarrow as pa
import pyarrow.csv
import pytest

from stretto import data
from stretto.data._reader import csv

ROWS = [
    {"name": "Zoë", "price": 1.5, "count": 2},
    {"name": 'a, "b"; c', "price": 1234.25, "count": None},
    {"name": "two\nlines", "price": -3.0, "count": 4},
]
CLEAN = 'name,price,count\nZoë,1.5,2\n"a, ""b""; c",1234.25,\n"two\nlines",-3,4\n'
GERMAN = 'name;price;count\r\nZoë;1,5;2\r\n"a, ""b""; c";1234,25;\r\n"two\nlines";-3;4\r\n'
SAVED = {
    "clean": CLEAN.encode(),
    "bom": CLEAN.encode("utf-8-sig"),
    "no last newline": CLEAN[:-1].encode(),
    "old mac": GERMAN.replace("\r\n", "\r").encode(),
    "german": GERMAN.encode("cp1252"),
    "thousands": GERMAN.replace("1234", "1.234").encode(),
    "typographic": GERMAN.replace("1234", "1\N{NO-BREAK SPACE}234")
    .replace("-", "\N{MINUS SIGN}")
    .encode(),
    "quoted thousands": CLEAN.replace("1234.25", '"1,234.25"').encode(),
    "quoted commas": CLEAN.replace("1.5", '"1,5"').replace("1234.25", '"1234,25"').encode(),
    "excel unicode": GERMAN.replace(";", "\t").replace('"\t c', '"; c').encode("utf-16"),
    "no bom": CLEAN.encode("utf-16-le"),
    "sep line": ("sep=;\r\n" + GERMAN).encode(),
    "title": ("Prices, as of May\n\n" + CLEAN).encode(),
    "padded title": ("Preise;;\r\nStand: Mai, 2024;;\r\n;;\r\n" + GERMAN).encode(),
    "title of three": ("Prices, counts, names\n\n" + CLEAN).encode(),
    "blank rows": ("\n" + CLEAN.replace(",2\n", ",2\n\n,,\n  \n") + ",,\n\x1a").encode(),
    "trailing delimiter": GERMAN.replace("\r\n", ";\r\n").encode(),
    "spaced header": CLEAN.replace("name,price,count", "name, price, count ").encode(),
}


def read(tmp_path, contents, **options):
    (tmp_path / "saved.csv").write_bytes(
        contents if isinstance(contents, bytes) else contents.encode()
    )
    return data.read_csv(tmp_path / "saved.csv", **options).take_all()


@pytest.mark.parametrize("chunk_bytes", [16, 1 << 20])
@pytest.mark.parametrize("how", SAVED)
def test_a_saved_file_reads_as_the_clean_one(tmp_path, monkeypatch, how, chunk_bytes):
    monkeypatch.setattr(csv, "BLOCK_BYTES", chunk_bytes)
    assert read(tmp_path, SAVED[how]) == ROWS


@pytest.mark.parametrize(
    ("contents", "message", "options", "first"),
    [
        ("a,b;c\nx,y;z\n", 'by "," or by ";"', {"delimiter": ";"}, {"a,b": "x,y", "c": "z"}),
        ("a\tb\n1,234\tx\n", "decimal or mark thousands", {"decimal": "."}, {"a": 1234, "b": "x"}),
        (
            "a;b\n1,5;2.5\n",
            "written as 2.5 and as 1,5",
            {"decimal": ",", "column_types": {"b": "string"}},
            {"a": 1.5, "b": "2.5"},
        ),
        ("0.5,1\n1.5,2\n", "holds only numbers", {"column_names": ["a", "b"]}, {"a": 0.5, "b": 1}),
        ("x\n1,5\n2,5\n", "commas are decimal", {"delimiter": ";"}, {"x": 1.5}),
        ("Sales, May\na,b\n1,2\n3,4\n", "line 1 or line 2", {"skip_rows": 1}, {"a": 1, "b": 2}),
        (
            "a,b\nпривет,1\n".encode("cp1251"),
            "neither UTF-8",
            {"encoding": "cp1251"},
            {"a": "привет", "b": 1},
        ),
        (
            "a,a\n1,2\n",
            "two columns named 'a'",
            {"column_names": ["a", "b"], "skip_rows": 1},
            {"a": 1, "b": 2},
        ),
    ],
)
def test_an_ambiguity_is_named_with_what_decides_it(tmp_path, contents, message, options, first):
    with pytest.raises(ValueError, match=rf"saved\.csv.*{message}"):
        read(tmp_path, contents)
    assert read(tmp_path, contents, **options)[0] == first


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("a,b\n1,2\n3,4\n5\n6,7\n", "Expected 2 columns, got 1"),
        ("a,b\nx,1,2\ny,3,4\n", "2 fields, but the rows below have 3"),
        ('a,b\n1,2\n"3,4\n5,6\n', "opens on line 3"),
        (b"PK\x03\x04 an Excel workbook", "a spreadsheet"),
        ("a,b\né,1\n".encode() + "é,2\n".encode("cp1252"), "UTF-8 up to byte 9"),
    ],
)
def test_a_broken_file_is_named(tmp_path, contents, message):
    with pytest.raises(ValueError, match=rf"saved\.csv.*{message}"):
        read(tmp_path, contents)


@pytest.mark.parametrize("cell", ["$3", "(3)", "3%", "#DIV/0!", "about 3"])
def test_numbers_that_stay_text_give_a_warning(tmp_path, cell):
    with pytest.warns(match=f"column 'b' is read as text.*{re.escape(cell)}"):
        assert read(tmp_path, f"a,b\n1,1\n2,2\n3,{cell}\n")[2]["b"] == cell


def test_a_total_row_gives_a_warning(tmp_path):
    with pytest.warns(match="looks like a sum"):
        rows = read(tmp_path, "a, b, c\nx, y, true\nTotal, z, false\n")
    assert rows[0] == {"a": "x", "b": "y", "c": True}


def test_a_type_holds_all_of_its_column(tmp_path, monkeypatch):
    monkeypatch.setattr(csv, "BLOCK_BYTES", 32)
    rows = read(tmp_path, "n,code,size\n" + '1,7,5" nail\n' * 20 + "2.5,x7,\n")
    assert (rows[0], rows[-1]) == (
        {"n": 1, "code": "7", "size": '5" nail'},
        {"n": 2.5, "code": "x7", "size": ""},
    )


def test_a_folder_may_mix_dialects_empty_files_and_compression(tmp_path):
    (tmp_path / "a.csv").write_bytes(SAVED["german"])
    (tmp_path / "b.csv.gz").write_bytes(gzip.compress(SAVED["bom"]))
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
