"""Dates and times are ordered, or are left out and named."""

import numpy as np
import pandas as pd
import pytest

import islands
from islands.data.schema.reading import read_dataset
from islands.data.tables.settings import Reading

STEPS = np.random.default_rng(0).permutation(160) % 40
DAYS = pd.Timestamp("2020-12-10") + pd.to_timedelta(STEPS, "D")
MONTHS = pd.date_range("2018-01", periods=40, freq="MS")[STEPS]
TIMES = pd.Timestamp("2020-12-10") + pd.to_timedelta(30 * STEPS, "min")


def read(cells, **options):
    rows = np.arange(len(cells))
    return read_dataset(
        pd.DataFrame({"day": cells, "y": rows % 2, "z": rows % 3}), Reading(**options)
    )


@pytest.mark.parametrize(
    "cells",
    [
        DAYS,
        DAYS.date,
        DAYS.tz_localize("Asia/Tokyo"),
        DAYS.to_period("D"),
        DAYS - DAYS.min(),
        *map(DAYS.strftime, ("%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y/%m/%d", "%d-%b-%y")),
        *map(DAYS.strftime, ("%A, %B %d, %Y", "%d%b%Y", "%m/%d/%Y 1:30 PM", "%Y-%m-%dT08:00Z")),
    ],
    ids=lambda cells: str(cells[0]),
)
def test_days(cells):
    dataset = read(cells)
    assert dataset.values[0] - dataset.values.min() == pytest.approx(STEPS)
    assert "'day' as a continuous variable, in days" in dataset.warnings[0]


@pytest.mark.parametrize("form", ["%Y-%m", "%b %Y", "%b-%y", "%m/%Y", "%d/%m/%Y", "%m/%d/%Y"])
def test_months(form):
    assert read(MONTHS.strftime(form)).values[0] == pytest.approx(
        (MONTHS - pd.Timestamp("1970")).days
    )


@pytest.mark.parametrize("cells", [TIMES.time, TIMES.strftime("%H:%M"), TIMES.strftime("%I:%M %p")])
def test_times_of_day(cells):
    assert read(cells).values[0] == pytest.approx(STEPS / 2)


@pytest.mark.parametrize(
    "cells",
    [
        [f"{2000 + step // 4}Q{1 + step % 4}" for step in STEPS],
        [f"Q{1 + step % 4} {2000 + step // 4}" for step in STEPS],
        [f"{2000 + step // 20}-W{1 + step % 20:02}" for step in STEPS],
    ],
)
def test_quarters_and_weeks_are_binned_in_order(cells):
    assert (read(cells, bins=4).codes[0] == STEPS // 10).all()


def test_missing_dates():
    assert read(["NA", "", *DAYS.astype(str)]).variables[0].n_missing == 2
    assert read([pd.NaT, *DAYS]).n_missing == 1


@pytest.mark.parametrize(
    "cells",
    [
        [f"{1 + step % 8}/{1 + step // 8}/2021" for step in STEPS],
        ["soon", *DAYS.astype(str)],
    ],
)
def test_what_cannot_be_ordered_is_left_out(cells):
    assert "order is in doubt" in read(cells).left_out["day"]


def test_a_timestamp_on_each_row_is_left_out_unless_asked_for():
    stamps = pd.date_range("2021", periods=50)
    assert "as dates" in read(stamps).left_out["day"]
    assert read(stamps, numeric=("day",)).values[0].tolist() == list(range(18628, 18678))


def test_a_few_dates_and_other_dotted_codes_are_states():
    assert len(read(np.resize(DAYS.unique()[:4], 40)).variables[0].states) == 4
    assert len(read([f"1.{step // 8}.{step % 8}" for step in STEPS]).variables[0].states) == 40


@pytest.mark.parametrize(
    "form",
    ["Market {}", "Junction {}", "Decile {}", "MARCH{}", "{} Mayfair", "1-{}-12", "{} Road 2020"],
)
def test_labels_that_resemble_dates_are_states(form):
    assert len(read([form.format(1 + step % 20) for step in STEPS]).variables[0].states) == 20


def test_new_rows_are_read_as_the_runs_were():
    frame = pd.DataFrame({"day": DAYS.astype(str), "late": np.where(STEPS < 20, "no", "yes")})
    result = islands.learn(frame, bins=2, missing_values={"day": "never"}, epochs=1)
    new = pd.DataFrame({"day": ["25/12/2020", "15/01/2021", "never"]})
    assert result.predict(new, "late")["P(late=yes)"].round(1).tolist() == [0, 1, 0.5]
