"""The laws of docs/architecture.md, each on every table of `tables.py` that it holds on."""

from functools import cache
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

import islands
from laws.tables import CASES

pytestmark = [
    pytest.mark.usefixtures("compiled_for_regressions"),
    pytest.mark.filterwarnings("ignore::islands.InputWarning"),
]
N_ROWS = 1000


def law(number, applies=lambda case: True):
    cases = [case for case in CASES if number in case.laws and applies(case)]
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.draw.__name__)


def learn(case, table, **options):
    """Learn a graph, knowing only the order of z, x and y."""
    tiers = {"z": 1, "x": 2, "y": 3}
    return islands.learn(table, **{"tiers": tiers, "epochs": 1} | case.options | options)


@cache
def _learned(place):
    table = CASES[place].table(N_ROWS)
    return table, learn(CASES[place], table)


def learned(case):
    return _learned(CASES.index(case))


def mean_of_y(answer):
    """Return y's mean, or the probability of its last state, from a frame of answers."""
    return answer.filter(regex=r"^P\(y=").iloc[:, -1] if "sd(y)" not in answer else answer["y"]


def is_continuous(column):
    return column.nunique() > 3


def in_other_units(table):
    return table.apply(lambda column: column / 1000 if is_continuous(column) else column)


def with_other_zero(table):
    return table.apply(lambda column: column + 100 if is_continuous(column) else column)


def with_other_codes(table):
    """Reverse the order of the states of z and x."""
    codes = {"a": "r", "b": "q", "c": "p", 0: "yes", 1: "no"}
    return table.assign(**{n: table[n].map(codes) for n in "zx" if not is_continuous(table[n])})


@law(1)
@pytest.mark.parametrize("change", [in_other_units, with_other_zero, with_other_codes])
def test_units_zeros_and_codes_change_no_answer(case, change):
    table, result = learned(case)
    changed = change(table)
    other = learn(case, changed)
    assert other.arcs == result.arcs
    expected = mean_of_y(result.predict(table[:200], "y"))
    if is_continuous(table.y):
        expected = change(table[:200].assign(y=expected)).y
    # A prediction from a few coefficients has a standard error of about this.
    error = changed.y.std() * np.sqrt(10 / N_ROWS)
    assert (mean_of_y(other.predict(changed[:200], "y")) - expected).abs().mean() < error


@law(1, lambda case: "lags" not in case.options)
def test_the_order_of_the_rows_changes_no_answer(case):
    table, result = learned(case)
    other = learn(case, table.sample(frac=1, random_state=0))
    assert other.arcs == result.arcs
    first, second = (mean_of_y(own.predict(table[:200], "y")) for own in (result, other))
    assert (first - second).abs().mean() < table.y.std() * np.sqrt(2 / N_ROWS)


@law(1)
def test_spelling_out_the_defaults_changes_nothing(case):
    table, result = learned(case)
    options = {name: own for name, own in case.options.items() if name not in ("factors", "tiers")}
    defaults = {"score": "mdl", "missing": "impute"}
    plain, spelled = (islands.score(table, result, **options | own) for own in ({}, defaults))
    assert plain.score == spelled.score
    assert learn(case, table, seed=0, **defaults).score == result.score


@law(2)
def test_a_real_parent_scores_better_than_the_same_column_shuffled(case):
    table = case.table(N_ROWS)
    shuffled = table.assign(x=np.random.default_rng(0).permutation(table.x))
    real, false = (
        islands.fit(own, case.arcs, **case.options).tests.query("`from` == 'x' and to == 'y'")
        for own in (table, shuffled)
    )
    assert real.evidence.min() > 10 > 0 > false.evidence.max()


@law(3)
@pytest.mark.parametrize("parent", ["z", "x"])
def test_the_means_in_the_groups_of_a_parent_are_those_of_the_rows(case, parent):
    table, result = learned(case)
    table = table[table["set"] == ""] if "set" in table else table.dropna()
    drawn = result.sample(4 * N_ROWS)
    groups = [own[parent] for own in (table, drawn)]
    if is_continuous(table[parent]):
        groups = [np.digitize(own, table[parent].quantile([0.25, 0.5, 0.75])) for own in groups]
    rows, model = (
        own.y.astype(float).groupby(np.asarray(group)).agg(["mean", "sem"])
        for own, group in zip((table, drawn), groups, strict=True)
    )
    errors = (model["mean"] - rows["mean"]) / np.hypot(rows["sem"], model["sem"])
    assert errors.abs().max(skipna=False) < 3


@law(4)
def test_the_held_out_likelihood_rises_with_the_rows_and_settles(case):
    new = case.table(2000, seed=1)
    logs = [learn(case, case.table(n)).evaluate(new).log_likelihood for n in (250, 2000, 8000)]
    assert all(later > earlier - 0.01 for earlier, later in pairwise(logs))
    assert logs[2] - logs[1] < 0.05


@law(4)
def test_more_time_or_a_better_start_is_no_worse(case):
    table, result = learned(case)
    assert learn(case, table, epochs=3).score >= result.score - 1e-6
    # Imputed values and factors are drawn at random, and other draws shift the score.
    draws_values = table.isna().any(axis=None) or result.summary["factors"]
    assert learn(case, table, start=result).score >= result.score - (30 if draws_values else 1e-6)


@law(5, lambda case: "lags" not in case.options)
@pytest.mark.parametrize("given", [["x"], ["x", "z"]])
def test_one_question_has_one_answer(case, given):
    table, result = learned(case)
    row = table.dropna().tail(1)
    evidence = {name: row[name].item() for name in given}
    asked = result.query("y", given=evidence)
    expected = mean_of_y(asked).item()
    within = 0.06 * table.y.std()

    saved = islands.load(result.export("model.json")[0])
    pd.testing.assert_frame_equal(saved.query("y", given=evidence), asked)
    blanks = pd.DataFrame([dict.fromkeys(result.variables, np.nan) | evidence])
    assert mean_of_y(result.predict(blanks, "y")).item() == pytest.approx(expected, abs=within)
    for drawn in (result.sample(3000, given=evidence), result.impute(blanks, draws=1000)):
        assert drawn.y.astype(float).mean() == pytest.approx(expected, abs=2 * within)
    guess = expected if is_continuous(table.y) else round(expected)
    assert result.impute(blanks).y.item() == pytest.approx(guess, abs=within)


@law(5, lambda case: "lags" in case.options)
@pytest.mark.parametrize("given", [{"y": 3.0}, {"z": 1.0, "x": -1.0, "y": 0.0}, {"x": 15.0}])
def test_a_forecast_is_a_query_about_the_next_step(case, given):
    _, result = learned(case)
    past = pd.DataFrame([dict.fromkeys("zxy", np.nan)] * 5 + [given])
    asked = result.query("y", given={f"{name}[t-1]": value for name, value in given.items()})
    assert result.forecast(past)[list(asked)].to_numpy() == pytest.approx(asked.to_numpy(), abs=0.2)


@law(6, lambda case: case.effect)
@pytest.mark.usefixtures("one_partition")
def test_intervals_hold_the_truth_with_the_graph_learned(case):
    """Of ten 95% intervals, three or more miss only once in 87 times."""
    lag = {"lags": 0} if "lags" in case.options else {}
    answers = pd.concat(
        learn(case, case.table(400, seed)).effect("x", "y", values=[0, 1], **lag)[:1]
        for seed in range(10, 20)
    )
    assert ((answers.low < case.effect) & (case.effect < answers.high)).sum() >= 8
    assert (answers.high - answers.low).between(0.01, case.effect).all()


@law(5, lambda case: "lags" in case.options)
@pytest.mark.parametrize("condition", [{"given": {"y[t-1]": 4}}, {"do": {"x[t-2]": 4}}])
def test_a_sample_agrees_with_a_query_about_the_past(case, condition):
    _, result = learned(case)
    expected = result.query("y", **condition).y.item()
    assert expected > 0.5
    assert result.sample(1024, **condition).y.mean() == pytest.approx(expected, abs=0.3)
