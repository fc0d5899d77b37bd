"""Stata, SPSS and ARFF tables are read, and other known formats are refused by name."""

import gzip
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import polars
import pyreadstat
import pytest

import islands
from islands import InputError
from islands.data.schema.reading import read_dataset
from islands.data.tables.settings import Reading
from support import write

RNG = np.random.default_rng(0)
CODES = pd.DataFrame({"sky": np.resize([1, 2, np.nan], 60), "level": RNG.normal(size=60).round(2)})
LABELS = {1: "clair", 2: "très couvert"}
LABELLED = CODES.assign(sky=CODES["sky"].map(LABELS))


def read(table, **options):
    return read_dataset(table, Reading(**options))


@pytest.mark.parametrize("name", ["t.dta", "t.sav"])
def test_value_labels_are_categories(name):
    save = pyreadstat.write_dta if name.endswith("dta") else pyreadstat.write_sav
    save(CODES, name, variable_value_labels={"sky": LABELS, "level": {99: "refused"}})
    assert read(name).digest == read(LABELLED).digest
    assert read(name, numeric=("sky",)).digest == read(CODES, numeric=("sky",)).digest
    refusals = CODES.assign(level=[99, *CODES["level"][1:]])
    save(refusals, name, variable_value_labels={"level": {99: "refused"}})
    with pytest.raises(InputError, match="'refused' in column 'level' is not a number"):
        read(name)
    assert read(name, missing_values=("refused",)).variables[0].n_missing == 1


@pytest.mark.parametrize("version", [114, 118])
def test_stata_files_of_another_writer(version):
    frame = LABELLED.replace("très couvert", "dull")
    frame.astype({"sky": "category"}).to_stata("t.dta", write_index=False, version=version)
    assert read("t.dta").digest == read(frame).digest


def test_arff():
    header = "% days\n@relation r\n@attribute sky {clair, 'très couvert'}\n@attribute level real\n"
    rows = LABELLED.fillna("?").replace("très couvert", "'très couvert'")
    text = header + "@data\n" + rows.to_csv(header=False, index=False)
    for file in (write("t.arff", text), write("t.arff.gz", gzip.compress(text.encode()))):
        assert read(file).digest == read(LABELLED).digest


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.rds", gzip.compress(b"X\n\0\0\0\3\0\4\3\1\x81"), "an R object.*write.csv"),
        ("t.xls", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\0\0\0", "Excel 97"),
        ("t.ods", b"PK\3\4\0", "OpenDocument"),
        ("t.dsc", b'belief network "unknown"\n', "DSC.*write.bif"),
        ("t.txt", b"100\na b c\n1.0\n0.5 1.0\n0.2 0.1 1.0\n", "covariance"),
        ("t.csv", b",a,b,c\na,1,.5,.2\nb,.5,2,.1\nc,.2,.1,1\n", "covariance"),
        ("t.csv", b"a,b,c\n1,,\n.5,1,\n.2,.1,1\n", "covariance"),
        ("t.sav", b"$FL2 cut short", "not a readable SPSS file"),
        ("t.arff", b"@relation r\n@attribute a {x}\n@data\ny\n", "not a readable ARFF.*line 4"),
    ],
)
def test_a_refusal_names_the_format(name, content, message):
    with pytest.raises(InputError, match=message):
        read(write(name, content))


@pytest.mark.parametrize("name", ["net.rds", "net.dsc"])
def test_a_network_file_is_named_too(name):
    content = b"X\n\0\0\0\3\x81" if name == "net.rds" else b'belief network "unknown"\n'
    with pytest.raises(InputError, match=r"write\.bif"):
        islands.compare(write(name, content), [("a", "b")])


def test_text_under_a_workbooks_suffix_and_a_square_table_are_read():
    assert read(write("t.xls", "a\tb\tc\n1\t.5\t.2\n.4\t2\t.1\n.2\t.1\t1\n")).n_rows == 3


def test_a_formula_needs_a_saved_value():
    book = openpyxl.Workbook()
    for row in (["a", "b"], [1, "=A2+1"], [2, '=""'], [2, 5]):
        book.active.append(row)
    book.save("t.xlsx")
    with pytest.raises(InputError, match="formula in cell B2 has no saved value"):
        read("t.xlsx")
    with zipfile.ZipFile("t.xlsx") as old, zipfile.ZipFile("saved.xlsx", "w") as new:
        for name in old.namelist():
            content = old.read(name).replace(b"A2+1</f>", b"A2+1</f><v>2</v>")
            new.writestr(name, content.replace(b'r="B3"', b'r="B3" t="str"'))
    variable = read("saved.xlsx").variables[1]
    assert (variable.states, variable.n_missing) == (["2", "5"], 1)


@pytest.mark.parametrize(
    "nested",
    [
        polars.Series([[1], [2, 3]]),
        polars.Series([[1, 2], [2, 3]], dtype=polars.Array(polars.Int64, 2)),
        polars.Series([{"x": 1}, {"x": 2}]),
    ],
)
def test_a_nested_polars_column_is_named(nested):
    frame = polars.DataFrame({"a": [0, 1], "b": [1, 0], "c": nested})
    with pytest.raises(InputError, match="column 'c' of the data frame holds lists or records"):
        read(frame)
    assert read(frame, exclude=("c",)).names == ["a", "b"]
