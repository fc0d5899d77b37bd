"""A checkpoint of format 2 gains what the reading of new rows now needs."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import islands
from islands.runs.checkpoint_format import record_arrays, record_from
from islands.runs.migration import migrate_record
from support import ROOT


@pytest.fixture
def saved():
    """The file must never be made again: it stands for users' checkpoints."""
    Path("run").mkdir()
    shutil.copy(ROOT / "tests/data/format-2-dates.h5", "run/checkpoint.h5")
    return islands.load("run")


def test_its_dates_are_still_dates(saved):
    rows = pd.DataFrame({"day": ["2021-01-02", "2021-02-08"], "shift": None})
    assert saved.predict(rows, "late")["late"].tolist() == [0, 1]


def test_a_cut_point_of_zero_loses_its_sign(saved):
    saved.record.problem.dataset.variables[2].states = ["(-inf, -0]", "(-0, -0.5]"]
    record = record_from(migrate_record(record_arrays(saved.record), 2))
    assert record.problem.dataset.variables[2].states == ["(-inf, 0]", "(0, -0.5]"]
