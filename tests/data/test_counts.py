"""A table of counted rows is read as the table with a row for each case."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

from islands import InputError
from islands.data.schema.reading import read_dataset
from islands.data.tables.settings import Reading
from support import write


def counted_frame(seed):
    """Each kind of column here would be read differently if the counts are ignored."""
    rng, n_rows = np.random.default_rng(seed), 30
    dose = np.arange(n_rows) % 15
    counts = (400 * np.exp(-((dose - 7) ** 2) / 12)).astype(int) * (np.arange(n_rows) != 7)
    level = rng.integers(8, size=n_rows)
    return pd.DataFrame(
        {
            "dose": dose,
            "level": level,
            "weight": (level + rng.normal(size=n_rows)).round(2),
            "shop": np.arange(n_rows) + 100,
            "town": [f"town {row}" for row in range(n_rows)],
            "smokes": rng.choice(["yes", "no", ""], n_rows),
            "set": rng.choice(["dose", ""], n_rows),
            "n": counts,
        }
    )


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "options", [{}, {"bins": 4}, {"missing": "drop"}, {"missing": "state"}], ids=str
)
def test_it_is_the_expanded_table(seed, options):
    frame, options = counted_frame(seed), options | {"interventions": "set"}
    frame.to_csv("counted.csv", index=False)
    frame.iloc[np.repeat(frame.index, frame.n), :-1].to_csv("expanded.csv", index=False)
    expected = read_dataset("expanded.csv", Reading(**options))
    for table in ("counted.csv", frame):
        found = read_dataset(table, Reading(counts="n", **options))
        assert (found.variables, found.digest) == (expected.variables, expected.digest)


@pytest.mark.parametrize("count", ["-1", "2.5", "", "NA", "inf", "many"])
def test_a_bad_count_is_given_with_its_line(count):
    table = write("t.csv", f"a,b,n\nu,u,3\nu,v,{count}\nv,v,1.0\n")
    with pytest.raises(InputError, match=f"line 3: '{count}' in column 'n' is not a count"):
        read_dataset(table, Reading(counts="n"))


@pytest.mark.parametrize(("count", "message"), [(0, "is 0"), (3e7, "limit"), (1e308, "limit")])
def test_a_total_out_of_range(count, message):
    frame = pd.DataFrame({"a": ["u", "v"], "b": ["u", "v"], "n": count})
    with pytest.raises(InputError, match=message):
        read_dataset(frame, Reading(counts="n"))


def test_expanding_takes_only_the_memory_of_the_codes():
    frame = pd.DataFrame({"a": [0, 0, 1, 1], "b": ["u", "v", "u", "v"], "n": 2_500_000})
    tracemalloc.start()
    dataset = read_dataset(frame, Reading(counts="n"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert dataset.n_rows == 10_000_000
    assert peak < 1.1 * dataset.codes.nbytes
