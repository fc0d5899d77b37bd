"""Each column is read as the right kind of variable, or is left out and named."""

import numpy as np
import pandas as pd
import pytest

from islands import InputError
from islands.data.schema.dataset import MISSING_CODE
from islands.data.schema.reading import read_dataset
from islands.data.tables.settings import Reading
from support import command, write

N = 300
SHUFFLED = np.random.default_rng(0).permutation(N)


def read(values, name="x", **options):
    frame = pd.DataFrame(
        {name: np.resize(np.array(values, object), N), "y": np.arange(N) % 2, "z": np.arange(N) % 3}
    )
    frame.to_csv("table.csv", index=False, sep=";")
    return read_dataset("table.csv", Reading(**{"bins": 3} | options))


@pytest.mark.parametrize(
    ("values", "states", "tokens"),
    [
        (["None", "Mild", "Severe"], ["Mild", "None", "Severe"], []),
        (["NA", "EU"], ["EU", "NA"], []),
        (["TRUE", "FALSE", ""], ["FALSE", "TRUE"], [""]),
        (["007", "7", "010"], ["007", "010", "7"], []),
        (["10", "9", "NA", "?", "*"], ["9", "10"], ["*", "?", "NA"]),
        (["1", "1.0", "2.00"], ["1", "2.00"], []),
        ([*range(1, 23), "X"], sorted([*map(str, range(1, 23)), "X"]), []),
        ([*range(1, 16), 99], list(map(str, [*range(1, 16), 99])), []),
        (["+", "-"], ["+", "-"], []),
        (range(40), list(map(str, range(40))), []),
    ],
)
def test_labels_and_missing_tokens(values, states, tokens):
    variable = read(list(values)).variables[0]
    assert (variable.kind, variable.states, variable.missing_tokens) == ("category", states, tokens)


def test_missing_values_can_be_set():
    variable = read(["1", "-99", "NA", "2"], missing_values=("-99",)).variables[0]
    assert read(["1", "-99.0", "2"], missing_values=("-99",)).variables[0].states == ["1", "2"]
    assert (variable.states, variable.n_missing) == (["1", "2", "NA"], N / 4)


def test_a_star_among_labels_is_missing_where_the_numbers_use_it_too():
    dataset = read_dataset(write("t.csv", "a,b,c\nu,1,NA\n*,*,EU\nv,NA,EU\nu,2,NA\n"), Reading())
    assert [variable.states for variable in dataset.variables] == [
        ["u", "v"],
        ["1", "2"],
        ["EU", "NA"],
    ]


@pytest.mark.parametrize("form", ["{}.5", "{},5", "${}.50", "{}.5%"])
def test_continuous_variables_are_binned_by_quantiles(form):
    dataset = read([form.format(value) for value in SHUFFLED], bins=4)
    assert dataset.variables[0].cut_points == [74.5, 149.5, 224.5]
    assert dataset.variables[0].states[:2] == ["(-inf, 74.5]", "(74.5, 149.5]"]
    assert (dataset.codes[0] == SHUFFLED // 75).all()


def test_a_common_value_gets_a_bin_and_the_rest_share_the_others():
    dataset = read([0] * 200 + [value + 0.5 for value in range(100)])
    assert np.bincount(dataset.codes[0]).tolist() == [200, 50, 50]


def test_a_columns_type_can_be_set():
    ages = list(range(18, 90))
    assert read(ages).variables[0].kind == "binned"
    assert len(read(ages, categorical=("x",)).variables[0].states) == len(ages)
    assert read([1, 2, 3, 4, 5, 6], numeric=("x",)).variables[0].cut_points == [2, 4]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("x", range(1, N + 1)),
        ("x", range(N)),
        ("x", [*range(1, 9), "", *range(10, N + 1)]),
        ("row", SHUFFLED),
        ("patient_id", SHUFFLED * 37),
        ("x", [f"P{value}" for value in SHUFFLED]),
        ("x", [f"seen on day {value % 200}" for value in SHUFFLED]),
    ],
)
def test_ids_and_free_text_are_left_out_unless_asked_for(name, values):
    assert list(read(list(values), name).left_out) == [name]
    assert read(list(values), name, columns=[name, "y"]).names == [name, "y"]


@pytest.mark.parametrize("as_file", [False, True])
@pytest.mark.parametrize(
    "values",
    [
        pytest.param(np.arange(1980, 2020), id="40 years"),
        pytest.param(np.arange(1900, 2021), id="121 years"),
        pytest.param(np.sort(SHUFFLED[:200]), id="sorted with gaps"),
        pytest.param(SHUFFLED + 1, id="300 ranks"),
        pytest.param(SHUFFLED[SHUFFLED < 30] + 1, id="30 ranks"),
        pytest.param(np.arange(10, 0, -1), id="10 descending ranks"),
    ],
)
def test_years_and_ranks_are_continuous_variables(values, as_file):
    frame = pd.DataFrame({"x": values, "y": np.arange(len(values)) % 2})
    table = write("t.csv", frame.to_csv(index=False)) if as_file else frame
    dataset = read_dataset(table, Reading())
    assert dataset.left_out == {}
    np.testing.assert_array_equal(dataset.values, [values])


def test_bins_do_not_change_which_columns_are_continuous():
    counts = np.random.default_rng(0).poisson(4, N)
    assert read(counts, bins=None).variables[0].kind == "measurement"
    assert read(counts).variables[0].kind == "binned"


@pytest.mark.parametrize(
    ("values", "kind"), [(["k"], "constant"), (["k", ""], "constant"), ([""], "empty")]
)
def test_constant_and_empty_columns_stay_as_nodes(values, kind):
    dataset = read(values)
    assert (dataset.variables[0].kind, dataset.n_missing) == (kind, 0)


def test_a_row_with_no_value_is_as_an_empty_row():
    assert read_dataset(write("t.csv", "a,b\n-,-\n1,2\n2,1\n"), Reading()).n_rows == 2


def test_the_three_ways_with_missing_cells():
    values = ["a", "b", "a", "", "b"]
    assert (read(values).codes[0] == MISSING_CODE).sum() == N / 5
    assert read(values, missing="state").variables[0].states == ["a", "b", "(missing)"]
    assert read(values, missing="drop").n_rows == N * 4 / 5


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ([*np.arange(50) / 4, "<0.1"], {}, "line 52: '<0.1' in column 'x' is not a number"),
        (["1,250", "999"], {}, "may be 1250 or 1.25; give --decimal"),
        (["a", "b"], {"numeric": ("x",)}, "is not a number"),
        (["a", "b"], {"exclude": ("X",)}, "did you mean 'x'"),
    ],
)
def test_what_is_ambiguous_is_named(values, options, message):
    with pytest.raises(InputError, match=message):
        read(values, **options)


def test_a_frames_numbers_are_not_read_as_text():
    """As text among decimal commas, 1.125 would be 1,125."""
    frame = pd.DataFrame({"x": (SHUFFLED + 1).astype(float) + 0.125, "y": ["1,5", "2,5"] * 150})
    assert read_dataset(frame, Reading(bins=2)).variables[0].cut_points == [150.125]


@pytest.mark.parametrize("dtype", ["float64", "float32", "Int64", "int64[pyarrow]", "category"])
def test_a_frames_dtypes_give_the_states_of_its_file(dtype):
    cells = pd.Series([10, 9, None, -99] * (N // 4)).astype(dtype)
    frame = pd.DataFrame({"x": cells, "y": np.arange(N) % 2, "z": np.arange(N) % 3})
    dataset = read_dataset(frame, Reading(missing_values=("-99",)))
    assert dataset.variables[0].missing_tokens == ["", "-99"]
    assert dataset.digest == read(["10", "9", "", ""]).digest


def test_too_many_states():
    frame = pd.DataFrame({"x": [f"s{row // 3}" for row in range(30_003)], "y": 0})
    with pytest.raises(InputError, match="10,001 states; the limit is 10,000"):
        read_dataset(frame, Reading())


def test_check_tells_how_each_column_is_read(capsys):
    rows = "".join(
        f"{row},{row * 7 % 50}.5,{'NA' if row % 5 else row % 2},k\n" for row in range(50)
    )
    printed = command(capsys, "check", write("t.csv", "id,weight,smokes,site\n" + rows))
    for phrase in (
        "id      left out as an ID",
        "weight  continuous",
        "40 missing ('NA')",
        "isolated: site",
        "Few rows",
        "MB for each rank",
        "good use of about 1.",
    ):
        assert phrase in printed


def test_losses_as_accounts_write_them_are_negative():
    frame = pd.DataFrame({"x": ["(1.50)", "2.25-", "3.00", "-4.00"], "y": list("abab")})
    dataset = read_dataset(frame, Reading(numeric=("x",)))
    assert dataset.values.tolist() == [[-1.5, -2.25, 3, -4]]


def test_a_dropped_row_adds_no_missing_values():
    dataset = read_dataset(write("t.csv", "a,b\n-,-\n1,2\n2,1\n-,1\n"), Reading())
    assert [variable.n_missing for variable in dataset.variables] == [1, 0]


def test_a_symmetric_table_of_whole_numbers_is_no_covariance_matrix():
    assert read_dataset(write("t.csv", "a,b,c\n2,1,0\n1,2,1\n0,1,2\n"), Reading()).n_rows == 3
