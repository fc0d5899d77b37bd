"""Reading continuous variables, which stay continuous unless bins are asked for."""

import numpy as np
import pandas as pd
import pytest

from islands import InputError
from islands.data.schema.dataset import MISSING_CODE
from islands.data.schema.description import column_readings, short_form
from islands.data.schema.reading import read_dataset
from islands.data.tables.loading import read_sheet
from islands.data.tables.settings import Reading
from support import write

N = 300
NORMAL = np.random.default_rng(0).normal(size=N)
SPELLED = list(map(repr, NORMAL.tolist()))


def read(table, **options):
    return read_dataset(table, Reading(bins=None, **options))


def file_of(cells, delimiter=",", name="x"):
    rows = [(name, "y"), *((cell, "ab"[row % 2]) for row, cell in enumerate(cells))]
    return write("table.csv", "".join(delimiter.join(row) + "\n" for row in rows))


def frame_of(values, name="x"):
    return pd.DataFrame({name: values, "y": np.arange(len(values)) % 2})


def changed(**cells):
    """Return SPELLED with some cells replaced: `_7="NA"` replaces that of row 7."""
    return [cells.get(f"_{row}", cell) for row, cell in enumerate(SPELLED)]


def test_values_follow_the_variables_order():
    frame = pd.DataFrame({"c": NORMAL, "b": ["u", "v", "w"] * (N // 3), "a": NORMAL[::-1] * 2})
    frame.to_csv("table.csv", index=False)
    frame.to_parquet("table.parquet")
    for table in (frame, "table.csv", "table.parquet"):
        dataset = read(table)
        assert [v.kind for v in dataset.variables] == ["measurement", "category", "measurement"]
        assert dataset.arity.tolist() == [0, 3, 0]
        assert (dataset.values == frame[["a", "c"]].to_numpy().T).all()
        assert not dataset.codes[[0, 2]].any()


@pytest.mark.parametrize(
    "texts",
    [
        [repr(1e9 + value) for value in NORMAL.tolist()],
        [repr(1e-300 * value) for value in NORMAL.tolist()],
        [repr(1e307 * value) for value in NORMAL.tolist()],
        [f"{1e-20 * value:.35f}" for value in NORMAL],
    ],
    ids=["1e9", "1e-300", "1e307", "many zeros"],
)
def test_hard_values_are_read_exactly(texts):
    dataset = read(file_of(texts))
    assert dataset.values[0].tolist() == list(map(float, texts))
    minimum, maximum = dict(column_readings(dataset))["x"].split(";")[1].split(",")[0].split(" to ")
    span = float(np.ptp(dataset.values))
    assert abs(float(minimum) - dataset.values.min()) < span / 1000
    assert abs(float(maximum) - dataset.values.max()) < span / 1000


@pytest.mark.parametrize("unit", [1e-300, 1e-3, 1, 1e6, 1e20, 1e300])
@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("x", np.sort(NORMAL.round(6))),
        ("price index", NORMAL.round(6)),
        ("x", np.abs(NORMAL[:10]).round(6)),
        ("x", np.random.default_rng(0).poisson(2, N)),
    ],
    ids=["sorted", "index", "short", "count"],
)
def test_no_unit_makes_an_id_or_states(name, values, unit):
    scaled = (values * float(unit)).round() if unit == 1e6 else values * float(unit)
    dataset = read(frame_of(scaled, name))
    assert (dataset.values[0] == scaled).all()


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("x", np.arange(N)),
        ("case no", np.random.default_rng(0).choice(5 * N, N, replace=False)),
        ("patient_id", np.random.default_rng(0).integers(10**9, size=N)),
    ],
)
def test_ids_are_still_left_out(name, values):
    frame_of(values, name).assign(z=NORMAL).to_csv("table.csv", index=False)
    assert list(read("table.csv").left_out) == [name]


def test_increasing_whole_numbers_with_gaps_are_data():
    values = np.sort(np.random.default_rng(0).choice(5 * N, N, replace=False))
    assert (read(frame_of(values)).values[0] == values).all()


@pytest.mark.parametrize("row", [3, 250])
@pytest.mark.parametrize(
    ("cell", "message"),
    [("inf", "is infinite"), ("-inf", "is infinite"), ("<0.1", "is not a number")],
)
def test_a_bad_cell_is_given_with_its_line(row, cell, message):
    table = file_of(changed(**{f"_{row}": cell}))
    with pytest.raises(InputError, match=f"line {row + 2}: '{cell}' in column 'x' {message}"):
        read(table)
    dataset = read(table, missing_values=(cell,))
    assert np.flatnonzero(np.isnan(dataset.values[0])).tolist() == [row]


@pytest.mark.parametrize(
    "missing",
    [{"_3": ""}, {"_3": "NA"}, {"_250": ""}, {"_250": "?"}, {"_3": "NA", "_200": "", "_250": "*"}],
)
def test_missing_cells_early_or_late(missing):
    dataset = read(file_of(changed(**missing)))
    rows = [int(row[1:]) for row in missing]
    assert dataset.variables[0].missing_tokens == sorted(missing.values())
    assert dataset.variables[0].n_missing == dataset.n_missing == len(rows)
    assert np.flatnonzero(dataset.codes[0] == MISSING_CODE).tolist() == rows
    np.testing.assert_array_equal(dataset.values[0], np.where(dataset.codes[0], np.nan, NORMAL))


def test_the_word_for_a_missing_number_stays_a_label_elsewhere():
    frame = pd.DataFrame({"x": changed(_3="NA"), "y": ["NA", "EU"] * (N // 2)})
    frame.to_csv("table.csv", index=False)
    assert read("table.csv").variables[1].states == ["EU", "NA"]


def test_missing_as_a_state_bins_only_the_continuous_variables_with_missing_values():
    frame = pd.DataFrame({"x": np.where(np.arange(N) < 30, np.nan, NORMAL), "y": NORMAL})
    dataset = read(frame, missing="state")
    assert [v.kind for v in dataset.variables] == ["binned", "measurement"]
    assert np.bincount(dataset.codes[0]).tolist() == [90, 90, 90, 30]
    assert "with missing values are binned" in "".join(short_form(dataset, "state"))


def test_dropping_rows_may_leave_a_constant():
    is_kept = np.arange(N) >= 100
    frame = pd.DataFrame({"a": np.where(is_kept, 2.5, NORMAL), "b": NORMAL})
    dataset = read(frame.assign(c=np.where(is_kept, -NORMAL, np.nan)), missing="drop")
    assert (dataset.variables[0].kind, dataset.variables[0].states) == ("constant", ["2.5"])
    assert (dataset.values == [NORMAL[100:], -NORMAL[100:]]).all()


@pytest.mark.parametrize(("cells", "kind"), [([7.5, np.nan], "constant"), ([np.nan] * 2, "empty")])
def test_a_continuous_variable_needs_two_values(cells, kind):
    dataset = read(frame_of(cells * 20), numeric=("x",))
    assert (dataset.variables[0].kind, len(dataset.values), dataset.n_missing) == (kind, 0, 0)


@pytest.mark.parametrize(
    ("form", "delimiter"),
    [("{:.2f}", ";"), ("{:.2f}", ","), ("${:.2f}", ","), (" {:.2f} ", "\t")],
)
def test_numbers_as_people_write_them(form, delimiter):
    cells = [form.format(value) for value in NORMAL + 10]
    cells = [cell.replace(".", ",") for cell in cells] if delimiter == ";" else cells
    assert read(file_of(cells, delimiter)).values[0] == pytest.approx(NORMAL + 10, abs=0.0051)


def test_an_open_decimal_mark_is_asked_for_if_it_changes_more_than_the_unit():
    thousands = [f"{value / 1000:.3f}" for value in range(2000, 2000 + 7 * N, 7)]
    assert read(file_of(thousands, ";")).values[0, 0] == 2
    with pytest.raises(InputError, match="may be 2 or 2000; give --decimal"):
        read(file_of([*thousands, "1"], ";"))
    assert read(file_of([*thousands, "1"], ";"), decimal=",", numeric=("x",)).values[0, 0] == 2000


def test_a_table_with_both_marks_leaves_thousands_open():
    rows = [f"{row}.25;{row},5;{1 + row},250\n" for row in range(N)]
    with pytest.raises(InputError, match="'1,250' in column 'c' may be 1250"):
        read(write("table.csv", "".join(["a;b;c\n", *rows, "0.5;0,5;999\n"])))


def test_leading_zeros_make_labels():
    diagnoses = [f"{400 - 10 * (row % 40):03}.1" for row in range(N)]
    assert "010.1" in read(file_of(diagnoses)).variables[0].states


def test_a_listed_column_keeps_its_spelling():
    cells = [f"{row % 30 / 2:.2f}" for row in range(N)]
    assert read(file_of(cells), categorical=("x",)).variables[0].states[:2] == ["0.00", "0.50"]


@pytest.mark.parametrize("cells", [SPELLED, changed(_3="NA"), changed(_250="NA")])
def test_a_files_continuous_columns_are_parsed_as_numbers(cells):
    """As text they would take ten times the time and memory."""
    frame = read_sheet(file_of(cells), Reading(bins=None)).frame
    assert frame.dtypes.tolist() == [float, object]


def test_a_continuous_variable_is_described():
    dataset = read(frame_of([*np.arange(1, 40) / 2, np.nan]))
    assert column_readings(dataset)[0][1] == "continuous; 0.5 to 19.5, mean 10; 1 missing (empty)"
    assert "Continuous variables: x." in short_form(dataset, "impute")


@pytest.mark.parametrize("form", ["({:.2f})", "(${:,.2f})", "{:.2f}-"])
def test_losses_as_accounts_write_them(form):
    cells = [form.format(-value) if value < 0 else f"{value:.2f}" for value in 999 * NORMAL]
    assert read(file_of(cells, ";")).values[0] == pytest.approx(999 * NORMAL, abs=0.0051)
