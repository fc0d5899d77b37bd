"""Every automatic decision that changes the result produces a warning."""

import warnings

import numpy as np
import pandas as pd
import pytest

import islands
from islands import InputError, InputWarning
from islands.data.schema.reading import read_dataset
from islands.data.tables.settings import Reading
from islands.learning.options import parse_options
from support import command, run, write

RNG = np.random.default_rng(0)
PLAIN = pd.DataFrame({"a": RNG.choice(["u", "v"], 200), "b": RNG.choice(["u", "v"], 200)})


def read(table, **options):
    return read_dataset(table, Reading(**parse_options(options)))


def test_quiet_prints_the_warnings_and_nothing_else():
    table = write("t.csv", "A title\n" + PLAIN.to_csv(index_label="id"))
    done = run(table, "--quiet", "--epochs", 1)
    assert done.stdout == ""
    assert done.stderr == (
        "islands: warning: Left out as an ID: id. "
        "To keep a column, name it in --numeric or --categorical.\n"
    )


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        (np.arange(200), {}, "Left out as an ID or row number: c"),
        (["mild", "Mild."] * 100, {}, "kept apart in 1 column"),
        (["NA", "EU"] * 100, {}, "'NA' is a state"),
        (RNG.normal(size=200), {"score": "k2"}, "cut into 3 bins"),
        (
            RNG.integers(21, size=200),
            {"bins": 3},
            r"may be quantities: c\. Name a column in --numeric",
        ),
    ],
)
def test_python_warns_at_the_callers_line(cells, options, message):
    with pytest.warns(InputWarning, match=message) as caught:
        islands.learn(PLAIN.assign(c=cells), epochs=1, **options)
    assert caught[0].filename == __file__


def test_what_was_asked_for_is_no_warning():
    with warnings.catch_warnings(action="error", category=InputWarning):
        islands.learn(PLAIN.assign(id=range(200), n=2), exclude=["id"], counts="n", epochs=1)


@pytest.mark.parametrize("bins", [None, 3])
def test_names_and_order_make_no_id(bins):
    continuous = {
        "body mass index": RNG.permutation(600)[:200],
        "NO": RNG.integers(400, size=200),
        "cell number": RNG.integers(10**6, size=200),
        "income": RNG.integers(1, 40, 200).cumsum(),
    }
    ids = {"Patient No.": RNG.integers(10**6, size=200), "index": RNG.permutation(600)[:200]}
    assert list(read(pd.DataFrame(continuous | ids), bins=bins).left_out) == list(ids)


@pytest.mark.parametrize("bins", [None, 3])
def test_a_category_dtype_means_states(bins):
    shops = pd.Categorical(100 + 7.5 * (np.arange(200) % 25))
    assert len(read(PLAIN.assign(c=shops), bins=bins).variables[2].states) == 25


CODED = pd.DataFrame({"age": [-99, 30, 40, -98], "debt": [-99, 0, 5, "NA"], "x=y": list("ab?b")})


@pytest.mark.parametrize(
    "listed",
    [
        "age=-99,age=-98.0,x=y=b",
        ["age = -99", "age=-98", "x=y=b"],
        {"age": [-99, -98.0], "x=y": "b"},
    ],
)
def test_missing_codes_of_single_columns(listed):
    for table in (CODED, write("t.csv", CODED.to_csv(index=False))):
        states = [variable.states for variable in read(table, missing_values=listed).variables]
        assert states == [["30", "40"], ["-99", "0", "5"], ["?", "a"]]


def test_a_missing_code_for_no_column():
    with pytest.raises(InputError, match="no column 'agee'; did you mean 'age'"):
        read(CODED, missing_values={"agee": -99})


def test_a_list_that_is_given_twice_is_extended(capsys):
    twice = "--missing-values", "age=-99", "--missing-values", "debt=5"
    printed = command(capsys, "check", write("t.csv", CODED.to_csv(index=False)), *twice)
    assert "('-99', '5', 'NA')" in printed
