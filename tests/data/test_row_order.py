"""How times, series and gaps are read, and when lags are used without being asked for."""

import numpy as np
import pandas as pd
import pytest

import islands
from series import autoregressions, chain_frame, dataset_of, dated, dynamic_frame
from support import linear_frame

DAYS = pd.date_range("2021-03-01", periods=200)
MINUTES = pd.date_range("2024-01-31 22:00", periods=200, freq="min")


def pairs_of(dataset, name, lag):
    """Return the (earlier, later) values of a variable in each scored row."""
    columns = dict(zip(dataset.names, dataset.data.columns(), strict=True))
    return list(zip(columns[f"{name}[t-{lag}]"].tolist(), columns[name].tolist(), strict=True))


@pytest.mark.parametrize(
    ("name", "times"),
    [
        ("when", DAYS),
        ("when", DAYS.strftime("%d %b %Y")),
        ("when", DAYS[::-1]),
        ("when", MINUTES.strftime("%Y%m%d%H%M").astype(np.int64)),
        ("when", pd.bdate_range("2021-03-01", periods=200)),
        ("when", pd.date_range("2001-01-01", periods=200, freq="MS").astype(str)),
        ("time", np.arange(200) / 4),
        ("Time (s)", np.arange(200)),
    ],
)
def test_a_rising_time_column_is_found_and_has_no_gaps(name, times):
    dataset = dataset_of(autoregressions(3, 200, 0.7).assign(**{name: times}))
    assert dataset.names == ["x0", "x1", "x2", "x0[t-1]", "x1[t-1]", "x2[t-1]"]
    assert dataset.n_rows == 199
    assert dataset.left_out == {name: "as the time"}
    assert "--lags 0 turns lags off" in dataset.warnings[-1]


def test_a_frames_index_of_dates_is_its_time():
    frame = autoregressions(3, 200, 0.7).set_axis(DAYS).drop(DAYS[50])
    assert dataset_of(frame).n_rows == 197


def test_no_lag_crosses_a_gap_or_a_series_and_the_rows_may_come_in_any_order():
    days = [1, 2, 3, 4, 7, 8, 9]
    frame = pd.DataFrame({"site": ["p"] * 7 + ["q"] * 7, "day": days * 2})
    frame["x"] = frame["day"] + 100.5 * (frame["site"] == "q")
    frame["y"] = np.random.default_rng(0).normal(size=14)
    shuffled = frame.sample(frac=1, random_state=0)
    dataset = dataset_of(shuffled, time="day", series="site", lags=2, numeric="x")
    within = [(1, 3), (2, 4), (7, 9)]
    assert pairs_of(dataset, "x", 2) == within + [(a + 100.5, b + 100.5) for a, b in within]


def test_a_dropped_row_leaves_a_gap():
    frame = autoregressions(2, 30, 0.5)
    frame.loc[10, "x1"] = np.nan
    assert dataset_of(frame, lags=1, missing="drop").n_rows == 27


def test_irregular_times_have_a_gap_only_where_the_wait_is_far_longer_than_usual():
    waits = np.random.default_rng(0).uniform(0.1, 4, 100)
    waits[50] = 100
    assert (
        dataset_of(autoregressions(2, 100, 0.5).assign(at=waits.cumsum()), time="at", lags=1).n_rows
        == 98
    )


@pytest.mark.parametrize(("frame", "n_lags"), [(dynamic_frame(600), 2), (chain_frame(600), 1)])
def test_the_score_chooses_the_true_number_of_lags(frame, n_lags):
    assert dataset_of(frame, lags="auto").timing.n_lags == n_lags
    assert dataset_of(dated(frame)).timing.n_lags == n_lags
    assert dataset_of(frame).timing.n_lags == 0  # nothing shows that these rows are in time order


def test_an_effect_with_no_correlation_counts_towards_the_lags():
    x, y = np.random.default_rng(0).normal(size=(2, 500))
    frame = pd.DataFrame({"x": x, "y": y + np.roll(x, 3) ** 2})
    assert dataset_of(frame, lags="auto").timing.n_lags == 3


@pytest.mark.parametrize("seed", range(5))
def test_a_survey_with_dates_is_read_as_with_no_lags(seed):
    frame = dated(linear_frame(12, 400, seed))
    frame["rare"] = np.arange(400) == 100
    frame["rarer"] = np.arange(400) == 101
    found = dataset_of(frame)
    assert found.timing.n_lags == 0
    assert found.timing.penalty_factor == 1
    assert found.digest == dataset_of(frame, lags=0).digest


def test_columns_that_all_grow_over_the_years_are_series():
    growth = np.random.default_rng(0).uniform(0.5, 1.5, (2, 60)).cumsum(axis=1)
    frame = pd.DataFrame({"year": np.arange(1960, 2020), "output": growth[0], "people": growth[1]})
    assert dataset_of(frame).timing.n_lags == 1


def test_a_survival_time_by_which_the_rows_are_sorted_stays_a_variable():
    time, age, dose = np.random.default_rng(0).normal(size=(3, 500))
    frame = pd.DataFrame({"time": time, "age": time + age / 10, "dose": time**2 + dose / 10})
    dataset = dataset_of(frame.sort_values("time"))
    assert dataset.names == ["age", "dose", "time"]
    assert dataset.timing.penalty_factor == 1


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"time": "dat"}, "has no column 'dat'"),
        ({}, {"time": "date", "series": "date"}, "both --series and --time"),
        ({}, {"lags": "many"}, "'auto' or a whole number"),
        ({}, {"lags": 29}, "1 row whose past is complete"),
        ({"date": "2020-01-01"}, {"time": "date"}, "have the same 'date'"),
        ({"date": "soon"}, {"time": "date"}, "must hold numbers, or dates"),
        ({"date": [np.nan, *range(29)]}, {"time": "date"}, "is not a time"),
        ({"site": ["", *"p" * 29]}, {"series": "site"}, "names no series"),
        ({"x0[t-1]": range(30, 0, -1)}, {"lags": 1}, "named like a lagged copy"),
        ({"n": 2}, {"counts": "n", "lags": 1}, "have no order"),
        ({}, {"lags": 1, "require": [("x0", "x1", 2)]}, "a longer lag than the 1 of --lags"),
        ({}, {"lags": 1, "require": [("x0", "x1", -1)]}, "a lag is a whole number"),
        ({}, {"lags": 1, "require": [("x0", "x1[t-1]")]}, "the past has no parents"),
    ],
)
def test_bad_input_is_refused_with_its_cause(change, options, message):
    with pytest.raises(islands.InputError, match=message):
        islands.check(dated(autoregressions(2, 30, 0.5)).assign(**change), **options)
