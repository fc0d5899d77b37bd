"""New rows get one answer each, in order, and in the column's own values and dtype."""

import datetime
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pytest

import islands
from islands.data.schema.new_rows import open_rows, read_rows
from islands.data.schema.reading import read_dataset
from islands.data.tables.settings import Reading
from support import noisy_copy, write

RNG = np.random.default_rng(0)
IS_WET = RNG.integers(2, size=400)
TRAINS = pd.DataFrame(
    {
        "sky": np.array(["dry", "heavy rain"])[IS_WET],
        "wind": np.array(["calm", "strong wind"])[noisy_copy(IS_WET, RNG, 0.3)],
        "train": np.array(["ok", "late"])[noisy_copy(IS_WET, RNG)],
    }
)


@pytest.fixture(scope="module")
def trains():
    return islands.learn(TRAINS.assign(n=1), counts="n", epochs=1)


@pytest.mark.filterwarnings("ignore::islands.InputWarning")
@pytest.mark.parametrize(
    ("text", "skies"),
    [
        ("sky,wind\nheavy rain,strong wind\n" + "dry,calm\n" * 5, "wddddd"),
        ("sky,wind\n,\ndry,calm\n,\nheavy rain,\n,\n", "-d-w-"),
        ("sky,wind,train\ndry,,\n,,\nheavy rain,,\n", "d-w"),
        ("sky,wind,n\ndry,calm,0\nheavy rain,calm,2\n", "dw"),
        ("sky,a,b,c\nheavy rain,,,\ndry,1,2,3\n", "wd"),
        ("sky,,,\nheavy rain,a,b,c\ndry,1,2,3\n", "wd"),
        ("id,sky\nfirst,dry\ntotal,heavy rain\n", "dw"),
        ("sky\nheavy rain\n\nheavy rain\nheavy rain\ndry\n", "w-wwd"),
        ("Monday's trains\n\nsky,wind\ndry,calm\n", "d"),
    ],
)
def test_each_row_of_a_file_gets_its_answer(trains, text, skies):
    rows = pd.DataFrame({"sky": [{"w": "heavy rain", "d": "dry"}.get(sky) for sky in skies]})
    file = write("new.csv", text)
    pd.testing.assert_frame_equal(trains.predict(file, "train"), trains.predict(rows, "train"))
    assert (trains.evaluate(file).by_row < 0).tolist() == [sky != "-" for sky in skies]


@pytest.mark.filterwarnings("ignore::islands.InputWarning")
@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize("width", [1, 2])
@pytest.mark.parametrize(
    "above",
    [[], [["V1", "V2"]], [["Trains", ""], ["", ""], ["V1", "V2"]]],
    ids=["no header", "header", "title"],
)
def test_empty_rows_keep_their_places_in_a_workbook_as_in_text(above, width, suffix):
    result = islands.learn(TRAINS.set_axis(["V1", "V2", "V3"], axis=1), epochs=1)
    cases = [["", ""], ["dry", "calm"], ["", ""], ["", ""], ["dry", ""]]
    rows = [row[:width] for row in above + cases]
    write("new.csv", "".join(",".join(row) + "\n" for row in rows))
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append([cell or None for cell in row])
    book.save("new.xlsx")
    by_row = result.evaluate(f"new.{suffix}", no_header=not above).by_row
    assert (by_row < 0).tolist() == [False, True, False, False, True]


def test_each_row_of_a_frame_gets_its_answer(trains):
    rows = pd.DataFrame(
        {"sky": ["heavy rain", *["dry"] * 5], "wind": ["strong wind", *["calm"] * 5]}
    )
    with pytest.warns(islands.InputWarning, match="no column 'train'"):
        assert len(trains.evaluate(rows).by_row) == 6
    assert trains.predict(rows, "train")["train"].tolist() == ["late", *["ok"] * 5]


def test_each_column_of_a_transposed_file_gets_its_answer(trains):
    rows = TRAINS[:4].reindex([-1, 0, 1, -2, 2, -3])
    found = trains.evaluate(write("new.csv", rows.T.to_csv()), variables_in_rows=True)
    np.testing.assert_allclose(found.by_row, trains.evaluate(rows).by_row)


def test_an_absent_column_is_missing(trains):
    rows = TRAINS[:9]
    with pytest.warns(islands.InputWarning, match="no column 'sky'.*did you mean 'Sky'"):
        found = trains.predict(rows.rename(columns={"sky": "Sky"}), "train")
    pd.testing.assert_frame_equal(found, trains.predict(rows.assign(sky=None), "train"))


DAYS = pd.to_datetime(["2020-01-02", "2021-03-04"])
COLUMNS = {
    "text": pd.Series(["1", "2"]),
    "padded": pd.Series([" a", "e\u0301"], dtype=object),
    "mixed": pd.Series([1, "two"]),
    "bool": pd.Series([False, True]),
    "boolean": pd.Series([False, True], dtype="boolean"),
    "nullable": pd.Series([10, 9], dtype="Int8"),
    "float": pd.Series([0.1, 2], dtype="float32"),
    "cut": pd.cut(pd.Series([5, 20]), [0, 9.5, 30, 40]),
    "intervals": pd.Series(pd.interval_range(0, 2)),
    "ordered": pd.Series(pd.Categorical(["low", "high"], ["none", "low", "high"], ordered=True)),
    "instants": pd.Series(DAYS.tz_localize("Asia/Tokyo")),
    "periods": pd.Series(DAYS.to_period("M")),
    "dates": pd.Series([datetime.date(2020, 1, 2), datetime.date(2021, 3, 4)]),
    "decimals": pd.Series([Decimal("1.50"), Decimal("2.25")]),
}


@pytest.mark.filterwarnings("ignore::islands.InputWarning")
def test_values_and_dtypes_come_back():
    frame = pd.DataFrame(COLUMNS).iloc[IS_WET]
    for result in (islands.learn(frame, out="run", epochs=1), islands.load("run")):
        for drawn in (result.sample(50), islands.sample(result, 50)):
            for name, own in COLUMNS.items():
                assert drawn[name].dtype == own.dtype
                assert set(drawn[name]) == set(own)
        for name in COLUMNS:
            pd.testing.assert_series_equal(result.predict(frame, name)[name], frame[name])


@pytest.mark.parametrize(("missing", "values"), [("state", {1, 2, 3, pd.NA}), ("drop", {2, 3})])
def test_values_come_back_beside_missing_ones(missing, values):
    codes = pd.array([1, 2, 3, None] * 50, "Int64")
    frame = pd.DataFrame({"code": codes, "label": [None, "a", "b", "b"] * 50})
    assert set(islands.learn(frame, missing=missing, epochs=1).sample(99)["code"]) == values


@pytest.mark.filterwarnings("ignore::islands.InputWarning")
def test_new_dates_have_the_order_of_the_runs():
    days = pd.Series(pd.date_range("2021-01-01", "2021-12-31").repeat(3))
    frame = pd.DataFrame({"day": days.dt.strftime("%m/%d/%Y"), "late": days.dt.month > 6})
    islands.learn(frame, bins=2, out="run", epochs=1)
    new = pd.DataFrame({"day": ["02/11/2021"]})
    assert islands.predict("run", new, "late")["late"].tolist() == [False]


@pytest.mark.filterwarnings("ignore::islands.InputWarning")
def test_continuous_columns_keep_their_dtypes(compiled_for_regressions):
    steps = RNG.integers(40, size=200)
    day = pd.Timestamp("2021-01-01", tz="Asia/Tokyo") + pd.to_timedelta(steps, "D")
    size = (steps + RNG.normal(size=200)).astype("float32")
    frame = pd.DataFrame(
        {"day": day, "size": size, "wait": pd.to_timedelta(RNG.permutation(steps), "D")}
    )
    result = islands.learn(frame, epochs=1)
    assert result.sample(5).dtypes.equals(frame.dtypes)
    found = result.predict(frame, "day")
    assert (found["day"] - frame["day"]).abs().max() < pd.Timedelta(days=5)
    assert frame["day"].between(found["q05(day)"], found["q95(day)"]).mean() > 0.85


def test_the_estimator_takes_a_list_of_lists():
    rows = TRAINS.to_numpy().tolist()
    by_list, by_frame = (islands.BayesianNetwork(epochs=1).fit(table) for table in (rows, TRAINS))
    # Other names may give an equivalent graph, whose tables are smoothed a little differently.
    expected = by_frame.score_samples(TRAINS)
    np.testing.assert_allclose(by_list.score_samples(rows), expected, atol=0.02)
    np.testing.assert_allclose(by_frame.score_samples(rows), by_frame.score_samples(TRAINS))
    with pytest.raises(islands.InputError, match="row 2 of the list has 1 values, but row 1 has 2"):
        by_list.fit([[1, 2], [3]])


def encode(training, new, **options):
    reading = Reading(**options)
    dataset = read_dataset(training, reading)
    return read_rows(open_rows(new, dataset, reading), dataset, reading)[0]


def test_a_value_that_was_set_is_known_but_not_observed():
    frame = pd.DataFrame({"a": list("uvu"), "b": list("xxy"), "set": ["a", "", "b"]})
    rows = encode(frame, frame, interventions="set")
    assert rows.is_known.all()
    assert rows.is_observed.tolist() == [[False, True, True], [True, True, False]]


def test_a_value_at_a_cut_point_is_in_the_lower_bin():
    frame = pd.DataFrame({"a": [1.5, 2.5, 3.5, 4.5], "b": list("xyxy")})
    assert encode(frame, frame, numeric=("a",), bins=2).columns[0].tolist() == [0, 0, 1, 1]
