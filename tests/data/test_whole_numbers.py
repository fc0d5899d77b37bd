"""Counts, grades and ages are continuous variables, and integer codes are categorical."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from islands import InputError
from islands.data.schema.reading import read_dataset
from islands.data.schema.whole_numbers import gains_as_continuous
from islands.data.tables.settings import Reading


def read(columns, **options):
    return read_dataset(pd.DataFrame(columns), Reading(bins=None, **options))


def continuous(columns, **options):
    return {v.name for v in read(columns, **options).variables if v.kind == "measurement"}


def codes(rng, n_states, n_rows):
    """Frequencies that rise and fall with no regard to the order."""
    weights = rng.uniform(1, 2, n_states) * np.resize([1, 3], n_states)
    return rng.choice(n_states, n_rows, p=weights / weights.sum())


@pytest.mark.parametrize("n_rows", [300, 1000, 30_000])
@pytest.mark.parametrize("seed", range(3))
def test_a_table_of_both(seed, n_rows):
    rng = np.random.default_rng(seed)
    quantities = {
        "children": rng.poisson(2.5, n_rows),
        "visits": rng.poisson(np.exp(rng.normal(1, 0.5, n_rows))),
        "grade": rng.normal(11, 3, n_rows).round().clip(0, 20),
        "marks": rng.binomial(10, 0.7, n_rows),
        "errors": rng.gamma(4, 1.3, n_rows).round(),  # close to the fitted distributions
        "age": rng.integers(18, 80, n_rows),
    }
    states = {
        "region": codes(rng, 12, n_rows),
        "job": 1 + codes(rng, 30, n_rows),
        "shop": 100 + 10 * codes(rng, 8, n_rows),
        "month": rng.integers(1, 13, n_rows),
        "rating": rng.binomial(4, 0.5, n_rows),
    }
    assert continuous(quantities | states) == set(quantities)


def test_the_gain_is_the_difference_of_two_code_lengths():
    values = np.random.default_rng(0).normal(10, 2, 800).round()
    counts = np.unique(values, return_counts=True)[1]
    normal = stats.norm(values.mean(), values.std())
    as_continuous = np.log(normal.cdf(values + 0.5) - normal.cdf(values - 0.5)).sum() - np.log(800)
    # The multinomial's exact regret, by Kontkanen and Myllymäki's recurrence.
    heads = np.arange(801)
    sums = [1, stats.binom.pmf(heads, 800, heads / 800).sum()]
    for n_states in range(1, len(counts) - 1):
        sums.append(sums[-1] + 800 / n_states * sums[-2])
    as_states = -800 * stats.entropy(counts) - np.log(sums[-1])
    gain = gains_as_continuous([values], [])[0]
    assert gain == pytest.approx(as_continuous - as_states, abs=0.05)


def test_a_uniform_column_is_judged_by_what_it_explains():
    rng = np.random.default_rng(0)
    age, ward, day = rng.integers(5, 18, (3, 500))
    height, cost = 6 * age + rng.normal(0, 9, 500), rng.normal(size=18)[ward] + rng.normal(size=500)
    table = {"age": age, "ward": ward, "day": day, "height": height, "cost": cost}
    assert continuous(table) == {"age", "height", "cost"}


def test_a_smooth_column_among_very_many_codes_is_a_code_and_is_named():
    rng = np.random.default_rng(0)
    smooth = {"smooth": rng.poisson(3, 500)}
    others = [(f"c{number}", codes(rng, 8, 500)) for number in range(60)]
    assert continuous(smooth | dict(others[:4])) == {"smooth"}
    dataset = read(smooth | dict(others))
    assert dataset.arity.all()
    assert "may be quantities: smooth. Name a column in --numeric" in dataset.warnings[0]


def test_the_user_overrides_the_data():
    rng = np.random.default_rng(0)
    table = {"count": rng.poisson(4, 500), "code": codes(rng, 8, 500)}
    assert "may be category codes: count. Name a column in --categorical" in read(table).warnings[0]
    assert continuous(table, numeric=("code",), categorical=("count",)) == {"code"}
    typed = {"count": pd.Categorical(table["count"]), "shop": pd.Categorical(range(0, 5000, 10))}
    assert read(typed).arity.tolist() == [len(set(table["count"])), 500]
    assert continuous(typed, numeric=("count",)) == {"count"}


def test_a_word_among_counts_is_named():
    counts = np.random.default_rng(0).poisson(6, 500).astype(object)
    counts[9] = "#DIV/0!"
    table = {"count": counts, "y": np.arange(500) % 2}
    warning = read(table).warnings[0]
    assert "line 10: '#DIV/0!' in column 'count' is not a number, so the column is read" in warning
    assert not read(table, categorical=("count",)).warnings
    assert continuous(table, missing_values=("#DIV/0!",)) == {"count"}


def test_counts_with_missing_values_or_an_infinity():
    counts = np.random.default_rng(0).poisson(4, 500).astype(float)
    counts[9] = np.nan
    table = {"count": counts, "y": np.arange(500) % 2}
    np.testing.assert_array_equal(read(table).values, [counts])
    assert read(table, missing="state").variables[0].states[:2] == ["0", "1"]
    counts[9] = np.inf
    with pytest.raises(InputError, match="line 10: 'inf' in column 'count' is infinite"):
        read(table)
