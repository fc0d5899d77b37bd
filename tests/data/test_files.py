"""A file as people save it gives the same variables as a clean one."""

import gzip
import os

import pandas as pd
import pytest

from islands import InputError
from islands.data.schema.reading import read_dataset
from islands.data.tables import limits
from islands.data.tables.settings import Reading
from support import write

ROWS = [["größe", "dose", "note"]] + [
    [["None", "Mild", "Sévère"][row % 3], f"{row * 7 % 40}.5", ["007", "TRUE", ""][row % 3]]
    for row in range(40)
]
UNITS = ["", "mg", ""]
NAMED = [ROWS[0]] + [[number, *row] for number, row in enumerate(ROWS[1:], 1)]


def text(delimiter=",", ending="\n", cell="{}", rows=ROWS):
    return "".join(delimiter.join(map(cell.format, row)) + ending for row in rows)


def read(content, **options):
    return read_dataset(write("table.csv", content), Reading(**options))


SAVED_FORMS = {
    "tabs": text("\t"),
    "windows": text(ending="\r\n").encode("cp1252"),
    "old mac": text(ending="\r"),
    "byte order mark": text().encode("utf-8-sig"),
    "unicode text": text("\t").encode("utf-16"),
    "decimal commas": text(";").replace(".", ","),
    "quoted": text(cell='"{}"'),
    "padded": text(cell=" {} "),
    "gzip": gzip.compress(text().encode()),
    "title": "Trial of 2019\n\n" + text(),
    "padded title": "Trial of 2019,,\n,,\n" + text(),
    "long preamble": "# a; b\n" * 60 + text(),
    "dated title": "Trial,,,2019,\n" + text(ending=",x,y\n").replace("note,x,y", "note,,"),
    "side note": text(ending=",,,,,\n").replace("Sévère,14.5,,,,,,", "Sévère,14.5,,,,,,check"),
    "separator hint": "sep=;\n" + text(";"),
    "comment": "# made by a, b, c and d\n" + text(),
    "empty rows": text(ending="\n\n,,\n"),
    "empty columns": text(ending=",,\n"),
    "totals": text() + "Total,800,\n",
    "decomposed accent": text().replace("Sévère", "Se\u0301vère", 1),
    "footer": text() + "\nSource: the clinic\n",
    "header behind a hash": "# made by a, b, c and d\n# " + text(),
    "header behind a hash, over units": "#" + text().replace("\n", "\n# -,mg,-\n", 1),
    "title with commas": "Trial, ward 2, 2019\n\n" + text(),
    "units": text().replace("\n", "\n,(mg),\n", 1),
    "questions": text().replace("\n", "\nHow bad is it?,Dose taken,Any other remark?\n", 1),
    "survey export": text().replace("\n", "\nHow bad?,Dose,A remark\n{id:Q1},{id:Q2},{id:Q3}\n", 1),
    "joined": text(rows=ROWS[:20]) + "\ufeff" + text(rows=ROWS[:1] + ROWS[20:]),
    "joined, with units": text(rows=[ROWS[0], UNITS, *ROWS[1:20], ROWS[0], UNITS, *ROWS[20:]]),
    "spaces": text(" ", cell='"{}"'),
    "spaces and decimal commas": text(" ", cell='"{}"').replace(".", ","),
    "spaces under a title": "Trial of 2019\n\n" + text("  ", " \r\n", ' "{}"'),
    "write.table": text(" ", cell='"{}"', rows=NAMED),
    "write.table with tabs": text("\t", rows=NAMED),
    "write.table, joined": text(" ", cell='"{}"', rows=NAMED[:20] + NAMED[:1] + NAMED[20:]),
    "saved index": text(rows=[["Unnamed: 0", *ROWS[0]]] + [[7 * n % 9, *r] for n, *r in NAMED[1:]]),
    "row names": text(rows=[["", *ROWS[0]]] + [[n, *row] for n, row in enumerate(ROWS[1:])]),
}


@pytest.mark.parametrize("bins", [None, 3])
@pytest.mark.parametrize("form", SAVED_FORMS)
def test_saved_forms(form, bins):
    dataset = read(SAVED_FORMS[form], bins=bins)
    assert dataset.names == ["dose", "größe", "note"]
    assert [v.states for v in dataset.variables[1:]] == [
        ["Mild", "None", "Sévère"],
        ["007", "TRUE"],
    ]
    assert dataset.digest == read(text(), bins=bins).digest


@pytest.mark.parametrize("name", ["table.xlsx", "table.parquet"])
def test_typed_files(name):
    frame = pd.DataFrame(ROWS[1:], columns=ROWS[0]).astype({"dose": float}).replace("", None)
    (frame.to_excel if name.endswith("xlsx") else frame.to_parquet)(name, index=False)
    assert read_dataset(name, Reading()).digest == read(text()).digest


@pytest.mark.parametrize("bins", [None, 3])
def test_a_row_of_empty_cells_is_no_case(bins):
    assert read(text() + " ,,\n" + text(rows=ROWS[1:]), missing="state", bins=bins).n_rows == 80


def test_a_pipe_is_read():
    reading_end, writing_end = os.pipe()
    with os.fdopen(reading_end), os.fdopen(writing_end, "wb") as pipe:
        pipe.write(gzip.compress(text().encode()))
        pipe.close()
        assert read_dataset(f"/dev/fd/{reading_end}", Reading()).digest == read(text()).digest


def test_lines_are_counted_through_a_cell_of_several():
    content = 'a,b\n"one\n\n""two""",1\nthree,2\n'
    assert read(content).variables[0].states == ['one\n\n"two"', "three"]
    with pytest.raises(InputError, match="line 6: the header has 2 cells"):
        read(content + "4,5,6\n")


def test_a_workbook_with_two_sheets_needs_a_choice():
    with pd.ExcelWriter("book.xlsx") as book:
        for name in ("old", "new"):
            pd.DataFrame({name: [0, 1], "b": [1, 0]}).to_excel(book, sheet_name=name, index=False)
    with pytest.raises(InputError, match="choose one with --sheet"):
        read_dataset("book.xlsx", Reading())
    assert read_dataset("book.xlsx", Reading(sheet="new")).names == ["b", "new"]


def test_another_encoding_can_be_named():
    assert read("да,нет\n1,0\n0,1\n".encode("cp1251"), encoding="cp1251").names == ["да", "нет"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b,a\n1,2,3\n", "columns 1 and 3 are both named 'a'"),
        ("0,1,1\n1,0,1\n", "is the header row missing"),
        ("a,b\n1,2\n\n1,2,3\n1,2\n", "line 4: the header has 2 cells, but this row has 3"),
        ("a,b\n1,5,2,5\n3,5,4,5\n", "line 2: the header has 2 cells, but this row has 4"),
        ("a,b,c\n1,2,3\n1,2\n", "line 3: the header has 3 cells, but this row has 2"),
        ("a,b,c\n1,2,3\n1", "line 3"),
        ("a,b,c\nx,2,\nSmith, J,4,\ny,3,\nz,3,\n", "line 3: the header has 3 cells"),
        ('a,b\n1,"2\n3,4\n', "line 2: misplaced quote"),
        ("a,b\n" + "1,2\n" * 200 + "1\n1,2,3\n", "line 202: the header has 2 cells"),
        ("a,b\n" + "1,2\n" * 200 + '"1,2"\n1,2\n', "line 202: the header has 2 cells"),
        ("a,b\n", "a header but no rows"),
        (" \n\n", "is empty"),
        ("a:b\n1:2\n", "split by commas"),
        (gzip.compress(text().encode(), mtime=0)[:-20], "damaged or unfinished gzip"),
        (b"PK\x03\x04 not a workbook", "not a readable xlsx"),
        (bytes(range(256)), "not"),
        (",".join(map(str, range(50_001))) + "\n", "50,001 columns; the limit is 50,000"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_errors_give_the_cause_and_the_place(content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_too_many_rows(monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 30)
    with pytest.raises(InputError, match="40 rows; the limit is 30"):
        read(text())


@pytest.mark.parametrize(("total", "n_rows"), [("800", 40), ("800.4", 40), ("810", 41)])
def test_a_row_of_totals_must_hold_a_sum(total, n_rows):
    assert read(text() + f"Total,{total},\n").n_rows == n_rows


def test_the_limit_on_states_times_rows(monkeypatch):
    content = "a,b\n" + "u,x\nv,y\n" * 4  # 4 states and 8 rows need 32 bits
    monkeypatch.setattr(limits, "MAX_BITSET_BYTES", 4)
    assert read(content).n_rows == 8
    with pytest.raises(InputError, match="4 states in all and 9 rows"):
        read(content + "u,y\n")


def test_a_row_of_empty_cells_in_an_otherwise_regular_file_is_no_case():
    rows = "u,x\nv,y\n" * 60  # more than are inspected to find the header
    assert read(f"a,b\n{rows},\n{rows}", missing="state").n_rows == 240
