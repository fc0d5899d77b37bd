"""The penalty factor, and the bootstrap's blocks."""

import math

import numpy as np
import pandas as pd
import pytest

import islands
from islands.learning.resampling import resampled_rows
from series import autoregressions, clustered_frame, dataset_of, dated, learn
from support import family_score, linear_frame, mixed_frame


@pytest.mark.parametrize("memory", [0.9, 1.0])
@pytest.mark.parametrize("has_dates", [False, True])
def test_unrelated_series_are_not_joined(memory, has_dates):
    frame = autoregressions(20, 1000, memory)
    result = learn(dated(frame) if has_dates else frame)
    assert sum(parent != child for parent, child, _ in result.lagged_arcs) <= 1


def test_random_walks_have_a_factor_even_with_lags_and_other_series_have_none():
    assert learn(autoregressions(20, 1000, 1.0, seed=7)).lagged_arcs == [
        (name, name, 1) for name in sorted((f"x{n}" for n in range(20)), key=lambda x: x + "[")
    ]
    assert dataset_of(autoregressions(5, 500, 0.8), lags=1).timing.penalty_factor == 1


def test_unrelated_columns_in_clusters_are_not_joined_unless_the_factor_is_turned_off():
    frame = clustered_frame(20, 40, 25)
    with pytest.warns(islands.InputWarning, match="all penalties are multiplied by"):
        assert len(islands.learn(frame, epochs=2).arcs) <= 3
    assert len(learn(frame, penalty_factor=1).arcs) > 20


def test_the_factor_is_that_of_the_formulas():
    bartlett = (1 + 0.8**2) / (1 - 0.8**2)
    found = dataset_of(autoregressions(10, 4000, 0.8)).timing.penalty_factor
    assert found == pytest.approx(bartlett, rel=0.15)
    visits = clustered_frame(10, 300, 9).assign(person=np.arange(300).repeat(9))
    moulton = 1 + (9 - 1) * 0.5**2
    shuffled = visits.sample(frac=1, random_state=0)
    found = dataset_of(shuffled, series="person", lags=0).timing.penalty_factor
    assert found == pytest.approx(moulton, rel=0.15)


@pytest.mark.parametrize(
    "keys", [["yield"], ["soil"], ["outcome", "seed"], ["soil", "seed", "outcome", "dose"]]
)
@pytest.mark.parametrize("bins", [None, 3])
def test_sorting_by_columns_gives_no_factor(keys, bins):
    frame = mixed_frame(2000)
    noise = np.random.default_rng(1).normal(size=(8, 2000))
    for place, own in enumerate(noise):
        frame[f"z{place}"] = own + 2 * np.abs(frame["yield"]) + 3 * (frame["soil"] == "a")
    timing = dataset_of(frame.sort_values(keys), bins=bins).timing
    assert (timing.n_lags, timing.penalty_factor) == (0, 1)


def test_a_sorted_table_gives_the_graph_of_a_shuffled_one():
    frame = linear_frame(8, 1000, density=0.9)
    assert islands.compare(learn(frame.sort_values("v3")), learn(frame)).shd == 0


def test_a_textbook_score_keeps_its_value_and_warns():
    dataset = dataset_of(clustered_frame(6, 40, 25), score="bic")
    assert dataset.timing.penalty_factor == 1
    assert "unless you give --penalty-factor" in dataset.warnings[-1]


def gain(frame, **options):
    """Return what the second column gains from the first as its parent."""
    problem = islands.check(frame, **options).problem
    return family_score(problem, 1, [0]) - family_score(problem, 1, [])


@pytest.mark.parametrize(
    ("options", "penalty"),
    [
        ({"score": "bic"}, math.log(500) / 2),
        ({"score": "aic", "arc_price": 2}, 3),
        ({"score": "bdeu", "bins": 2}, math.log(500) / 2),
        ({"score": "mdl"}, math.log(500) / 2 + math.log(2)),
    ],
)
def test_the_factor_multiplies_an_arcs_penalty(options, penalty):
    frame = linear_frame(2, 500, density=1)
    lost = gain(frame, penalty_factor=1, **options) - gain(frame, penalty_factor=4, **options)
    assert lost == pytest.approx(3 * penalty)


@pytest.mark.parametrize("effect", ["spline", "table"])
def test_each_row_four_times_with_a_factor_of_four_is_worth_the_rows_once(effect):
    x, noise = np.random.default_rng(0).normal(size=(2, 600))
    frame = pd.DataFrame(
        {"x": x, "y": np.cos(2 * x) + 2 * noise if effect == "spline" else x + 4 * noise}
    )
    options = {"bins": 4} if effect == "table" else {}
    once = gain(frame, **options)
    repeated = frame.loc[frame.index.repeat(4)].reset_index(drop=True)
    repeated += np.random.default_rng(1).normal(size=repeated.shape) / 100  # no ties
    # The penalty for each parameter is still that of the larger number of rows.
    n_parameters = 9 if effect == "table" else 1
    expected = once - n_parameters * math.log(4) / 2
    assert gain(repeated, penalty_factor=4, **options) / 4 == pytest.approx(expected, abs=2.5)


def test_the_factor_multiplies_the_penalty_of_a_changing_spread():
    x, noise = np.random.default_rng(0).normal(size=(2, 2000))
    frame = pd.DataFrame({"x": x, "y": np.exp(x / 4) * noise})
    lost = gain(frame, penalty_factor=1) - gain(frame, penalty_factor=2)
    assert lost > math.log(2000) / 2 + math.log(2) + 6


def test_a_resample_takes_whole_series():
    visits = clustered_frame(3, 40, 5).assign(person=np.arange(40).repeat(5))
    data = dataset_of(visits, series="person", lags=0).data
    rows = resampled_rows(data, np.random.default_rng(0))
    assert np.bincount(np.bincount(rows // 5, minlength=40)).tolist() == [10, 0, 0, 0, 0, 30]


def test_a_resample_of_one_series_takes_long_stretches():
    data = dataset_of(autoregressions(4, 900, 0.8)).data
    rows = resampled_rows(data, np.random.default_rng(0))
    assert len(rows) == pytest.approx(675, abs=30)
    assert np.count_nonzero(np.diff(rows) > 1) <= 8
